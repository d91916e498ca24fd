import tracemalloc

import cv2
import numpy as np
import pytest

from siam_tracker_core.imaging.crops import ArrayFrame, CropRegion, extract_crop
from siam_tracker_core.imaging.decoding import FrameDecoder

from .synthetic_images import (
    BAD_IMAGES,
    BAYER_ENCODINGS,
    CHART_COLORS,
    YUV_ENCODINGS,
    compress_image,
    create_message,
    create_raw_fields,
    draw_chart,
    draw_scene,
    encode_image,
    sample_chart_colors,
)

PACKED = ["bgr8", "rgb8", "bgra8", "rgba8", "8UC3", "8UC4", "bgr16", "rgb16", "bgra16", "rgba16", "16UC3"]
COLOR = [*PACKED, *YUV_ENCODINGS, *BAYER_ENCODINGS, "bayer_rggb16", "bayer_gbrg16"]


def decode(fields):
    return FrameDecoder().decode(create_message(fields))


def encode_mono16(values):
    return create_raw_fields(values.astype("<u2"), "mono16", *values.shape)


@pytest.mark.parametrize("layout", [{}, {"padding": 34}, {"big_endian": True}], ids=["plain", "padded", "big-endian"])
@pytest.mark.parametrize("encoding", COLOR)
def test_every_encoding_gives_the_charts_colors(encoding, layout):
    frame = decode(encode_image(draw_chart(), encoding, **layout))
    assert frame.size == (160, 80)
    assert np.abs(sample_chart_colors(frame.to_bgr()) - CHART_COLORS).max() <= 2
    for side_px in (127, 16):  # enlarged and odd, then shrunk so far that Bayer cells count as pixels
        crops = np.hstack([frame.sample(CropRegion(left, 0, 80), side_px) for left in (0, 80)])
        patch_centers = crops[side_px // 4 :: side_px // 2][:2, side_px // 4 :: side_px // 2][:, :4]
        assert np.abs(patch_centers.astype(int) - CHART_COLORS).max() <= 2


@pytest.mark.parametrize(
    "region", [(100.3, 40.6, 90.2), (33, 21, 200), (-70.5, -31, 150), (500, 250, 220), (-20, -100, 700)]
)
@pytest.mark.parametrize("encoding", ["rgb8", "bgra16", "yuyv", "uyvy", "nv21", "bayer_grbg8", "bayer_bggr16"])
def test_a_crop_shows_the_same_region_as_one_of_the_bgr_image(encoding, region):
    noise = np.random.default_rng(1).integers(0, 256, (30, 53, 3), np.uint8)
    image = cv2.resize(noise, (640, 360), interpolation=cv2.INTER_CUBIC)
    frame = decode(encode_image(image, encoding, big_endian=True))

    def compute_error(shift_px):
        expected = extract_crop(ArrayFrame(image), CropRegion(region[0] + shift_px, *region[1:]), 128)
        return np.abs(extract_crop(frame, CropRegion(*region), 128).astype(int) - expected).mean()

    assert compute_error(0) < 5
    assert compute_error(0) < min(compute_error(-1.5), compute_error(1.5))


@pytest.mark.parametrize("region", [(-500, -500, 100), (900, 10, 50), (159.5, 79.5, 700), (10, 10, 0.5)])
@pytest.mark.parametrize("encoding", ["rgb16", "yuyv", "nv12", "bayer_rggb8"])
def test_any_region_gives_a_crop(encoding, region):
    crop = extract_crop(decode(encode_image(draw_chart(), encoding, big_endian=True)), CropRegion(*region), 128)
    assert (crop.shape, crop.dtype) == ((128, 128, 3), np.uint8)


@pytest.mark.parametrize("encoding", ["rgb8", "bgra8", "mono16", "yuyv", "nv12", "bayer_rggb8", "bayer_rggb16"])
def test_a_crop_copies_no_whole_frame(encoding):
    small = create_message(encode_image(np.zeros((4, 1920, 3), np.uint8), encoding, padding=64, big_endian=True))
    small.height, small.data = 1080, small.data * 270
    tracemalloc.start()
    FrameDecoder().decode(small).sample(CropRegion(800, 400, 200), 128)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1920 * 1080 / 4


def test_padded_rows_give_the_same_pixels():
    image = draw_scene((300, 20, 50, 50), size=(650, 100))
    fields = encode_image(image, "bgr8", padding=34)
    assert fields["step"] == 1984
    np.testing.assert_array_equal(decode(fields).to_bgr(), image)
    region = CropRegion(590, 10, 80)
    np.testing.assert_array_equal(decode(fields).sample(region, 64), ArrayFrame(image).sample(region, 64))


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("encoding", ["mono8", "8UC1", "mono16", "16UC1"])
def test_gray_fills_the_eight_bits(encoding, big_endian):
    frame = decode(encode_image(draw_chart(), encoding, big_endian=big_endian))
    expected = cv2.cvtColor(draw_chart(), cv2.COLOR_BGR2GRAY)[..., None].repeat(3, 2).astype(int)
    assert np.abs(frame.to_bgr() - expected).max() <= 1
    assert np.abs(frame.sample(CropRegion(40, 0, 80), 80) - expected[:, 40:120]).max() <= 1


def test_a_thermal_band_is_stretched_steadily():
    band, decoder = np.tile(np.linspace(7000, 8000, 200), (100, 1)), FrameDecoder()

    def decode_center(values):
        return int(decoder.decode(create_message(encode_mono16(values))).to_bgr()[90, 100, 0])

    spotted = band.copy()
    spotted[0, 0], spotted[0, 3] = 0, 65535
    assert decode_center(spotted) == pytest.approx(128, abs=3), "a dead and a hot pixel do not count"
    assert decode_center(np.zeros_like(band)) == 0
    assert decode_center(band) == pytest.approx(128, abs=3), "a blank frame changes nothing"
    band[:30, :30] = 12_000
    levels = [decode_center(band) for _ in range(120)]
    assert np.abs(np.diff([128, *levels])).max() <= 4
    assert levels[-1] == pytest.approx(255 * 500 / 5000, abs=3)
    assert decode_center(band + 30_000) == pytest.approx(255 * 500 / 5000, abs=3), "a new range is taken at once"


@pytest.mark.parametrize(
    ("stored", "suffix", "format_name"),
    [
        (draw_chart(), ".jpg", "jpeg"),
        (draw_chart(), ".jpg", ""),
        (draw_chart(), ".png", "jpeg"),
        (draw_chart(), ".jpg", "rgb8; jpeg compressed bgr8"),
        (draw_chart(), ".jpg", "yuv422; jpeg compressed bgr8"),
        (draw_chart(), ".png", "rgba8; png compressed bgr8"),
        (draw_chart()[..., ::-1], ".png", "bgr8; png compressed rgb8"),
        (draw_chart()[..., ::-1], ".tiff", "rgb8; tiff compressed "),
        (draw_chart().astype(np.uint16) * 4, ".png", "rgb16; png compressed bgr16"),
        (cv2.cvtColor(draw_chart(), cv2.COLOR_BGR2BGRA), ".png", "png"),
        (
            np.reshape(encode_image(draw_chart(), "bayer_grbg8")["data"], (80, 160)),
            ".png",
            "bayer_grbg8; png compressed ",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compressed_images_give_the_charts_colors(stored, suffix, format_name):
    assert (
        np.abs(sample_chart_colors(decode(compress_image(stored, suffix, format_name)).to_bgr()) - CHART_COLORS).max()
        <= 3
    )


def test_a_mosaic_that_the_transport_made_gray_is_not_demosaiced():
    stripes = np.tile(np.array([0, 255], np.uint8), (8, 4))
    image = decode(compress_image(stripes, ".png", "bayer_rggb8; jpeg compressed mono8")).to_bgr()
    np.testing.assert_array_equal(image, np.dstack([stripes] * 3))


@pytest.mark.parametrize("cause", BAD_IMAGES)
def test_a_bad_image_is_rejected_with_its_cause(cause):
    with pytest.raises(ValueError, match=cause):
        decode(BAD_IMAGES[cause])
