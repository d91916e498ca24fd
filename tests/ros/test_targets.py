"""Several targets, detectors, and what a controller gets."""

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from siam_tracker_core.common.geometry import compute_iou

from ..imaging.synthetic_images import draw_scene, is_on_target, shift_box
from .harness import FRAME_NS, create_detection, create_detections

FIRST, SECOND = (100, 60, 60, 50), (400, 220, 70, 60)


def test_targets_are_added_restarted_and_removed_by_id(harness):
    harness.start_target(draw_scene(FIRST, SECOND), FIRST, "a")
    harness.start_target(draw_scene(FIRST, SECOND), SECOND, "b")
    for step in range(1, 9):
        first, second = shift_box(FIRST, 7 * step), shift_box(SECOND, -7 * step)
        found = harness.track_frame(draw_scene(first, second))
    assert is_on_target([found["a"], found["b"]], [first, second]).all()

    harness.publish("siam_tracker/init", create_detection(second, "a"))
    harness.repeat_frame_until(draw_scene(first, second), lambda found: is_on_target(found["a"], second))
    harness.publish("siam_tracker/remove", String(data="nobody"))
    harness.publish("siam_tracker/remove", String(data="b"))
    harness.repeat_frame_until(draw_scene(first, second), lambda found: list(found) == ["a"])
    assert "cannot remove target 'nobody'" in harness.log


def test_the_limit_on_targets_changes_while_running(harness):
    harness.start_target(draw_scene(FIRST, SECOND), FIRST, "a")
    assert harness.set_parameter("max_targets", 1).successful
    harness.publish("siam_tracker/init", create_detection(SECOND, "b"))
    harness.wait_for_log("rejected target 'b': max_targets is 1")
    assert harness.set_parameter("max_targets", 32).successful
    harness.start_target(draw_scene(FIRST, SECOND), SECOND, "b")
    assert list(harness.track_frame(draw_scene(FIRST, SECOND))) == ["a", "b"]


def test_a_detector_starts_tracks_for_the_chosen_classes(harness):
    assert harness.set_parameter("detection_classes", "ring, traffic sign").successful
    image = draw_scene(FIRST, SECOND)
    harness.track_frame(image)
    detections = [
        create_detection(FIRST, label="ring", score=0.9),
        create_detection(SECOND, label="traffic sign", score=0.3),
        create_detection(SECOND, label="cat", score=0.9),
    ]
    harness.publish("siam_tracker/detections", create_detections(harness.stamp_ns, *detections))
    (name,) = harness.repeat_frame_until(image, bool)
    detections[1].results[0].hypothesis.score = 0.8
    harness.publish("siam_tracker/detections", create_detections(harness.stamp_ns, *detections))
    found = harness.repeat_frame_until(image, lambda found: len(found) > 1)
    assert [each.results[0].hypothesis.class_id for each in harness.tracks[-1].detections] == ["ring", "traffic sign"]
    assert is_on_target(found[name], FIRST)
    assert harness.set_parameter("detection_classes", "").successful


def test_a_lost_target_leaves_the_tracks_and_shows_in_the_states_and_diagnostics(harness):
    states = harness.subscribe("siam_tracker/states", Detection2DArray)

    def get_states():
        return states and [(each.id, each.results[0].hypothesis.class_id) for each in states[-1].detections]

    harness.start_target(draw_scene(FIRST), FIRST)
    harness.repeat_frame_until(draw_scene(FIRST), lambda _: get_states() == [("a", "tracking")])
    assert harness.repeat_frame_until(draw_scene() * 0, lambda _: get_states() == [("a", "lost")]) == {}
    report = harness.stream_until_diagnostics(draw_scene() * 0, lambda report: report["message"] == "a target is lost")
    assert (report["level"], report["lost_targets"], report["backend"]) == (DiagnosticStatus.WARN, "a", "cpu")
    assert is_on_target(harness.repeat_frame_until(draw_scene(FIRST), bool)["a"], FIRST)
    report = harness.stream_until_diagnostics(draw_scene(FIRST), lambda report: report["level"] == DiagnosticStatus.OK)
    assert report["lost_targets"] == ""


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        ((10, 10, 0, 30), "is empty"),
        ((0, 0, 0, 0), "is empty"),
        ((10, 10, -30, 30), "is empty"),
        ((float("nan"), 10, 30, 30), "is not finite"),
        ((900, 10, 30, 30), "outside the 640x360 frame"),
        ((120, 80, 0, 0), "mask"),
    ],
)
def test_an_invalid_box_is_answered_with_its_reason_and_the_track_continues(harness, box, reason):
    harness.track_frame(draw_scene(FIRST))
    accepted = harness.request_init(FIRST, "a", harness.stamp_ns)
    assert (accepted.level, accepted.message) == (DiagnosticStatus.OK, "started")
    assert [each.value for each in accepted.values] == [str(harness.stamp_ns), "100.0,60.0,60.0,50.0"]
    rejected = harness.request_init(box, "a")
    assert rejected.level == DiagnosticStatus.ERROR
    assert reason in rejected.message
    assert is_on_target(harness.track_frame(draw_scene(shift_box(FIRST, 6)))["a"], shift_box(FIRST, 6))


def report_detections(harness, image, *detections):
    """Tracks a frame, and then publishes its detections."""
    found = harness.track_frame(image)
    harness.publish("siam_tracker/detections", create_detections(harness.stamp_ns, *detections))
    return found


@pytest.mark.parametrize("label", ["person", "stop sign"])
def test_a_detection_on_a_lost_targets_box_does_not_get_its_id(harness, label):
    harness.start_target(draw_scene(FIRST), FIRST, "owner")
    harness.repeat_frame_until(draw_scene(), lambda found: not found)
    distractor_image = draw_scene(None, FIRST)
    detection = create_detection(FIRST, "9", label=label, score=0.82)
    harness.wait_until(lambda: report_detections(harness, distractor_image, detection), "a target")
    assert {tuple(report_detections(harness, distractor_image, detection)) for _ in range(10)} == {("9",)}


def test_a_track_converges_on_later_detections_and_ends_without_them(harness):
    box, upper_half = (200, 100, 60, 120), (200, 100, 60, 56)
    image = draw_scene(box)
    report_detections(harness, image, create_detection(upper_half, "7", label="person"))
    assert not is_on_target(harness.repeat_frame_until(image, bool)["7"], box)
    detection = create_detection(box, "7", label="person")
    harness.wait_until(lambda: compute_iou(report_detections(harness, image, detection)["7"], box) > 0.7, "convergence")
    last_detection_ns = harness.stamp_ns
    harness.wait_until(lambda: not report_detections(harness, image), "the track to end")
    assert 30 <= (harness.stamp_ns - last_detection_ns) // FRAME_NS + 5 < 90
