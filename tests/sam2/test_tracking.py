import numpy as np
import pytest

from siam_tracker_core import Model, MultiTracker, Tracker
from siam_tracker_core.common.geometry import compute_center, compute_iou
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.inference.requests import AppearanceRequest


@pytest.fixture(scope="module")
def model(sam2_bundle):
    return Model(sam2_bundle, "cpu")


def get_mask_box(mask):
    rows, columns = mask.nonzero()
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1


def test_a_target_is_followed_with_its_mask_and_a_loose_box_stays_loose(model, demo_frames):
    frames, boxes = demo_frames
    loose_boxes = np.array(boxes) + np.array([-20, -5, 30, 20])
    tracker = MultiTracker(model)
    assert compute_iou(get_mask_box(tracker.init("tight", frames[0], boxes[0]).mask), boxes[0]) > 0.85
    tracker.init("loose", frames[0], loose_boxes[0])
    for frame, box, loose_box in zip(frames[1:], boxes[1:], loose_boxes[1:], strict=True):
        results = tracker.update(frame)
        assert compute_iou(results["tight"].box, box) > 0.85
        assert compute_iou(results["loose"].box, loose_box) > 0.85
        for result in results.values():
            assert result.mask.shape == frame.shape[:2]
            assert compute_iou(get_mask_box(result.mask), box) > 0.85


def test_a_point_starts_a_target(model, demo_frames):
    frames, boxes = demo_frames
    tracker = Tracker(model)
    assert compute_iou(tracker.init(frames[0], point=compute_center(boxes[0])).box, boxes[0]) > 0.8
    assert compute_iou(tracker.update(frames[1]).box, boxes[1]) > 0.8


def test_an_absent_target_is_lost_without_a_mask_and_is_found_again(model, demo_frames):
    frames, boxes = demo_frames
    tracker = Tracker(model)
    tracker.init(frames[0], boxes[0])
    absent = tracker.update(frames[0][:, ::-1].copy() // 2 + 20)
    assert (absent.found, absent.mask) == (False, None)
    *_, result = (tracker.update(frame) for frame in frames[1:])
    assert result.found
    assert compute_iou(result.box, boxes[-1]) > 0.8


def test_the_embedding_is_the_bundles_own_and_ignores_exposure(model, demo_frames):
    frames, boxes = demo_frames
    assert model.file_digests == model.bundle.files
    views = [(frames[0], boxes[0]), (frames[3] // 2, boxes[3]), (frames[0], (300, 50, 60, 45))]
    first, same, other = model.compute_embeddings([AppearanceRequest(ArrayFrame(frame), box) for frame, box in views])
    assert first @ first == pytest.approx(1, abs=1e-4)
    assert first @ same > 0.95
    assert first @ other < 0.7
