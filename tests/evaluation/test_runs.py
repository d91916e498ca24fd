import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from siam_tracker_core.evaluation import (
    OpenCVTracker,
    load_sequences,
    load_vot,
    run_one_pass,
    run_with_resets,
    score_clips,
)

from ..datasets.synthetic_clips import create_boxes, save_clip, save_frames
from .helpers import ThresholdTracker

needs_networks = pytest.mark.skipif(not hasattr(cv2, "TrackerVit"), reason="OpenCV has both networks from 4.9 on")


def test_one_pass_starts_on_the_first_visible_frame_and_notes_losses(tmp_path):
    boxes = create_boxes(5)
    boxes[[0, 3]] = np.nan
    save_clip(tmp_path, boxes)
    tracker = ThresholdTracker()
    run = run_one_pass(tracker, load_sequences(tmp_path)[0])
    assert tracker.initial_boxes == [(12, 20, 16, 12)]
    assert_array_equal(run.reported_boxes, boxes)
    assert_array_equal(run.boxes[3], boxes[2])
    assert run.confidence.tolist() == [0, 1, 0.9, 0.1, 0.9]


def test_a_failure_restarts_five_frames_later(tmp_path):
    boxes = create_boxes(12)
    shown = boxes.copy()
    shown[[2, 10], :2] = 70, 40
    save_clip(tmp_path / "clip", boxes, shown)
    tracker = ThresholdTracker()
    run = run_with_resets(tracker, load_vot(tmp_path)[0])
    assert "".join("." if np.isnan(code) else f"{code:.0f}" for code in run.codes) == "1.200001..20"
    assert tracker.initial_boxes == [tuple(boxes[0]), tuple(boxes[7])]


def test_a_rotated_box_starts_as_an_upright_one_of_its_area(tmp_path):
    save_frames(tmp_path / "clip", create_boxes(1))
    (tmp_path / "clip/groundtruth.txt").write_text("30,10,50,30,30,50,10,30\n")
    tracker = ThresholdTracker()
    run_with_resets(tracker, load_vot(tmp_path)[0])
    side = np.sqrt(800)
    assert tracker.initial_boxes[0] == pytest.approx((30 - side / 2, 30 - side / 2, side + 1, side + 1))


def test_opencv_tracker_follows_a_moving_texture():
    coarse = np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8)
    scene, tracker = coarse.repeat(8, axis=0).repeat(8, axis=1), OpenCVTracker("mil")

    def track_shifted_scene():
        tracker.init(scene, (40.2, 29.8, 40, 40))
        return tracker.update(np.roll(scene, 12, axis=1)).box

    # MIL draws its features from a generator that Python cannot seed, and about one draw in eight loses the texture.
    assert any(track_shifted_scene() == pytest.approx((52, 30, 40, 40), abs=4) for _ in range(8))


@needs_networks
@pytest.mark.parametrize(("name", "model"), [("nano", "nanotrack_v2_head.onnx"), ("vit", "vittrack_2023sep.onnx")])
def test_opencv_networks_follow_a_real_target(shared, tmp_path, name, model):
    (source,) = load_sequences(shared / "sequences/OTB100/Dancer2")
    for image in source.images[:6]:
        (tmp_path / image.name).symlink_to(image)
    np.savetxt(tmp_path / "boxes.txt", source.boxes[:6])
    tracker, sequences = OpenCVTracker(name, shared / "peers"), load_sequences(tmp_path)
    run = run_one_pass(tracker, sequences[0])
    assert score_clips(sequences, [run]).figures["success"] > 0.6
    assert 0.3 < run.confidence[1:].min() < 1
    assert model in tracker.fingerprint["models"]


@needs_networks
def test_opencv_tracker_errors_say_what_is_needed(tmp_path):
    with pytest.raises(ValueError, match="choose from nano, vit"):
        OpenCVTracker("boosting")
    with pytest.raises(ValueError, match="--peer-models"):
        OpenCVTracker("nano")
    with pytest.raises(FileNotFoundError, match=r"has no file \*vit\*\.onnx"):
        OpenCVTracker("vit", tmp_path)
