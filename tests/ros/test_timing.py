"""Quality of service, slow inference, late boxes and jumping clocks."""

import time

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from siam_tracker_core.imaging.messages import get_stamp_ns
from siam_tracker_ros.diagnostics import StallDetector

from ..imaging.synthetic_images import SECOND, draw_scene, encode_image, is_on_target, shift_box
from .harness import FRAME_NS, create_detection, create_header, get_boxes, parse_report

BOX = (100, 120, 60, 50)


def test_the_node_warns_without_a_camera_then_matches_each_that_starts(create_harness):
    with create_harness() as harness:
        topic = f"{harness.namespace}/image"
        harness.wait_for_log(f" s on {topic} (subscribed as Image, reliable, volatile; no publisher)")
        report = harness.wait_for_diagnostics()
        assert report["level"] == DiagnosticStatus.ERROR
        assert topic in report["message"]
        box, size = (900, 500, 180, 150), (1920, 1080)
        for reliability in (ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE):
            fields = encode_image(draw_scene(box, size=size), "bgr8")
            harness.connect_camera(fields, reliable=reliability == ReliabilityPolicy.RELIABLE)
            harness.publish("siam_tracker/init", create_detection(box, reliability.name))

            def get_tracked_box(fields=fields, name=reliability.name):
                harness.publish_image(fields)
                time.sleep(1 / 30)
                return harness.tracks and get_boxes(harness.tracks[-1]).get(name)

            assert is_on_target(harness.wait_until(get_tracked_box, "a box"), box)


def test_slow_inference_takes_the_newest_frame_and_counts_the_rest(create_harness):
    # So many targets make each step take about 100 ms on a desktop's core.
    targets, fields = 100, encode_image(draw_scene((40, 30, 30, 30), size=(160, 90)), "bgr8")
    with create_harness(f"max_targets:={targets}") as harness:
        harness.connect_camera(fields)
        harness.get_publisher("siam_tracker/init", type(create_detection(BOX)), targets)
        for number in range(targets):
            harness.publish("siam_tracker/init", create_detection((40, 30, 30, 30), str(number)))
        harness.repeat_frame_until(fields, lambda found: len(found) == targets)
        before, first_ns = harness.wait_for_diagnostics(), harness.stamp_ns
        harness.tracks.clear()
        newest_at_each_answer, due_s = [], 0.0

        def stream_frame():
            nonlocal due_s
            newest_at_each_answer.extend([harness.stamp_ns] * (len(harness.tracks) - len(newest_at_each_answer)))
            answered_ns = get_stamp_ns(harness.tracks[-1].header) if harness.tracks else first_ns
            if time.monotonic() >= due_s and harness.stamp_ns - answered_ns < 25 * FRAME_NS:
                due_s = time.monotonic() + 1 / 30
                harness.publish_image(fields)
            return len(harness.tracks) >= 10 and len(harness.tracks) < (answered_ns - first_ns) // FRAME_NS

        harness.wait_until(stream_frame, "ten answers, with frames skipped")
        harness.wait_until(lambda: get_stamp_ns(harness.tracks[-1].header) == harness.stamp_ns, "the last frame")
        answered = [get_stamp_ns(tracks.header) for tracks in harness.tracks]
        assert all(taken >= newest for taken, newest in zip(answered[3:], newest_at_each_answer, strict=False))
        sent, after = (harness.stamp_ns - first_ns) // FRAME_NS, harness.wait_for_diagnostics()
        assert int(after["frames_processed"]) - int(before["frames_processed"]) == len(answered)
        assert int(after["frames_skipped"]) - int(before["frames_skipped"]) == sent - len(answered)


def test_a_box_one_second_old_catches_up_with_its_target(harness):
    harness.track_frame(draw_scene(BOX))
    old_ns = harness.stamp_ns
    for step in range(1, 31):
        # A duplicate takes the target's first position, which a box applied to the newest frame would follow.
        image = draw_scene(shift_box(BOX, 5 * step), None, BOX if step > 25 else None)
        harness.track_frame(image)
    harness.publish("siam_tracker/init", create_detection(BOX, "late", old_ns))
    assert is_on_target(harness.repeat_frame_until(image, bool)["late"], shift_box(BOX, 150))


def test_a_stamp_older_than_the_stored_frames_is_rejected(harness):
    assert harness.set_parameter("history_mb", 2).successful
    harness.track_frame(draw_scene(BOX))
    old_ns = harness.stamp_ns
    for _ in range(10):
        harness.track_frame(draw_scene(BOX))
    harness.publish("siam_tracker/init", create_detection(BOX, "old", old_ns))
    harness.wait_for_log("rejected target 'old': its stamp is too old")
    assert harness.track_frame(draw_scene(BOX)) == {}
    assert harness.set_parameter("history_mb", 256).successful


