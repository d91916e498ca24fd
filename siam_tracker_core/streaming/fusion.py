"""Applies a detector's messages to the targets: it starts, corrects, resumes and ends their tracks."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import count

import numpy as np

from siam_tracker_core.common.geometry import Box, validate_box
from siam_tracker_core.common.result import State
from siam_tracker_core.streaming.association import (
    Detection,
    DetectionAssociator,
    Match,
    Relation,
    TrackSnapshot,
    suppress_duplicates,
)
from siam_tracker_core.streaming.frame_buffer import FrameBuffer, StampedFrame
from siam_tracker_core.streaming.options import StreamOptions
from siam_tracker_core.streaming.targets import DetectorEvidence, Target, TargetTable

MAX_DETECTION_COUNT = 256
_MAX_PENDING_COUNT = 30
_MAX_START_COUNT = 4  # for each frame: a start costs about four updates, and the running targets wait for it
_MIN_MISS_COUNT = 3  # so that one miss of a slow detector ends no track
_MIN_NESTED_COUNT = 3
_UNSTAMPED_FRAME_PERIOD_S = 1 / 30

logger = logging.getLogger(__name__)


class DetectionFusion:
    def __init__(self, targets: TargetTable, frames: FrameBuffer) -> None:
        self._targets, self._frames = targets, frames
        self._pending: deque[tuple[int, Sequence[Detection]]] = deque(maxlen=_MAX_PENDING_COUNT)
        self._id_numbers = count(1)  # generated ids are never reused
        self._queued_starts: deque[tuple[Detection, StampedFrame]] = deque()  # of the last message, the best first
        self._started_count = 0  # since the last frame

    def submit(self, stamp_ns: int, detections: Sequence[Detection], options: StreamOptions) -> None:
        self._serve(stamp_ns, sorted(detections, key=lambda each: -each.score)[:MAX_DETECTION_COUNT], options, False)

    def begin_frame(self, is_clock_reset: bool) -> None:
        self._started_count = 0
        if is_clock_reset:
            self._queued_starts.clear()

    def serve_pending(self, options: StreamOptions) -> None:
        """Applies the messages whose frames have arrived, starts queued targets, and removes those lost too long."""
        for _ in range(len(self._pending)):
            self._serve(*self._pending.popleft(), options, True)
        self._serve_queued_starts(options)
        expired_ids = [
            key
            for key, target in self._targets.items()
            if target.evidence and target.lost_frame_count >= options.forget_after_frames
        ]
        self._targets.remove(expired_ids, "it was lost for forget_after_frames")

    def clear_pending(self) -> None:
        self._pending.clear()
        self._queued_starts.clear()

    def _serve(self, stamp_ns: int, detections: Sequence[Detection], options: StreamOptions, is_retry: bool) -> None:
        try:
            frame = self._frames.find_frame(stamp_ns, limit_lead=is_retry)
        except ValueError as error:
            logger.warning("rejected detections: %s", error)
            return
        if frame is None:
            self._pending.append((stamp_ns, detections))
        else:
            self._apply(frame, _clip_to_frame(detections, frame), options)

    def _apply(self, frame: StampedFrame, detections: Sequence[Detection], options: StreamOptions) -> None:
        tracker = self._targets.tracker
        tracks = {
            key: TrackSnapshot(
                *target.get_result_near(frame.number),
                target.label,
                target.evidence.detector_id if target.evidence else None,
            )
            for key, target in self._targets.items()
        }
        associator = DetectionAssociator(partial(tracker.match_appearance, frame.frame), tracker.settings)
        matches, unmatched = associator.associate(detections, tracks)
        for target_id, track in tracks.items():
            target, match = self._targets[target_id], matches.get(target_id)
            # A box that was set on a later frame already includes what this one could correct.
            if frame.number <= target.box_set_number or target.catch_up_lag:
                continue
            if target.evidence:
                _update_evidence(target.evidence, match, track.state, _get_time_s(frame))
            if match and match.detection.score >= options.detection_min_score:
                self._apply_match(target_id, track, match, frame, options)
            evidence = self._targets[target_id].evidence
            if evidence and _is_unsupported(evidence, _get_time_s(frame), options):
                self._targets.remove([target_id], "the detector no longer reports it")
        confident = [each for each in unmatched if each.score >= options.detection_min_score]
        self._queued_starts = deque((detection, frame) for detection in suppress_duplicates(confident))
        self._serve_queued_starts(options)

    def _serve_queued_starts(self, options: StreamOptions) -> None:
        while self._queued_starts and self._started_count < _MAX_START_COUNT:
            detection, frame = self._queued_starts.popleft()
            self._start(self._choose_id(detection), detection, frame, options)

    def _apply_match(
        self, target_id: str, track: TrackSnapshot, match: Match, frame: StampedFrame, options: StreamOptions
    ) -> None:
        target, newest = self._targets[target_id], self._frames.newest
        if match.relation is Relation.NESTED:
            # The first detection showed a part, or more than the object. Its appearance model is replaced too.
            evidence = target.evidence
            if evidence and not evidence.is_confirmed and evidence.nested_count >= _MIN_NESTED_COUNT:
                self._start(target_id, match.detection, frame, options)
        elif match.relation is Relation.SAME_APPEARANCE and newest:
            if target.lost_frame_count:
                self._targets.correct(target_id, frame, match.detection.box, self._frames.compute_age(frame))
            elif track.state is not State.LOST:  # or else the tracker has found it again since
                box = _transfer_offset(track.box, match.detection.box, target.get_result_near(newest.number)[0])
                self._targets.correct(target_id, newest, box, 0)

    def _choose_id(self, detection: Detection) -> str:
        target_id = detection.detector_id
        while not target_id or target_id in self._targets:
            target_id = f"{detection.label[:64] or 'target'}_{next(self._id_numbers)}"
        return target_id

    def _start(self, target_id: str, detection: Detection, frame: StampedFrame, options: StreamOptions) -> None:
        evidence = DetectorEvidence(detection.detector_id, _get_time_s(frame))
        target = Target(detection.label, evidence, frame.number, self._frames.compute_age(frame))
        try:
            self._targets.start(target_id, target, frame, options.max_targets, detection.box)
            self._started_count += 1
        except ValueError as error:
            logger.warning("rejected a detection of class %.60r: %s", detection.label, error)


def _clip_to_frame(detections: Sequence[Detection], frame: StampedFrame) -> list[Detection]:
    clipped = []
    for detection in detections:
        try:
            clipped.append(detection._replace(box=validate_box(detection.box, *frame.frame.size)))
        except ValueError as error:
            logger.warning("rejected a detection: %s", error)
    return clipped


def _get_time_s(frame: StampedFrame) -> float:
    return frame.time_s or frame.number * _UNSTAMPED_FRAME_PERIOD_S


def _update_evidence(evidence: DetectorEvidence, match: Match | None, state: State, time_s: float) -> None:
    relation = match and match.relation
    evidence.nested_count = evidence.nested_count + 1 if relation is Relation.NESTED else 0
    evidence.is_confirmed |= relation is Relation.AGREES
    # No detection is expected of a lost target: forget_after_frames ends that.
    if relation in (Relation.AGREES, Relation.SAME_APPEARANCE) or state is State.LOST:
        evidence.supported_time_s, evidence.miss_count = time_s, 0
    else:
        evidence.miss_count += 1


def _is_unsupported(evidence: DetectorEvidence, time_s: float, options: StreamOptions) -> bool:
    return evidence.miss_count >= _MIN_MISS_COUNT and time_s - evidence.supported_time_s >= options.detection_timeout_s


def _transfer_offset(tracked: Box, detected: Box, current: Box) -> Box:
    """The box that relates to `current` as `detected` does to `tracked`, for a detection of an earlier frame."""
    scale = np.divide(current[2:], tracked[2:])
    x, y = (np.subtract(detected[:2], tracked[:2]) * scale + current[:2]).tolist()
    width, height = (scale * detected[2:]).tolist()
    return x, y, width, height
