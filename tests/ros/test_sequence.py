"""The main job: real footage and one box go in over DDS, and boxes come out."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import RegionOfInterest
from vision_msgs.msg import Detection2DArray

from siam_tracker_core import Tracker
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.io.sources import open_frame_source

from ..imaging.synthetic_images import draw_scene, encode_image, is_on_target, shift_box
from .harness import get_boxes


def test_boxes_follow_the_ground_truth_of_a_real_sequence(harness, shared):
    directory = shared / "sequences" / "OTB100" / "Dancer2"
    ground_truth = np.loadtxt(directory / "groundtruth_rect.txt", delimiter=",") - (1, 1, 0, 0)
    first, *others = open_frame_source(directory)
    harness.start_target(first, ground_truth[0])
    found = [harness.track_frame(encode_image(frame, "rgb8")).get("a", (0, 0, 0, 0)) for frame in others]
    assert len(found) == 149
    assert compute_iou(found, ground_truth[1:]).mean() > 0.6
    assert compute_iou(ground_truth[0], ground_truth[1:]).mean() < 0.55, "a box that stood still would pass"


def test_the_node_gives_the_librarys_results_and_one_answer_for_each_stamp(harness):
    box = (200, 120, 60, 50)
    states = harness.subscribe("siam_tracker/states", Detection2DArray)
    first_image, tracker = draw_scene(box), Tracker()
    harness.repeat_frame_until(first_image, lambda _: states)
    assert harness.request_init(box, "a", harness.stamp_ns).level == DiagnosticStatus.OK
    tracker.init(first_image, box, time_s=harness.stamp_ns / 1e9)
    for step in range(1, 15):
        image = draw_scene(shift_box(box, 5 * step, step))
        found = harness.track_frame(image)
        expected = tracker.update(image, harness.stamp_ns / 1e9)
        np.testing.assert_allclose(found["a"], expected.box, atol=1e-6)
        assert harness.tracks[-1].detections[0].results[0].hypothesis.score == pytest.approx(expected.score)
        harness.wait_until(lambda: states[-1].header == harness.tracks[-1].header, "the states")
        assert get_boxes(states[-1]) == found


def test_early_answers_follow_the_target(harness):
    box = (200, 120, 60, 50)
    with harness.override_parameter("answer_early", True):
        harness.start_target(draw_scene(box), box)
        for step in range(1, 11):
            assert is_on_target(
                harness.track_frame(draw_scene(shift_box(box, 6 * step)))["a"], shift_box(box, 6 * step)
            )


def test_a_region_of_interest_starts_the_default_target(harness):
    box = (300, 100, 70, 50)
    harness.track_frame(draw_scene(box))
    harness.publish("siam_tracker/init_roi", RegionOfInterest(x_offset=300, y_offset=100, width=70, height=50))
    harness.repeat_frame_until(draw_scene(box), lambda found: "target" in found)
    for step in range(1, 11):
        found = harness.track_frame(draw_scene(shift_box(box, -6 * step)))
    assert is_on_target(found["target"], shift_box(box, -60))
