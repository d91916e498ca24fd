"""Cameras as they come, through the real node. The debug image shows the colors that it decoded."""

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image

from ..imaging.synthetic_images import (
    BAD_IMAGES,
    BAYER_ENCODINGS,
    CHART_COLORS,
    YUV_ENCODINGS,
    compress_image,
    draw_chart,
    draw_scene,
    encode_image,
    is_on_target,
    sample_chart_colors,
    shift_box,
)

BOX = (200, 120, 60, 50)


def get_debug_image(harness, images, fields):
    """Repeats the frame until the node has seen the subscriber."""
    images.clear()
    harness.repeat_frame_until(fields, lambda _: images)
    harness.wait_until(lambda: images[-1].header == harness.tracks[-1].header, "the debug image")
    image = images[-1]
    assert (image.encoding, image.step) == ("bgr8", 3 * image.width)
    return np.reshape(image.data, (image.height, image.width, 3))


def assert_target_is_tracked(harness, encode, size=(640, 360)):
    harness.start_target(encode(draw_scene(BOX, size=size)), BOX)
    for step in range(1, 9):
        found = harness.track_frame(encode(draw_scene(shift_box(BOX, 8 * step), size=size)))
    assert is_on_target(found["a"], shift_box(BOX, 64))


@pytest.fixture
def compressed_harness(harness):
    harness.connect_camera(compress_image(draw_scene(), ".jpg", "jpeg"))
    yield harness
    harness.connect_camera()


def test_every_encoding_shows_the_charts_colors(harness):
    images = harness.subscribe("siam_tracker/debug_image", Image)
    for encoding in [*YUV_ENCODINGS, "rgb8", "bgra8", *BAYER_ENCODINGS]:
        image = get_debug_image(harness, images, encode_image(draw_chart(), encoding))
        assert np.abs(sample_chart_colors(image) - CHART_COLORS).max() <= 2, encoding


@pytest.mark.parametrize("encoding", ["yuyv", "nv21", "bayer_gbrg8"])
def test_targets_are_followed_in_yuv_and_bayer(harness, encoding):
    assert_target_is_tracked(harness, lambda image: encode_image(image, encoding))


@pytest.mark.parametrize(
    ("encoding", "big_endian"),
    [("mono8", False), ("8UC1", False), ("mono16", False), ("mono16", True), ("16UC1", False), ("16UC1", True)],
)
def test_targets_are_followed_in_gray(harness, encoding, big_endian):
    assert_target_is_tracked(harness, lambda image: encode_image(image, encoding, big_endian=big_endian))


def test_padded_rows_give_the_same_pixels(harness):
    image = draw_scene(BOX, size=(650, 200))
    shown = get_debug_image(
        harness, harness.subscribe("siam_tracker/debug_image", Image), encode_image(image, "bgr8", padding=34)
    )
    np.testing.assert_array_equal(shown, image)
    assert_target_is_tracked(harness, lambda image: encode_image(image, "bgr8", padding=34), size=(650, 200))


def assert_bad_images_are_skipped(harness, encode):
    harness.start_target(encode(draw_scene(BOX)), BOX)
    bad_before = int(harness.wait_for_diagnostics()["frames_bad"])
    bad_images = {cause: bad for cause, bad in BAD_IMAGES.items() if bad.keys() == encode(draw_scene()).keys()}
    for count, (cause, bad) in enumerate(bad_images.items(), 1):
        # Until it is logged: the rate limit may still be used up by the test before.
        harness.wait_until(lambda bad=bad, cause=cause: cause in harness.log or not harness.publish_image(bad), cause)
        assert is_on_target(
            harness.track_frame(encode(draw_scene(shift_box(BOX, 4 * count))))["a"], shift_box(BOX, 4 * count)
        )
    assert int(harness.wait_for_diagnostics()["frames_bad"]) >= bad_before + len(bad_images)


def test_bad_images_are_skipped_and_lose_no_track(harness):
    assert_bad_images_are_skipped(harness, lambda image: encode_image(image, "bgr8"))


def test_bad_compressed_images_are_skipped_and_lose_no_track(compressed_harness):
    assert_bad_images_are_skipped(compressed_harness, lambda image: compress_image(image, ".jpg", "jpeg"))


def test_compressed_topics_show_the_charts_colors(compressed_harness):
    images = compressed_harness.subscribe("siam_tracker/debug_image", Image)
    for suffix, name in [
        (".jpg", "jpeg"),
        (".jpg", "rgb8; jpeg compressed bgr8"),
        (".png", "rgb8; png compressed bgr8"),
    ]:
        image = get_debug_image(compressed_harness, images, compress_image(draw_chart(), suffix, name))
        assert np.abs(sample_chart_colors(image) - CHART_COLORS).max() <= 3, name


def test_the_box_follows_a_change_of_resolution(harness):
    large, small = (800, 400, 160, 120), (400, 200, 80, 60)
    harness.start_target(draw_scene(large, size=(1280, 720)), large)
    assert is_on_target(harness.track_frame(draw_scene(small))["a"], small)
    harness.wait_for_log("from 1280x720 to 640x360")


def test_the_debug_image_has_the_box_drawn(harness):
    image = draw_scene(BOX)
    harness.start_target(image, BOX)
    shown = get_debug_image(harness, harness.subscribe("siam_tracker/debug_image", Image), image)
    rows, columns = np.nonzero((shown != image).any(axis=2))
    bbox = harness.tracks[-1].detections[0].bbox
    assert columns.min() == pytest.approx(bbox.center.position.x - bbox.size_x / 2, abs=3)
    assert rows.max() == pytest.approx(bbox.center.position.y + bbox.size_y / 2, abs=3)


def test_the_compressed_debug_image_is_a_jpeg_of_the_frame(harness):
    images = harness.subscribe("siam_tracker/debug_image/compressed", CompressedImage)
    harness.repeat_frame_until(draw_chart(), lambda _: images)
    harness.wait_until(lambda: images[-1].header == harness.tracks[-1].header, "the debug image")
    assert images[-1].format == "bgr8; jpeg compressed bgr8"
    decoded = cv2.imdecode(np.frombuffer(images[-1].data, np.uint8), cv2.IMREAD_COLOR)
    assert np.abs(sample_chart_colors(decoded) - CHART_COLORS).max() <= 4
