"""The shipped models on seeded scenes: the faults that users of other trackers meet."""

import logging
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from siam_tracker_core import MultiTracker, State, Tracker
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.io.demo_clip import generate_demo_clip

from .scenes import create_background, draw_patches, track_patch


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_is_absent_is_lost_and_stays_so(each_model, seed):
    boxes = [(100 + 3 * step, 120, 44, 40) for step in range(30)]
    results = track_patch(Tracker(each_model), create_background(seed), boxes + [None] * 60, seed)
    assert min(compute_iou(result.box, box) for result, box in zip(results, boxes, strict=False)) > 0.7
    assert [result.state for result in results[40:]] == [State.LOST] * 50


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_leaves_left_is_redetected_on_the_right(each_model, seed):
    leaving = [(x, 140, 44, 40) for x in range(100, -50, -6)]
    coming = [(x, 100, 44, 40) for x in range(480, 300, -4)]
    results = track_patch(Tracker(each_model), create_background(seed), leaving + [None] * 40 + coming, seed)
    assert not any(result.found for result in results[len(leaving) + 5 : len(leaving) + 40])
    assert all(result.found for result in results[-10:])
    assert compute_iou(results[-1].box, coming[-1]) > 0.7


def test_a_small_target_that_comes_back_far_away_in_a_large_frame_is_found_at_once(model):
    boxes = [(100, 100, 36, 36)] * 10 + [None] * 25 + [(1700, 900, 36, 36)] * 12
    results = track_patch(Tracker(model), create_background(0, (1920, 1080)), boxes)
    assert results[-1].found
    assert compute_iou(results[-1].box, boxes[-1]) > 0.7


def test_a_target_that_slides_behind_a_wall_is_redetected_at_its_full_size(each_model):
    tracker, frames = Tracker(each_model), list(generate_demo_clip())
    tracker.init(*frames[0])
    results = [tracker.update(frame) for frame, _ in frames]
    assert not any(result.found for result in results[155:185])
    assert all(result.found for result in results[-10:])
    assert compute_iou(results[-1].box, frames[-1][1]) > 0.7


def test_an_equal_patch_that_passes_close_by_is_not_taken(each_model):
    background, tracker = create_background(0), Tracker(each_model)
    paths = [((150 + 2 * step, 140, 20, 20), (290 - 2 * step, 170, 20, 20)) for step in range(70)]
    tracker.init(draw_patches(background, *paths[0]), paths[0][0])
    assert min(compute_iou(tracker.update(draw_patches(background, *boxes)).box, boxes[0]) for boxes in paths) > 0.5


def test_a_jerk_of_the_camera_is_followed_at_once(each_model):
    boxes = [(150, 120, 44, 40)] * 3 + [(225, 140, 44, 40)]
    result = track_patch(Tracker(each_model), create_background(1), boxes)[-1]
    assert result.found
    assert compute_iou(result.box, boxes[-1]) > 0.6


def test_the_box_follows_a_target_that_doubles_in_size(each_model):
    boxes = [(200 - side / 2, 150 - side / 2, side, side) for side in np.linspace(40, 80, 100).tolist()]
    errors = []
    for background, patch in ((2, 1), (0, 0), (1, 2), (3, 3), (4, 4)):
        seen = np.array(
            [result.box for result in track_patch(Tracker(each_model), create_background(background), boxes, patch)]
        )
        errors.append(np.abs(seen[:, 2:] / np.array(boxes)[:, 2:] - 1).max())
    assert max(errors) < 0.2


def test_a_dark_scene_is_tracked(model):
    tracker, boxes = Tracker(model), [(100 + 4 * step, 120, 44, 40) for step in range(20)]
    frames = [draw_patches(create_background(0), box) // 12 for box in boxes]
    tracker.init(frames[0], boxes[0])
    results = [tracker.update(frame) for frame in frames]
    assert all(result.found and compute_iou(result.box, box) > 0.7 for result, box in zip(results, boxes, strict=True))


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((10, 10, 0, 0), "is empty"),
        ((10, 10, -5, 20), "is empty"),
        ((math.nan, 10, 5, 5), "not finite"),
        ((10, 10, math.inf, 5), "not finite"),
        ((600, 10, 20, 20), "outside the 480x320 frame"),
        ((0.2, 0.3, 0.1, 0.4), "not as fractions"),
        ((1, 2, 3), "four numbers"),
        ([[1, 2], [3, 4]], "four numbers"),
        (None, "four numbers"),
    ],
)
def test_a_bad_box_is_rejected_and_the_track_continues(model, box, message):
    good, tracker = (200, 120, 44, 40), Tracker(model)
    frame = draw_patches(create_background(0), good)
    tracker.init(frame, good)
    with pytest.raises(ValueError, match=message):
        tracker.init(frame, box)
    assert compute_iou(tracker.update(frame).box, good) > 0.8


@pytest.mark.parametrize("box", [(0, 100, 500, 10), (-30, -30, 60, 60), (0, 0, 480, 320), (5, 5, 2, 1)])
def test_an_odd_box_gives_boxes_inside_the_frame(model, box):
    frame, tracker = create_background(0), Tracker(model)
    tracker.init(frame, box)
    for _ in range(15):
        result = tracker.update(frame)
        x, y, width, height = result.box
        assert 0 <= x < x + width <= 480 + 1e-6
        assert 0 <= y < y + height <= 320 + 1e-6
        assert 0 <= result.score <= 1


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (None, "got NoneType"),
        (np.zeros((40, 40, 3), np.float32), "dtype uint8, got float32"),
        (np.zeros((3, 40, 40), np.uint8), r"got \(3, 40, 40\)"),
        (np.zeros((0, 0, 3), np.uint8), "not be empty"),
    ],
)
def test_a_wrong_array_is_named(model, frame, message):
    with pytest.raises(ValueError, match=message):
        Tracker(model).init(frame, (1, 1, 9, 9))