def test_each_answer_has_its_images_header_also_when_lost(harness):
    harness.stamp_ns = 100 * SECOND
    harness.start_target(draw_scene(BOX), BOX)
    harness.track_frame(draw_scene(BOX), 100_500_000_000)
    (found,) = harness.tracks[-1].detections
    assert harness.tracks[-1].header == found.header == create_header(100_500_000_000, "cam")
    assert harness.repeat_frame_until(draw_scene() * 0, lambda found: not found, 100_600_000_000) == {}
    assert harness.tracks[-1].header == create_header(100_600_000_000, "cam")
    harness.stamp_ns = 1000 * SECOND


def test_images_without_stamps_are_tracked(harness):
    harness.track_frame(draw_scene(BOX), 0)
    harness.publish("siam_tracker/init", create_detection(BOX, "a"))
    harness.repeat_frame_until(draw_scene(BOX), bool, 0)
    for step in range(1, 9):
        found = harness.track_frame(draw_scene(shift_box(BOX, 8 * step)), 0)
    assert is_on_target(found["a"], shift_box(BOX, 64))


def test_in_simulated_time_a_box_waits_for_an_image_and_only_a_loop_drops_it(create_harness):
    with create_harness("use_sim_time:=true") as harness:
        harness.publish("/clock", Clock(clock=create_header(1000 * SECOND).stamp))  # and it stays paused there
        harness.publish("siam_tracker/init", create_detection(BOX, "a"))
        # The rejection of this box shows that the first has been served.
        harness.publish("siam_tracker/init", create_detection(BOX, "x", 5))
        assert harness.wait_for_diagnostics()["frames_processed"] == "0"
        harness.connect_camera(encode_image(draw_scene(BOX), "bgr8"))
        harness.wait_for_log("rejected target 'x'")
        for outlier_stamp_ns in (harness.stamp_ns - 50_000_000, harness.stamp_ns, harness.stamp_ns):
            assert is_on_target(harness.track_frame(draw_scene(BOX), outlier_stamp_ns)["a"], BOX)

        before_ns, harness.stamp_ns = harness.stamp_ns, harness.stamp_ns - 10 * SECOND
        harness.publish("/clock", Clock(clock=create_header(harness.stamp_ns).stamp))
        assert harness.track_frame(draw_scene(BOX)) == {}
        harness.wait_for_log("time went back by 10.0 s")
        harness.publish("siam_tracker/init", create_detection(BOX, "stale", before_ns))
        assert harness.repeat_frame_until(draw_scene(BOX), lambda _: "rejected target 'stale'" in harness.log) == {}
        harness.start_target(draw_scene(BOX), BOX, "b")

        now_ns = harness.stamp_ns + 250_000_000
        harness.publish("/clock", Clock(clock=create_header(now_ns).stamp))
        reports = harness.subscribe("diagnostics", DiagnosticArray)
        harness.repeat_frame_until(
            draw_scene(BOX), lambda _: reports and parse_report(reports[-1])["latency_ms"] == "250.00", harness.stamp_ns
        )


def test_services_and_timers_are_served_while_frames_never_pause(harness):
    harness.start_target(draw_scene(BOX), BOX)
    reports = harness.subscribe("diagnostics", DiagnosticArray)
    client = harness.node.create_client(GetParameters, "siam_tracker/get_parameters")
    harness.wait_until(client.service_is_ready, "the service")
    harness.track_frame(draw_scene(BOX))
    answer = client.call_async(GetParameters.Request(names=["max_targets"]))
    assert is_on_target(
        harness.repeat_frame_until(draw_scene(BOX), lambda _: answer.done() and len(reports) > 1)["a"], BOX
    )
    assert answer.result().values[0].integer_value == 32
    harness.node.destroy_client(client)


def test_a_stalled_camera_is_an_error_long_before_the_image_timeout(harness):
    with harness.override_parameter("image_timeout_s", 3600):
        harness.stream_until_diagnostics(draw_scene(), lambda report: report["level"] == DiagnosticStatus.OK)
        report = harness.wait_for_diagnostics(lambda report: report["level"] == DiagnosticStatus.ERROR)
    assert report["message"].startswith("no images for")


@pytest.mark.parametrize(("period_s", "stall_s"), [(1 / 30, 0.15), (0.1, 0.4), (0.8, 3.2), (2, 5)])
def test_a_stall_is_four_periods_within_limits(period_s, stall_s):
    detector = StallDetector(0)
    assert not detector.is_stalled(4.9, timeout_s=5)
    for time_s in [1, *(30 + index * period_s for index in range(6))]:  # one long gap does not count
        detector.record_arrival(time_s)
    assert [detector.is_stalled(time_s + stall_s * ratio, timeout_s=5) for ratio in (0.99, 1.01)] == [False, True]
