"""The executables beside the tracker: `pick_target` and `yolo_bridge`."""

import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from siam_tracker_ros.yolo_bridge import convert_detections

from ..imaging.synthetic_images import draw_scene, is_on_target
from .harness import Process, create_header, get_boxes, get_executable

BOX = (200, 120, 60, 50)
CLICK = [("LBUTTONDOWN", 230, 145), ("LBUTTONUP", 231, 145)]
DRAG = [("LBUTTONDOWN", 260, 170), ("MOUSEMOVE", 220, 130), ("LBUTTONUP", 200, 120), -1, ord("\r")]


def run_picker(harness, command, image, env=None):
    """Returns its exit status and its log."""
    with closing(Process([*command, "--ros-args", "-r", f"__ns:={harness.namespace}", "-p", "id:=7"], env)) as picker:
        harness.repeat_frame_until(image, lambda _: time.sleep(1 / 30) or picker.popen.poll() is not None)
        return picker.popen.returncode, picker.log


def create_picker_command(actions):
    return [sys.executable, str(Path(__file__).with_name("scripted_picker.py")), repr(actions)]


def test_the_picker_says_that_it_needs_a_display(harness):
    environment = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
    status, log = run_picker(harness, [get_executable("pick_target")], draw_scene(size=(64, 36)), environment)
    assert status == 1
    assert "no display" in log.splitlines()[-1]


def test_the_picker_shows_a_rejection_and_then_starts_a_dragged_box(harness):
    status, log = run_picker(harness, create_picker_command([*CLICK, *DRAG]), draw_scene(BOX))
    assert status == 0
    assert "target '7' was rejected: a point needs a model with masks" in log
    assert "target '7' started at" in log.splitlines()[-1]
    assert is_on_target(harness.repeat_frame_until(draw_scene(BOX), bool)["7"], BOX)


def test_the_bridge_converts_the_fields_of_yolo_msgs():
    center, size = SimpleNamespace(position=SimpleNamespace(x=230.0, y=145.0)), SimpleNamespace(x=60.0, y=50.0)
    detection = SimpleNamespace(class_name="person", score=0.75, id="3", bbox=SimpleNamespace(center=center, size=size))
    converted = convert_detections(SimpleNamespace(header=create_header(5), detections=[detection]))
    hypothesis = converted.detections[0].results[0].hypothesis
    assert (converted.header, get_boxes(converted)) == (create_header(5), {"3": BOX})
    assert (hypothesis.class_id, hypothesis.score) == ("person", 0.75)
