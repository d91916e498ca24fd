"""Scenes with known boxes, and encoders that lay them out as cameras do. They share no code with the decoder."""

import array
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from siam_tracker_core.common.geometry import compute_iou

SECOND = 10**9
YUV_ENCODINGS = ["yuyv", "yuv422_yuy2", "uyvy", "yuv422", "nv12", "nv21"]
BAYER_ENCODINGS = [f"bayer_{pattern}8" for pattern in ("rggb", "bggr", "gbrg", "grbg")]
CHART_COLORS = np.array(
    [
        [(0, 0, 255), (0, 255, 0), (255, 0, 0), (255, 255, 255)],
        [(0, 0, 0), (30, 140, 220), (200, 60, 150), (128, 128, 128)],
    ],
    np.uint8,
)


def draw_chart(patch_px=40):
    return CHART_COLORS.repeat(patch_px, 0).repeat(patch_px, 1)


def sample_chart_colors(image):
    """The color in the middle of each patch."""
    patch_px = len(image) // 2
    return image[patch_px // 2 :: patch_px, patch_px // 2 :: patch_px].astype(int)


@cache
def _draw_background(size):
    noise = np.random.default_rng(0).normal(115, 14, (18, 32, 3)).astype(np.uint8)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)


@cache
def _draw_object(kind):
    """Kinds differ in color and pattern, and stand out from the ground in gray too."""
    dark, light = [((20, 20, 130), (235, 245, 250)), ((110, 40, 10), (40, 235, 250))][kind % 2]
    sprite = np.full((64, 64, 3), dark, np.uint8)
    if kind % 2:
        cv2.fillConvexPoly(sprite, np.array([(32, 8), (56, 54), (8, 54)]), light)
    else:
        cv2.circle(sprite, (32, 32), 19, light, 9)
    return sprite


def draw_scene(*boxes, size=(640, 360)):
    """A BGR image with a sprite in each (x, y, w, h) box that is not None."""
    image = _draw_background(size).copy()
    for kind, box in enumerate(boxes):
        if box is not None:
            x, y, width, height = box
            image[y : y + height, x : x + width] = cv2.resize(_draw_object(kind), (width, height))
    return image


def shift_box(box, dx, dy=0):
    return (box[0] + dx, box[1] + dy, *box[2:])


def is_on_target(actual, expected):
    """The benchmarks' success criterion: IoU above 0.5."""
    return compute_iou(actual, expected) > 0.5


def encode_image(bgr, encoding, *, padding=0, big_endian=False, full_scale=1000):
    """The fields of a sensor_msgs/Image, without the header. 16-bit values reach `full_scale`."""
    rows = _arrange_pixels(bgr, encoding)
    if "16" in encoding:
        rows = np.rint(rows * (full_scale / 255)).astype(">u2" if big_endian else "<u2")
    return create_raw_fields(rows, encoding, len(bgr), bgr.shape[1], padding)


def create_raw_fields(rows, encoding, height, width, padding=0):
    big_endian = rows.dtype.byteorder == ">"
    rows = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    if padding:
        rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    data = array.array("B", rows.tobytes())
    return {
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": int(big_endian),
        "step": rows.shape[1],
        "data": data,
    }


def compress_image(pixels, suffix, format_name, prefix=b""):
    """The fields of a sensor_msgs/CompressedImage, without the header."""
    return {"format": format_name, "data": array.array("B", prefix + cv2.imencode(suffix, pixels)[1].tobytes())}


def create_message(fields, stamp_ns=0):
    """The fields as attributes, which is all that the core asks of a message."""
    stamp = SimpleNamespace(sec=stamp_ns // SECOND, nanosec=stamp_ns % SECOND)
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp, frame_id="cam"), **fields)


def _arrange_pixels(bgr, encoding):
    if encoding in YUV_ENCODINGS:
        return _arrange_yuv(bgr, encoding)
    if encoding.startswith("bayer_"):
        mosaic = np.empty(bgr.shape[:2], np.uint8)
        for site, color in enumerate(encoding[6:10]):
            mosaic[site // 2 :: 2, site % 2 :: 2] = bgr[site // 2 :: 2, site % 2 :: 2, "bgr".index(color)]
        return mosaic
    if encoding.startswith("mono") or encoding.endswith("UC1"):
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    order = {"8UC3": "bgr", "8UC4": "bgra", "16UC3": "bgr"}.get(encoding, encoding.rstrip("168"))
    if order == "bgr":
        return bgr
    return np.dstack([bgr, np.full(bgr.shape[:2], 255, np.uint8)])[..., ["bgra".index(color) for color in order]]


def _arrange_yuv(bgr, encoding):
    """ITU-R BT.601 with studio swing."""
    weights = np.array([[24.966, 128.553, 65.481], [112.0, -74.203, -37.797], [-18.214, -93.786, 112.0]]) / 255
    y, u, v = np.rint(bgr @ weights.T + (16, 128, 128)).astype(np.uint8).transpose(2, 0, 1)
    if encoding in ("nv12", "nv21"):
        chroma = np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2]
        return np.vstack([y, chroma.reshape(len(chroma), -1)])
    if encoding in ("yuyv", "yuv422_yuy2"):
        return np.dstack([y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]])
    return np.dstack([u[:, ::2], y[:, ::2], v[:, ::2], y[:, 1::2]])


_VALID = encode_image(draw_chart(), "bgr8")
# Keyed by what the error message must contain.
BAD_IMAGES = {
    "the data is truncated": {**_VALID, "data": _VALID["data"][:-1]},
    "step 0 does not fit": {**_VALID, "step": 0},
    "step 321 does not fit": encode_image(draw_chart(), "mono16", padding=1),
    "unknown encoding 'h264'": {**_VALID, "encoding": "h264"},
    "size 0x0": {**_VALID, "width": 0, "height": 0},
    "size 4000000000x80": {**_VALID, "width": 4_000_000_000},
    "159x80 is odd": {**encode_image(draw_chart(), "yuyv"), "width": 159},
    "nv12 data has extra rows": {**encode_image(draw_chart(), "nv12"), "height": 72},
    "does not decode as an image": {"format": "jpeg", "data": _VALID["data"][:999]},
    "format 'png'": {"format": "png", "data": array.array("B")},
    "compressedDepth holds distances": compress_image(
        np.ones((8, 8), np.uint16), ".png", "16UC1; compressedDepth", bytes(12)
    ),
    "1 channels of float32": compress_image(np.ones((8, 8), np.float32), ".tiff", "32FC1; tiff compressed "),
}
