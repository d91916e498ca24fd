"""Where the target is expected, from its velocity in the image."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from siam_tracker_core.common.geometry import Box, Point, compute_center, create_centered_box, translate_box
from siam_tracker_core.tracking.parameters import MOTION


class _Measurement(NamedTuple):
    time_s: float
    box: Box
    velocity: Point

    def extrapolate(self, time_s: float) -> Box:
        duration_s = time_s - self.time_s
        return translate_box(self.box, self.velocity[0] * duration_s, self.velocity[1] * duration_s)


class MotionModel:
    """`anchor` is the expected box. It follows only clear views, so an occluder cannot carry it away."""

    def __init__(self, box: Box) -> None:
        self.anchor = box
        self.velocity: Point = (0.0, 0.0)  # pixels a second in the image, the camera's motion included
        self._time_s = self._interval_s = self._coasting_s = 0.0
        self._distractor_time_s = -math.inf
        self._measurements = deque([_Measurement(0.0, box, self.velocity)])
        self._measurement_count = 0
        self._jump: _Measurement | None = None  # the last measurement, with its own velocity, if it was off the track

    def predict(self, interval_s: float) -> None:
        duration_s = interval_s * math.exp(-self._coasting_s / MOTION.coast_s)
        self.anchor = translate_box(self.anchor, self.velocity[0] * duration_s, self.velocity[1] * duration_s)
        self._interval_s = interval_s
        self._time_s += interval_s
        self._coasting_s += interval_s

    def move_anchor(self, box: Box) -> None:
        width, height = self.anchor[2:]
        rate = 1.0 if box[2] * box[3] > width * height else MOTION.shrink_rate
        size = width + (box[2] - width) * rate, height + (box[3] - height) * rate
        self.anchor = create_centered_box(*compute_center(box), *size)
        self._coasting_s = 0.0

    def record_distractor(self) -> None:
        self._distractor_time_s = self._time_s

    @property
    def has_recent_distractor(self) -> bool:
        """Whether the box may have crossed another object during the stored trajectory."""
        return self._time_s - self._distractor_time_s <= MOTION.history_s

    def add_measurement(self, box: Box, is_continuous: bool) -> None:
        """One jump off the track is a jerk of the camera. A second that continues it is a fast target's velocity."""
        last = self._measurements[-1]
        (last_x, last_y), (x, y), (vx, vy) = compute_center(last.box), compute_center(box), self.velocity
        elapsed_s = self._time_s - last.time_s
        measured = (x - last_x) / elapsed_s, (y - last_y) / elapsed_s
        if is_continuous:
            self._measurement_count += 1
            rate = max(MOTION.velocity_rate, 1 / (self._measurement_count + 2))
            self.velocity = vx + (measured[0] - vx) * rate, vy + (measured[1] - vy) * rate
        elif (predicted := self.extrapolate_jump()) and _compute_distance(predicted, box) < 1:
            self.velocity = measured
        self._jump = None if is_continuous else _Measurement(self._time_s, box, measured)
        self._measurements.append(_Measurement(self._time_s, box, self.velocity))
        while self._time_s - self._measurements[0].time_s > MOTION.history_s:
            self._measurements.popleft()

    def extrapolate_fast_target(self, box: Box) -> Box:
        """A slow target stays well inside its search region, and for an erratic one a prediction does harm."""
        moved = translate_box(box, self.velocity[0] * self._interval_s, self.velocity[1] * self._interval_s)
        return moved if _compute_distance(box, moved) > 0.5 else box

    def extrapolate_jump(self) -> Box | None:
        """Where the target is now if its recent jump off the track was its own motion."""
        is_recent = self._jump and self._time_s - self._jump.time_s <= MOTION.history_s / 4
        return self._jump.extrapolate(self._time_s) if self._jump and is_recent else None

    def extrapolate_abandoned_trajectory(self, followed: Box) -> Box | None:
        """Where the earlier trajectory leads, if `followed` has left it."""
        expected = self._measurements[0].extrapolate(self._time_s)
        return expected if _compute_distance(expected, followed) > 0.8 else None

    def undo_crossing(self, followed: Box, other: Box) -> bool:
        """Whether `other`, and not `followed`, continues the earlier trajectory. If so, restores that trajectory."""
        expected, earliest = self.extrapolate_abandoned_trajectory(followed), self._measurements[0]
        if not expected or _compute_distance(expected, other) >= 0.5:
            return False
        self.velocity, self._measurements = earliest.velocity, deque([earliest])
        return True

    def compute_proximity(self, box: Box) -> float:
        """From 0 to 1: how well the position alone suggests that `box` is the target."""
        distance = _compute_distance(self.anchor, box) / MOTION.reach
        return math.exp(-(distance**2) - self._coasting_s / MOTION.proximity_s)


def _compute_distance(reference: Box, box: Box) -> float:
    """Between the centers, in sizes of `reference`."""
    return math.dist(compute_center(reference), compute_center(box)) / math.sqrt(reference[2] * reference[3])
