"""The fast paths through rclpy's private interfaces, their checks, and the public route."""

import array
import ctypes
import signal

import numpy as np
import pytest
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, RegionOfInterest
from std_msgs.msg import String

from siam_tracker_core.imaging.messages import get_stamp_ns
from siam_tracker_ros import rclpy_internals
from siam_tracker_ros.rclpy_internals import polling, zero_copy

from ..imaging.synthetic_images import draw_scene, is_on_target, shift_box
from .harness import create_detection, create_header

FIELDS = ("header", "height", "width", "encoding", "is_bigendian", "step")
BOX = (100, 120, 60, 50)


@pytest.fixture(scope="module")
def image_type():
    return zero_copy.create_zero_copy_image_type()


@pytest.fixture
def node(create_harness):
    node = Node("internals")
    yield node
    node.destroy_node()


@pytest.fixture(scope="module")
def public_harness(create_harness):
    with create_harness("fast_paths:=false") as harness:
        harness.connect_camera()
        harness.subscribe_to_init_results()
        yield harness


@pytest.fixture(params=["harness", "public_harness"])
def route(request):
    harness = request.getfixturevalue(request.param)
    harness.reset()
    return harness


def measure_resident_mb():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * 4096 / 2**20


@pytest.mark.parametrize("size", [0, 1, 4097, 3_000_000])
def test_a_zero_copy_image_equals_rclpys(image_type, size):
    rng = np.random.default_rng(size)
    height, width, step = rng.integers(2**32, size=3).tolist()
    sent = Image(header=create_header(1234567890123, "cäm"), height=height, width=width, encoding="mono16", step=step)
    sent.is_bigendian, sent.data = 1, array.array("B", rng.bytes(size))
    received = deserialize_message(serialize_message(sent), image_type)
    assert [getattr(received, name) for name in FIELDS] == [getattr(sent, name) for name in FIELDS]
    assert bytes(received.data) == bytes(sent.data)


def test_pixels_last_as_long_as_a_view_of_them_and_no_longer(image_type):
    messages = [serialize_message(Image(data=array.array("B", bytes([value]) * 2**22))) for value in (7, 9)]
    view = np.frombuffer(deserialize_message(messages[0], image_type).data, np.uint8)
    before_mb = measure_resident_mb()
    for _ in range(100):
        assert deserialize_message(messages[1], image_type).data[-1] == 9
    assert measure_resident_mb() - before_mb < 40  # of the 400 that were taken
    assert (view == 7).all()


@pytest.mark.parametrize("index", range(len(zero_copy._CImage._fields_)))
def test_another_memory_layout_selects_the_public_type(node, monkeypatch, caplog, index):
    fields = list(zero_copy._CImage._fields_)
    fields.insert(index, ("inserted", ctypes.c_uint64))
    monkeypatch.setattr(zero_copy, "_CImage", type("Shifted", (ctypes.Structure,), {"_fields_": fields}))
    assert rclpy_internals.detect_fast_paths(node) == (Image, True)
    assert "unknown memory layout" in caplog.text


def test_a_changed_take_function_selects_the_executor(node, monkeypatch, caplog):
    monkeypatch.setattr(polling, "take_message", lambda subscription: subscription.handle.take_message())
    assert str(rclpy_internals.detect_fast_paths(node)) == "zero_copy"
    assert "polling failed its check" in caplog.text


def test_the_diagnostics_name_the_route(harness, public_harness):
    assert [each.wait_for_diagnostics()["fast_paths"] for each in (harness, public_harness)] == [
        "zero_copy,polling",
        "",
    ]


def send_while_stopped(harness, send):
    """The node then finds all the messages queued."""
    harness.process.popen.send_signal(signal.SIGSTOP)
    try:
        return send()
    finally:
        harness.process.popen.send_signal(signal.SIGCONT)


def test_each_route_tracks_and_keeps_queued_frames_for_a_late_box(route):
    images = [draw_scene(shift_box(BOX, 10 * step)) for step in range(12)]
    headers = send_while_stopped(route, lambda: [route.publish_image(image) for image in images])
    route.wait_until(lambda: route.tracks and route.tracks[-1].header == headers[-1], "the newest frame")
    route.request_init(shift_box(BOX, 20), "a", get_stamp_ns(headers[2]))
    assert is_on_target(route.repeat_frame_until(images[-1], bool)["a"], shift_box(BOX, 110))


def test_each_route_takes_a_burst_of_commands_at_once_and_in_the_order_sent(route):
    image, roi = draw_scene(BOX), RegionOfInterest(x_offset=100, y_offset=120, width=60, height=50)
    commands = [
        *(("init", create_detection(BOX, str(number))) for number in range(25)),
        ("init_roi", roi),
        ("remove", String(data="*")),
        ("init", create_detection(BOX, "removed")),
        ("remove", String(data="removed")),
        ("remove", String(data="kept")),
        ("init", create_detection(BOX, "kept")),
    ]
    # A publisher may match before the node has discovered it, and its messages then come late.
    route.track_frame(image)
    for topic, message in commands[24:26]:
        route.publish(f"siam_tracker/{topic}", message)
    route.repeat_frame_until(image, lambda boxes: {"24", "target"} <= boxes.keys())
    route.wait_until(lambda: {"24", "target"} <= {each.name for each in route.init_results}, "both answers")
    route.publish("siam_tracker/remove", String(data="*"))
    route.repeat_frame_until(image, lambda boxes: not boxes)
    route.init_results.clear()

    def send_commands():
        for topic, message in commands:
            route.publish(f"siam_tracker/{topic}", message)

    send_while_stopped(route, send_commands)
    route.wait_until(lambda: len(route.init_results) == 28, "the answers, with no further frame")
    assert [each.name for each in route.init_results] == [*map(str, range(25)), "target", "removed", "kept"]
    assert list(route.track_frame(image)) == ["kept"]
