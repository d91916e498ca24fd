"""The messages for a model with masks."""

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image

from siam_tracker_core import Result, State
from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.imaging.pixel_formats import PackedFrame
from siam_tracker_core.streaming.stream_tracker import FrameResults
from siam_tracker_ros.conversions import parse_init
from siam_tracker_ros.publishers import Publishers

from .harness import create_detection, create_header

SIZE = (160, 120)


def create_result(box, score):
    return Result(box, score, State.TRACKING, MaskPatch(np.ones((8, 8), np.float32), box, SIZE))


def test_the_label_image_numbers_the_masks_as_the_states_and_the_debug_image_shows_them(harness):
    results = {
        "strong": create_result((20, 40, 60, 40), 0.9),
        "lost": Result((0, 0, 10, 10), 0, State.LOST),
        "weak": create_result((60, 60, 60, 40), 0.5),
    }
    frame = PackedFrame(np.zeros((120, 160, 3), np.uint8), "bgr", None)
    node = Node("masks", namespace=harness.namespace)
    try:
        publishers = Publishers(node)
        masks, debug_images = (harness.subscribe(f"masks/{name}", Image) for name in ("masks", "debug_image"))
        frame_results = FrameResults(create_header(5), frame, results, {}, "")
        harness.wait_until(lambda: publishers.publish_images(frame_results) or (masks and debug_images), "the images")
    finally:
        node.destroy_node()
    expected = np.zeros((120, 160), np.uint16)
    expected[60:100, 60:120] = 3
    expected[40:80, 20:80] = 1
    assert (masks[0].header, masks[0].encoding, masks[0].step) == (create_header(5), "mono16", 320)
    np.testing.assert_array_equal(np.frombuffer(masks[0].data, np.uint16).reshape(120, 160), expected)
    debug_image = np.reshape(debug_images[0].data, (120, 160, 3))
    assert debug_image[90, 100].any()
    assert not debug_image[110, 150].any()


def test_an_init_box_of_size_0_is_a_point():
    request = parse_init(create_detection((30, 40, 0, 0)))
    assert (request.target_id, request.box, request.point) == ("target", None, (30, 40))
