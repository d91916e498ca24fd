"""From an image message to a frame, by the name of its encoding."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, cast

from numpy.typing import NDArray

from siam_tracker_core.imaging.intensity import IntensityScaler
from siam_tracker_core.imaging.messages import CompressedImage, ImageMessage, RawImage, decompress, view_pixels
from siam_tracker_core.imaging.pixel_formats import (
    BAYER_PATTERNS,
    BayerFrame,
    CameraFrame,
    PackedFrame,
    PackedYuvFrame,
    PlanarYuvFrame,
)


class _Layout(NamedTuple):
    order: str
    channels: int
    type_code: str = "u1"


_CHANNELS = {"mono": 1, "bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4}
_OPENCV_ORDERS = {1: "mono", 3: "bgr", 4: "bgra"}
_TYPE_CODES = {8: "u1", 16: "u2"}
_LAYOUTS = {
    **{
        f"{order}{bits}": _Layout(order, count, _TYPE_CODES[bits])
        for order, count in _CHANNELS.items()
        for bits in _TYPE_CODES
    },
    **{
        f"{bits}uc{n}": _Layout(order, n, _TYPE_CODES[bits])
        for n, order in _OPENCV_ORDERS.items()
        for bits in _TYPE_CODES
    },
    **{
        f"bayer_{order}{bits}": _Layout(order, 1, _TYPE_CODES[bits]) for order in BAYER_PATTERNS for bits in _TYPE_CODES
    },
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Layout("yuyv", 2)),
    **dict.fromkeys(("uyvy", "yuv422"), _Layout("uyvy", 2)),
    **{order: _Layout(order, 1) for order in ("nv12", "nv21")},
}
# compressed_image_transport writes "ORIGINAL; CODEC compressed STORED", without STORED if it converted nothing.
_TRANSPORT_FORMAT = re.compile(r"(?P<original>\w+); \w+ compressed ?(?P<stored>\w*)")


class FrameDecoder:
    """For one camera: the intensity range of its 16-bit frames is carried from frame to frame."""

    def __init__(self) -> None:
        self._scaler = IntensityScaler()

    def decode(self, message: ImageMessage) -> CameraFrame:
        """A raw message's frame is a view of its data. Raises a ValueError that describes an invalid message."""
        if hasattr(message, "format"):
            return self._decode_compressed(cast(CompressedImage, message))
        layout = _LAYOUTS.get(message.encoding.lower())
        if layout is None:
            raise ValueError(
                f"unknown encoding {message.encoding!r:.60}: send RGB, BGR, mono or Bayer in 8 or 16 bits, "
                "yuyv, uyvy, nv12 or nv21"
            )
        if layout.order in ("yuyv", "uyvy", "nv12", "nv21"):
            return _decode_yuv(message, layout)
        return self._create_frame(view_pixels(message, layout.type_code, layout.channels), layout.order)

    def _decode_compressed(self, message: CompressedImage) -> CameraFrame:
        if "compressedDepth" in message.format:
            raise ValueError("compressedDepth holds distances, not an image: send it to the depth topic")
        pixels = decompress(message)
        channels = pixels.shape[2]
        if pixels.dtype.kind != "u" or pixels.itemsize > 2 or channels not in _OPENCV_ORDERS:
            raise ValueError(f"the compressed image has {channels} channels of {pixels.dtype}: send 8 or 16 bits")
        format_match = _TRANSPORT_FORMAT.fullmatch(message.format.lower())
        layout = _LAYOUTS.get(format_match["stored"] or format_match["original"]) if format_match else None
        is_consistent = layout and layout.channels == channels and layout.order in (*_CHANNELS, *BAYER_PATTERNS)
        return self._create_frame(pixels, layout.order if layout and is_consistent else _OPENCV_ORDERS[channels])

    def _create_frame(self, pixels: NDArray[Any], order: str) -> CameraFrame:
        intensity_range = self._scaler.update_range(pixels, color=order != "mono") if pixels.itemsize == 2 else None
        return (BayerFrame if order in BAYER_PATTERNS else PackedFrame)(pixels, order, intensity_range)


def _decode_yuv(message: RawImage, layout: _Layout) -> CameraFrame:
    is_planar = layout.channels == 1
    if message.width % 2 or (is_planar and message.height % 2):
        raise ValueError(f"{message.encoding} subsamples chroma, and the size {message.width}x{message.height} is odd")
    if not is_planar:
        return PackedYuvFrame(view_pixels(message, layout.type_code, 2), layout.order)
    rows = view_pixels(message, layout.type_code, 1, row_count=message.height * 3 // 2)
    if len(message.data) >= (len(rows) + 1) * message.step:
        raise ValueError(f"{message.encoding} data has extra rows, so the offset of its chroma plane is unknown")
    return PlanarYuvFrame(rows, layout.order)
