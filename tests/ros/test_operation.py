"""Start-up, parameters, the lifecycle, logging and exit."""

import logging
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.parameter import parameter_value_to_python
from vision_msgs.msg import Detection2DArray

from siam_tracker_core.bundle import load_bundle
from siam_tracker_core.io.demo_clip import generate_demo_clip
from siam_tracker_ros import log_bridge
from siam_tracker_ros.parameter_values import NodeValues

from ..imaging.synthetic_images import BAD_IMAGES, draw_scene, encode_image, is_on_target, shift_box
from .harness import ROOT, TIMEOUT_S, Process, create_detection, create_detections, get_boxes, get_executable

BOX, OTHER_BOX = (200, 120, 60, 50), (420, 200, 60, 60)


def get_state(harness):
    return harness.call_service("get_state", GetState).current_state.label


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("model:=/no/such/bundle", "'/no/such/bundle' is neither a directory"),
        ("backend:=gpu", "parameter backend must be one of auto, cpu, cuda, tensorrt, got 'gpu'"),
        ("max_targets:=many", "parameter max_targets must be an integer from 1 to 1024, got 'many'"),
        ("tracking.lost_below:=7.0", "tracking.lost_below out of range"),
        ("max_target:=3", "unknown parameter max_target: did you mean max_targets?"),
    ],
)
def test_a_bad_parameter_or_model_stops_start_up_and_is_named(create_harness, parameter, cause):
    with create_harness(parameter) as harness:
        assert harness.process.popen.wait(TIMEOUT_S) == 1
        assert cause in harness.log
        assert "Traceback" not in harness.log


def test_a_failed_activation_is_logged_and_exits_with_status_1(create_harness):
    with create_harness(
        command=[get_executable("tracker_node"), "--ros-args", "-r", "camera_info:=image", "--"]
    ) as harness:
        assert harness.process.popen.wait(TIMEOUT_S) == 1
        assert "cannot activate: RCLError" in harness.log
        assert "incompatible type" in harness.log


def test_numbers_in_a_parameter_file_may_have_either_type(create_harness, tmp_path):
    values = "tracking: {lost_below: 0}, image_timeout_s: 1, max_targets: 1.0, detection_classes: 0, pose_target: 7"
    (tmp_path / "parameters.yaml").write_text(f"/**:\n  ros__parameters: {{{values}}}\n")
    command = [get_executable("tracker_node"), "--ros-args", "--params-file", str(tmp_path / "parameters.yaml"), "--"]
    with create_harness(command=command) as harness:
        harness.connect_camera()
        image = draw_scene(BOX, OTHER_BOX)
        detections = [create_detection(OTHER_BOX, label="1"), create_detection(BOX, label="0", score=0.8)]
        harness.track_frame(image)
        harness.publish("siam_tracker/detections", create_detections(0, *detections))
        assert list(harness.repeat_frame_until(image, bool)) == ["0_1"]
        assert all(harness.track_frame(image * 0) for _ in range(10)), "lost_below 0 never reports a loss"
        assert harness.set_parameter("detection_classes", [1, 2]).successful
        assert harness.set_parameter("max_targets", 2).successful
        harness.track_frame(image)
        harness.publish("siam_tracker/detections", create_detections(0, *detections))
        harness.repeat_frame_until(image, lambda found: "1_2" in found)


def test_deactivating_frees_the_stored_frames(create_harness):
    box = (900, 500, 180, 150)
    fields = encode_image(draw_scene(box, size=(1920, 1080)), "bgr8")
    with create_harness() as harness:
        active_mb, cleared_mb = [], []
        for _ in range(4):
            harness.connect_camera(fields)
            harness.start_target(fields, box)
            for _ in range(12):
                harness.track_frame(fields)
            active_mb.append(harness.measure_private_memory_mb())
            harness.reactivate()
            cleared_mb.append(harness.measure_private_memory_mb())
    assert min(active_mb) - max(cleared_mb) > 50, (active_mb, cleared_mb)  # 15 frames take 89 MB
    assert cleared_mb[-1] - cleared_mb[0] < 20, cleared_mb


def test_parameters_are_described_and_default_to_the_bundles(harness):
    expected = vars(NodeValues()) | {f"tracking.{key}": value for key, value in asdict(load_bundle().tracking).items()}
    values = harness.call_service("get_parameters", GetParameters, names=list(expected)).values
    assert [parameter_value_to_python(value) for value in values] == list(expected.values())
    for each in harness.call_service("describe_parameters", DescribeParameters, names=list(expected)).descriptors:
        assert each.description
        assert bool(each.integer_range or each.floating_point_range) == (type(expected[each.name]) in (int, float))


