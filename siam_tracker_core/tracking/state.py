"""A track's mode and state, and the pure functions that advance them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from siam_tracker_core.common.geometry import Box
from siam_tracker_core.common.result import State
from siam_tracker_core.tracking.parameters import VERIFICATION

DEFAULT_FRAME_INTERVAL_S = 1 / 30
MAX_FRAME_INTERVAL_S = 1.0
MAX_EVIDENCE_STEP = 0.5  # however slow the camera is, one frame cannot confirm a target


class Mode(Enum):
    TRACKING = auto()  # the followed candidate is clearly the target
    DOUBTFUL = auto()  # the evidence is for it, but this frame's is weak
    TENTATIVE = auto()  # a candidate is followed but not reported, as the evidence is against it
    LOST = auto()  # no candidate is followed

    @property
    def reported_state(self) -> State:
        return State.TRACKING if self is Mode.TRACKING else State.DOUBTFUL if self is Mode.DOUBTFUL else State.LOST


@dataclass
class TrackState:
    frame_size: tuple[int, int]
    box: Box  # what is followed; it may extend past the frame
    reported_box: Box
    first_size: tuple[float, float]
    time_s: float | None  # of the last frame
    mode: Mode = Mode.TRACKING
    evidence: float = 1.0  # from -1 to 1; above 0, the followed candidate counts as the target


def compute_frame_interval(previous_time_s: float | None, time_s: float | None) -> float:
    """Seconds between two frames. Stamps that are missing, equal or out of order give the default."""
    if previous_time_s is None or time_s is None or time_s <= previous_time_s:
        return DEFAULT_FRAME_INTERVAL_S
    return min(time_s - previous_time_s, MAX_FRAME_INTERVAL_S)


def accumulate_evidence(evidence: float, support: float, interval_s: float, confirm_s: float) -> float:
    """`support` is 1 or more for a clear view of the target, and negative for a view of something else."""
    step = min(interval_s / confirm_s, MAX_EVIDENCE_STEP)
    support = min(support, 1) if support > 0 else -(max(support, -2) ** 2) * VERIFICATION.negative_weight
    return min(max(evidence + support * step, -1.0), 1.0)


def compute_next_mode(evidence: float, has_candidate: bool, is_clear: bool) -> Mode:
    if not has_candidate or evidence <= -1:
        return Mode.LOST
    if evidence <= 0:
        return Mode.TENTATIVE
    return Mode.TRACKING if is_clear else Mode.DOUBTFUL