def test_update_needs_init(model):
    with pytest.raises(ValueError, match="call init"):
        Tracker(model).update(create_background(0))


def test_targets_on_one_model_each_equal_a_single_target_run(each_model):
    def draw_frame(step):
        first = [(60 + 4 * step, 60, 44, 40)] if step < 20 else []
        return draw_patches(draw_patches(create_background(0), *first), (380 - 3 * step, 220, 36, 50), seed=2)

    frames, start, restart = [draw_frame(step) for step in range(40)], np.array([60.0, 60, 44, 40]), (350, 220, 36, 50)
    multi_tracker, results = MultiTracker(each_model), []
    multi_tracker.init("a", frames[0], start)
    multi_tracker.init("b", frames[0], (5, 5, 30, 30))
    for step, frame in enumerate(frames[1:], 1):
        results.append(multi_tracker.update(frame))
        if step == 10:
            multi_tracker.init("b", frame, restart)
    for key, first, box in (("a", 0, start), ("b", 10, restart)):
        alone = Tracker(each_model.bundle.directory, "cpu")
        alone.init(frames[first], box)
        assert [each[key] for each in results[first:]] == [alone.update(frame) for frame in frames[first + 1 :]]
    assert start.tolist() == [60, 60, 44, 40]
    multi_tracker.remove("a")
    assert list(multi_tracker.update(frames[-1])) == multi_tracker.ids == ["b"]


def test_other_threads_get_the_same_boxes(model):
    def run(_):
        return track_patch(Tracker(model), create_background(0), [(100 + 3 * step, 120, 44, 40) for step in range(15)])

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(2))) == [run(0)] * 2


def test_a_change_of_resolution_rescales_the_box(model, caplog):
    box, tracker = (300, 200, 60, 56), Tracker(model)
    frame = draw_patches(create_background(0), box)
    tracker.init(frame, box)
    with caplog.at_level(logging.WARNING):
        result = tracker.update(cv2.resize(frame, (240, 160), interpolation=cv2.INTER_AREA))
    assert compute_iou(result.box, (150, 100, 30, 28)) > 0.8
    assert "from 480x320 to 240x160" in caplog.text


@pytest.mark.parametrize("lost_below", [0, 0.1])
@pytest.mark.parametrize("output", [0, 1])
def test_a_nan_from_the_network_is_lost_and_never_stored(model, monkeypatch, output, lost_below):
    def corrupt_search(*inputs):
        outputs = search(*inputs)
        outputs[output][:, 3] = np.nan
        return outputs

    box, tracker, search = (200, 120, 44, 40), Tracker(model, settings={"lost_below": lost_below}), model.backend.search
    frame = draw_patches(create_background(0), box)
    tracker.init(frame, box)
    with monkeypatch.context() as patch:
        patch.setattr(model.backend, "search", corrupt_search)
        result = tracker.update(frame)
    assert (result.found, result.box, result.score) == (False, box, 0)
    assert compute_iou(tracker.update(frame).box, box) > 0.8


def test_tracking_loads_neither_torch_nor_ros():
    code = "import sys, siam_tracker_core as core; core.Tracker(backend='cpu'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert "onnxruntime" in loaded
    assert not {"torch", "rclpy", "matplotlib", "onnx"} & set(loaded)


@pytest.mark.parametrize("time_s", [math.nan, math.inf, "1.0"])
def test_an_invalid_timestamp_is_rejected(model, time_s):
    with pytest.raises(ValueError, match="time_s must be a finite number"):
        Tracker(model).init(create_background(0), (200, 120, 44, 40), time_s=time_s)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"point": (20, 20)}, "needs a model with masks"),
        ({"point": (480, 20)}, "outside the 480x320 frame"),
        ({"point": (math.nan, 20)}, "outside"),
        ({"point": (1, 2, 3)}, "two numbers"),
        ({"point": (20, 20), "box": (1, 1, 9, 9)}, "got both"),
    ],
)
def test_an_unusable_point_is_rejected(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        Tracker(model).init(create_background(0), **arguments)


def test_a_removed_setting_is_named(model):
    with pytest.raises(ValueError, match="colour_limit no longer exists"):
        Tracker(model, settings={"colour_limit": 30})


def test_a_correction_changes_the_framing_for_good(model):
    box, tracker = (200, 120, 44, 80), MultiTracker(model)
    frame = draw_patches(create_background(0), box)
    tracker.init("a", frame, (200, 120, 44, 40))
    assert tracker.correct("a", frame, box).box == box
    results = [tracker.update(frame)["a"] for _ in range(30)]
    assert all(result.found and compute_iou(result.box, box) > 0.8 for result in results)


def test_appearance_matching_tells_the_targets_apart(model):
    boxes, tracker = [(100, 120, 44, 40), (300, 120, 44, 40)], MultiTracker(model)

    def draw_frame(first, second):
        return draw_patches(draw_patches(create_background(0), first, seed=0), second, seed=5)

    for index, box in enumerate(boxes):
        tracker.init(index, draw_frame(*boxes), box)
    similarities = tracker.match_appearance(draw_frame(*boxes[::-1]), boxes)
    matches = [(similarities[index] > tracker.settings.regain_identity_above).tolist() for index in range(2)]
    assert matches == [[False, True], [True, False]]
