"""The targets of a stream: each one's track in the MultiTracker, its origin and its recent results."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from siam_tracker_core.common.geometry import Box, Point
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.streaming.frame_buffer import StampedFrame
from siam_tracker_core.streaming.prediction import NccPredictor
from siam_tracker_core.tracking.tracker import MultiTracker

MAX_ID_LENGTH = 256
_HISTORY_LENGTH = 512

logger = logging.getLogger(__name__)


@dataclass
class DetectorEvidence:
    """What a detector has reported of a target that it started."""

    detector_id: str  # the id in the first detection; may be empty
    supported_time_s: float
    miss_count: int = 0  # consecutive messages without a matching detection
    is_confirmed: bool = False  # a later detection has agreed with the box
    nested_count: int = 0  # consecutive detections that contained the box or lay inside it


@dataclass
class Target:
    label: str
    evidence: DetectorEvidence | None  # None for a target from an init request
    box_set_number: int  # the frame on which its box was last set from outside
    catch_up_lag: int = 0  # frames behind the newest
    catch_up_stride: int = 0  # frames gained with each step; 0 until the first
    lost_frame_count: int = 0
    predictor: NccPredictor | None = None  # from the newest frame, for an early answer
    history: deque[tuple[int, Box, State]] = field(default_factory=lambda: deque(maxlen=_HISTORY_LENGTH))

    def get_result_near(self, frame_number: int) -> tuple[Box, State]:
        return min(reversed(self.history), key=lambda entry: abs(entry[0] - frame_number))[1:]

    def record(self, frame: StampedFrame, result: Result) -> None:
        self.predictor = None
        self.history.append((frame.number, result.box, result.state))
        self.lost_frame_count = 0 if result.found else self.lost_frame_count + 1


class TargetTable(dict[str, Target]):
    """Keeps its entries and the tracker's in step."""

    def __init__(self, tracker: MultiTracker[str]) -> None:
        super().__init__()
        self.tracker = tracker

    def start(
        self,
        target_id: str,
        target: Target,
        frame: StampedFrame,
        max_targets: int,
        box: Box | None,
        point: Point | None = None,
    ) -> Result:
        """Adds or restarts a target. A ValueError leaves the table unchanged."""
        if len(target_id) > MAX_ID_LENGTH:
            raise ValueError(f"an id may have {MAX_ID_LENGTH} characters at most")
        if target_id not in self and len(self) >= max_targets:
            raise ValueError(f"max_targets is {max_targets}: remove a target first")
        result = self.tracker.init(target_id, frame.frame, box, point=point, time_s=frame.time_s)
        target.record(frame, result)
        self[target_id] = target
        logger.info("target %r starts at (%.0f, %.0f, %.0f, %.0f)", target_id, *result.box)
        return result

    def correct(self, target_id: str, frame: StampedFrame, box: Box, frame_age: int) -> None:
        """Moves a track to a box, and keeps its identity."""
        try:
            result = self.tracker.correct(target_id, frame.frame, box)
        except ValueError as error:  # the box has left the frame
            logger.warning("cannot correct target %r: %s", target_id, error)
            return
        target = self[target_id]
        target.record(frame, result)
        target.box_set_number, target.catch_up_lag, target.catch_up_stride = frame.number, frame_age, 0

    def advance(self, frame: StampedFrame, ids: Iterable[str]) -> dict[str, Result]:
        results = self.tracker.update(frame.frame, ids, frame.time_s)
        for target_id, result in results.items():
            self[target_id].record(frame, result)
        return results

    def remove(self, ids: Iterable[str], reason: str) -> None:
        for target_id in list(ids):
            self.tracker.remove(target_id)
            del self[target_id]
            logger.info("target %r is removed: %s", target_id, reason)