def test_a_setting_takes_effect_at_once_and_an_invalid_one_is_rejected(harness):
    harness.start_target(draw_scene(BOX), BOX)
    for name, value, cause in [
        ("tracking.lost_below", 1.5, "out of range"),
        ("tracking.lost_below", float("nan"), "out of range"),
        ("tracking.lost_below", 2, "must be a number from 0 to 1"),
        ("max_targets", 2.5, "must be an integer"),
        ("rectified", 1, "must be true or false"),
        ("image_timeout_s", "soon", "must be a number from 0.1 to 3600"),
        ("model", "other", "only while the node is unconfigured"),
    ]:
        assert cause in harness.set_parameter(name, value).reason
    assert "a" in harness.track_frame(draw_scene(BOX))
    assert harness.set_parameter("tracking.lost_below", 1.0).successful
    harness.repeat_frame_until(draw_scene(BOX), lambda found: not found)
    assert harness.set_parameter("tracking.lost_below", load_bundle().tracking.lost_below).successful


def test_a_manager_drives_the_lifecycle(create_harness):
    with create_harness("autostart:=false", "model:=missing", "someone_elses:=1") as harness:
        assert not harness.change_state(Transition.TRANSITION_CONFIGURE)
        assert not harness.change_state(Transition.TRANSITION_ACTIVATE)
        assert get_state(harness) == "unconfigured"
        assert harness.set_parameter("model", "light").successful
        for _ in range(2):
            assert harness.change_state(Transition.TRANSITION_CONFIGURE)
            assert harness.change_state(Transition.TRANSITION_ACTIVATE)
            harness.connect_camera()
            assert harness.track_frame(draw_scene(BOX)) == {}
            harness.start_target(draw_scene(BOX), BOX)
            assert is_on_target(harness.track_frame(draw_scene(shift_box(BOX, 10)))["a"], shift_box(BOX, 10))
            assert harness.change_state(Transition.TRANSITION_DEACTIVATE)
            harness.wait_until(lambda: not harness.node.count_subscribers("image"), "the node to unsubscribe")
            harness.destroy_publisher("siam_tracker/init")
            assert harness.change_state(Transition.TRANSITION_CLEANUP)
        assert harness.change_state(Transition.TRANSITION_UNCONFIGURED_SHUTDOWN)
        assert get_state(harness) == "finalized"
        assert harness.process.stop() == 0
        assert "ignoring the unknown parameter someone_elses" in harness.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_the_node_needs_no_cv_bridge_and_a_signal_ends_it_cleanly_while_it_works(create_harness, tmp_path, number):
    # What importing a cv_bridge that was built for NumPy 1 does beside NumPy 2.
    (tmp_path / "cv_bridge.py").write_text("import os\nos.abort()\n")
    with create_harness(env={"PYTHONPATH": str(tmp_path)}) as harness:
        harness.connect_camera()
        assert get_state(harness) == "active"
        harness.start_target(draw_scene(BOX), BOX)
        for _ in range(10):
            harness.publish_image(draw_scene(BOX))
        harness.process.popen.send_signal(number)
        assert harness.process.stop(number) == 0
        assert not any(word in harness.log for word in ("Traceback", "ERROR", "FATAL"))


def test_a_stream_of_bad_images_is_counted_in_full_and_logged_at_a_limited_rate(harness):
    before = int(harness.wait_for_diagnostics()["frames_bad"])
    for _ in range(25):
        harness.publish_image({**BAD_IMAGES["step 0 does not fit"], "step": 1})
    harness.wait_for_diagnostics(lambda report: int(report["frames_bad"]) == before + 25)
    assert harness.log.count("step 1 does not fit") < 5


def test_the_rate_limit_passes_a_few_different_lines_in_each_window(monkeypatch):
    limit = log_bridge.RateLimit()

    def is_passed(line, value):
        return limit.filter(logging.makeLogRecord({"pathname": "a.py", "lineno": line, "msg": "%d", "args": (value,)}))

    monkeypatch.setattr(log_bridge, "WINDOW_S", 1e9)
    assert [value for value in [0, 0, *range(20)] if is_passed(1, value)] == list(range(8))
    assert is_passed(2, 0)
    monkeypatch.setattr(log_bridge, "WINDOW_S", 0)
    assert is_passed(1, 0)


def test_the_demo_camera_starts_a_track_on_its_rover(create_harness):
    with create_harness() as harness:
        tracks = harness.subscribe("siam_tracker/tracks", Detection2DArray)
        camera = Process([get_executable("demo_camera"), "--ros-args", "-r", f"__ns:={harness.namespace}"])
        try:
            harness.wait_until(lambda: sum(bool(each.detections) for each in tracks) >= 20, "20 boxes")
            assert camera.stop(signal.SIGINT) == 0
        finally:
            camera.close()
    path = [box for _, box in generate_demo_clip() if box]
    found = [get_boxes(each)["rover"] for each in tracks if each.detections]
    assert all(is_on_target(box, path).any() for box in found[:20])
    assert not is_on_target(found[0], found[19])


def test_a_short_soak():
    command = [sys.executable, "-m", "benchmarks.node_soak", "--frames", "720", "--history-mb", "4"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.startswith("720 frames")
