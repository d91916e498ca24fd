"""Running a tracker over a sequence, in one pass or with VOT's resets."""

from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Float64Array, Image
from siam_tracker_core.common.geometry import Box
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.scoring.polygons import compute_corners, compute_pixel_iou

SKIPPED, STARTED, FAILED = 0, 1, 2  # VOT's codes
_RESTART_AFTER_FRAMES = 5


class Estimate(Protocol):
    """What the evaluator reads of a tracker's output."""

    @property
    def box(self) -> Box: ...
    @property
    def score(self) -> float: ...
    @property
    def found(self) -> bool: ...


class SingleTracker(Protocol):
    """Ours, OpenCV's or the user's own. `init` starts afresh; boxes are x, y, w, h counted from 0."""

    def init(self, frame: Image, box: Box, /) -> object: ...
    def update(self, frame: Image, /) -> Estimate: ...


@dataclass(frozen=True, eq=False)
class Run:
    """A tracker's output on one sequence, a row for each frame."""

    boxes: Float64Array  # (N, 4) counted from 0: the last estimate while the target is lost, NaN if there is none
    found: BoolArray
    confidence: Float64Array | None = None
    seconds: Float64Array | None = None  # of each `init` or `update` call, without decoding the frame
    codes: Float64Array | None = None  # with resets: SKIPPED, STARTED or FAILED in place of a box, NaN elsewhere
    polygons: Float64Array | None = None  # (N, 4, 2), from trackers that give rotated boxes

    @property
    def reported_boxes(self) -> Float64Array:
        """The boxes with NaN where the tracker said that the target is lost."""
        return np.where(self.found[:, None], self.boxes, np.nan)


class OnePassRecorder:
    """Initializes a tracker on the first frame that shows the target, and records its output in `run`."""

    def __init__(self, tracker: SingleTracker, sequence: AnnotatedSequence) -> None:
        self._tracker, self._sequence = tracker, sequence
        self._start_index = find_start_index(sequence)
        count = len(sequence)
        self._confidence, self._seconds = np.zeros(count), np.full(count, np.nan)
        self.run = Run(np.full((count, 4), np.nan), np.zeros(count, dtype=bool), self._confidence, self._seconds)

    def process_frame(self, index: int, frame: Image) -> None:
        if index < self._start_index:
            return
        start_s = perf_counter()
        if index == self._start_index:
            _initialize_tracker(self._tracker, frame, self._sequence.boxes[index], self._sequence)
            output = self._sequence.boxes[index], True, 1.0
        else:
            estimate = self._tracker.update(frame)
            output = estimate.box, estimate.found, estimate.score
        self._seconds[index] = perf_counter() - start_s
        self.run.boxes[index], self.run.found[index], self._confidence[index] = output


def find_start_index(sequence: AnnotatedSequence) -> int:
    """The index of the first frame that shows the target."""
    if not sequence.visible.any():
        raise ValueError(f"{sequence.box_file} has no box to start from")
    return int(sequence.visible.argmax())


def run_one_pass(tracker: SingleTracker, sequence: AnnotatedSequence) -> Run:
    """Initialize on the first frame that shows the target, and never reinitialize."""
    recorder = OnePassRecorder(tracker, sequence)
    for index, frame in enumerate(sequence.read_frames()):
        recorder.process_frame(index, frame)
    return recorder.run


def run_with_resets(tracker: SingleTracker, sequence: AnnotatedSequence) -> Run:
    """VOT's baseline: an overlap of 0 is a failure, and the tracker starts again five frames later."""
    count, ground_truth = len(sequence), compute_corners(sequence.boxes, sequence.polygons)
    boxes, codes, seconds = np.full((count, 4), np.nan), np.full(count, float(SKIPPED)), np.full(count, np.nan)
    tracking, earliest_start = False, 0
    for index, frame in enumerate(sequence.read_frames()):
        visible = not np.isnan(ground_truth[index, 0, 0])
        start_s = perf_counter()
        if tracking:
            box = np.array([tracker.update(frame).box], dtype=np.float64)
            seconds[index] = perf_counter() - start_s
            size = frame.shape[1], frame.shape[0]
            if visible and compute_pixel_iou(compute_corners(box), ground_truth[index : index + 1], size)[0] == 0:
                codes[index], tracking, earliest_start = FAILED, False, index + _RESTART_AFTER_FRAMES
            else:
                boxes[index], codes[index] = box[0], np.nan
        elif visible and index >= earliest_start:
            _initialize_tracker(tracker, frame, _compute_initial_box(sequence, index), sequence)
            seconds[index] = perf_counter() - start_s
            codes[index], tracking = STARTED, True
    return Run(boxes, ~np.isnan(boxes[:, 0]), seconds=seconds, codes=codes)


def _compute_initial_box(sequence: AnnotatedSequence, index: int) -> Float64Array:
    """The box that published Siamese trackers start from: the bounding box, shrunk to the polygon's area."""
    box: Float64Array = sequence.boxes[index]
    if sequence.polygons is None or np.isnan(sequence.polygons[index]).any():
        return box
    corners = sequence.polygons[index]
    area = np.linalg.norm(corners[0] - corners[1]) * np.linalg.norm(corners[1] - corners[2])
    size = box[2:] * np.sqrt(area / (box[2] * box[3])) + 1
    return np.concatenate([corners.mean(axis=0) - (size - 1) / 2, size])


def _initialize_tracker(tracker: SingleTracker, frame: Image, box: Float64Array, sequence: AnnotatedSequence) -> None:
    """Call `init`, and name the box file if the tracker rejects its box."""
    x, y, width, height = box.tolist()
    try:
        tracker.init(frame, (x, y, width, height))
    except ValueError as error:
        raise ValueError(f"{sequence.box_file}: {error}") from error
