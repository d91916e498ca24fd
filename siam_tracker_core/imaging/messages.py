"""The fields of the `sensor_msgs` images, and their pixels as arrays."""

from __future__ import annotations

from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

MAX_SIDE_PX = 16_384
MIN_SIDE_PX = 4
# A larger step back between stamps is a clock reset (a looping bag, a restarted simulation), not a reordered frame.
CLOCK_RESET_NS = 1_000_000_000


class RawImage(Protocol):
    header: Any
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any


class CompressedImage(Protocol):
    header: Any
    format: str
    data: Any


ImageMessage = RawImage | CompressedImage


def get_stamp_ns(header: Any) -> int:
    """0 means that the message has no stamp."""
    return int(header.stamp.sec * 1_000_000_000 + header.stamp.nanosec)


def get_time_s(header: Any) -> float | None:
    return get_stamp_ns(header) / 1e9 or None


def view_pixels(message: RawImage, type_code: str, channels: int, row_count: int | None = None) -> NDArray[Any]:
    """A (row_count, width, channels) view of the message's data, without row padding. `type_code` is NumPy's."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + type_code)
    width, step, row_count = message.width, message.step, row_count or message.height
    _validate_size(width, message.height)
    pixel_bytes = channels * dtype.itemsize
    if step < width * pixel_bytes or step % dtype.itemsize:
        raise ValueError(f"step {step} does not fit {message.encoding} rows of {width} pixels")
    if len(message.data) < row_count * step:
        raise ValueError(
            f"the data is truncated: {width}x{message.height} {message.encoding} with step {step} "
            f"needs {row_count * step} bytes, got {len(message.data)}"
        )
    return np.ndarray((row_count, width, channels), dtype, message.data, strides=(step, pixel_bytes, dtype.itemsize))


def decompress(message: CompressedImage, skip_bytes: int = 0) -> NDArray[Any]:
    """(height, width, channels) as stored. EXIF rotation is ignored, as the calibration ignores it too."""
    data = np.frombuffer(message.data, np.uint8)[skip_bytes:]
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except cv2.error:  # no data, or a header that claims a huge image
        pixels = None
    if pixels is None:
        raise ValueError(f"the data does not decode as an image (format {message.format!r:.60})")
    _validate_size(pixels.shape[1], pixels.shape[0])
    return np.atleast_3d(pixels)


def _validate_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE_PX or max(width, height) > MAX_SIDE_PX:
        raise ValueError(f"size {width}x{height}: each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels")
