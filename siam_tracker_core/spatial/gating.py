"""Withholds a position that has jumped in a way that suggests another object."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from siam_tracker_core.common.geometry import Box, compute_iou
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.spatial.position import Position3D

_MAX_RATIO = 1.2
_MAX_STEP_FRACTION = 0.3  # of the range, for a doubtful target
_TIMEOUT_S = 1.0  # after this long, the new position is accepted
_MIN_IOU = 0.2  # below this, the track has moved to another position, as after a restart


class _Reference(NamedTuple):
    time_s: float
    box: Box
    position: Position3D


class PositionGate:
    def __init__(self) -> None:
        self._references: dict[str, _Reference] = {}  # each target's last accepted position

    def filter_positions(
        self, time_s: float | None, results: Mapping[str, Result], positions: Mapping[str, Position3D]
    ) -> dict[str, Position3D]:
        """Frames without a timestamp pass unchanged."""
        if time_s is None:
            return dict(positions)
        self._references = {
            key: each
            for key, each in self._references.items()
            if key in results and abs(time_s - each.time_s) <= _TIMEOUT_S
        }
        accepted = {}
        for key, position in positions.items():
            if key not in self._references or _is_plausible(self._references[key], results[key], position):
                self._references[key], accepted[key] = _Reference(time_s, results[key].box, position), position
        return accepted


def _is_plausible(reference: _Reference, result: Result, position: Position3D) -> bool:
    last = reference.position
    last_range_m = math.hypot(*last.position_m)
    if (
        result.state is State.DOUBTFUL
        and math.dist(last.position_m, position.position_m) > _MAX_STEP_FRACTION * last_range_m
    ):
        return False
    # A real change of range leaves the size in meters unchanged; an occluder's or the background's depth scales both.
    ratios = math.hypot(*position.position_m) / last_range_m, math.hypot(*position.size_m) / math.hypot(*last.size_m)
    is_scaled = min(ratios) > _MAX_RATIO or max(ratios) < 1 / _MAX_RATIO
    return not is_scaled or bool(compute_iou(reference.box, result.box) < _MIN_IOU)
