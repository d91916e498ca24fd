"""Frames in a camera's own layout. Only the requested crops are converted to BGR."""

from __future__ import annotations

from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.imaging.crops import CropRegion, Frame, resample
from siam_tracker_core.imaging.intensity import IntensityRange

# OpenCV names a pattern by its second row and column, ROS by its first.
_DEMOSAIC = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
BAYER_PATTERNS = tuple(_DEMOSAIC)
_TO_BGR = {"rgb": cv2.COLOR_RGB2BGR, "rgba": cv2.COLOR_RGBA2BGR, "bgra": cv2.COLOR_BGRA2BGR, "mono": cv2.COLOR_GRAY2BGR}
# BT.601 with studio swing, as OpenCV's conversions of these layouts use. It has none for planes of equal size.
_YUV_GAINS = np.array([[1.164, 2.018, 0], [1.164, -0.391, -0.813], [1.164, 0, 1.596]])
_YUV_TO_BGR = np.column_stack([_YUV_GAINS, -_YUV_GAINS @ (16, 128, 128)])


class CameraFrame(Frame, Protocol):
    def to_bgr(self) -> Image:
        """The whole frame as a new (H, W, 3) BGR array, for display."""


class PackedFrame:
    """(H, W, C) pixels in the `order` bgr, rgb, bgra, rgba or mono. 16-bit pixels need `intensity_range`."""

    def __init__(self, pixels: NDArray[Any], order: str, intensity_range: IntensityRange | None) -> None:
        self._pixels, self._order, self._intensity_range = pixels, order, intensity_range
        self.size = (pixels.shape[1], pixels.shape[0])

    def sample(self, region: CropRegion, side_px: int) -> Image:
        pixels = self._pixels
        if not pixels.dtype.isnative:
            pixels, region = _extract_neighborhood(pixels, region)
        return self._convert(resample(pixels, region, side_px))

    def to_bgr(self) -> Image:
        image = self._convert(_to_native_byte_order(self._pixels))
        return image.copy() if image is self._pixels else image

    def _convert(self, pixels: NDArray[Any]) -> Image:
        pixels = _to_uint8(pixels, self._intensity_range)
        return pixels if self._order == "bgr" else np.asarray(cv2.cvtColor(pixels, _TO_BGR[self._order]), np.uint8)


class BayerFrame:
    """An (H, W, 1) mosaic with one of BAYER_PATTERNS. 16-bit pixels need `intensity_range`."""

    def __init__(self, mosaic: NDArray[Any], pattern: str, intensity_range: IntensityRange | None) -> None:
        self._mosaic, self._pattern, self._intensity_range = mosaic, pattern, intensity_range
        self.size = (mosaic.shape[1], mosaic.shape[0])

    def sample(self, region: CropRegion, side_px: int) -> Image:
        mosaic, region = _extract_neighborhood(self._mosaic, region)
        if region.side <= 4 * side_px:
            crop: Image = resample(self._demosaic(mosaic), region, side_px)
            return crop
        # At this scale a 2x2 cell serves as one pixel, so the cost is independent of the region's size.
        cells = mosaic[:, : mosaic.shape[1] // 2 * 2].reshape(len(mosaic), -1, 2)
        rows = [resample(cells[row::2], _halve_region(region), side_px) for row in (0, 1)]
        sites = [divmod(self._pattern.index(color), 2) for color in "bgr"]
        return _to_uint8(cv2.merge([rows[row][..., column] for row, column in sites]), self._intensity_range)

    def to_bgr(self) -> Image:
        return self._demosaic(_to_native_byte_order(self._mosaic))

    def _demosaic(self, mosaic: NDArray[Any]) -> Image:
        return np.asarray(cv2.cvtColor(_to_uint8(mosaic, self._intensity_range), _DEMOSAIC[self._pattern]), np.uint8)


class PackedYuvFrame:
    """(H, W, 2) pixels in 4:2:2, with an even width. `order` is yuyv or uyvy."""

    def __init__(self, pixels: Image, order: str) -> None:
        self._pixels, self._luma_index = pixels, order.index("y")
        self._conversion_code = cv2.COLOR_YUV2BGR_YUY2 if order == "yuyv" else cv2.COLOR_YUV2BGR_UYVY
        self.size = (pixels.shape[1], pixels.shape[0])

    def sample(self, region: CropRegion, side_px: int) -> Image:
        luma = resample(self._pixels, region, side_px)[..., self._luma_index]
        pairs = self._pixels[::2].reshape(-1, self.size[0] // 2, 4)
        chroma = resample(pairs, _halve_region(region), side_px)[..., 1 - self._luma_index :: 2]
        return _yuv_to_bgr(luma, chroma)

    def to_bgr(self) -> Image:
        return np.asarray(cv2.cvtColor(self._pixels, self._conversion_code), np.uint8)


class PlanarYuvFrame:
    """(1.5 H, W, 1) rows in 4:2:0, with even sides: the luma, then the chroma in the `order` nv12 or nv21."""

    def __init__(self, rows: Image, order: str) -> None:
        self._rows, self._conversion_code = rows, cv2.COLOR_YUV2BGR_NV12 if order == "nv12" else cv2.COLOR_YUV2BGR_NV21
        self.size = (rows.shape[1], len(rows) * 2 // 3)

    def sample(self, region: CropRegion, side_px: int) -> Image:
        width, height = self.size
        luma = resample(self._rows[:height], region, side_px)
        chroma = resample(self._rows[height:].reshape(-1, width // 2, 2), _halve_region(region), side_px)
        return _yuv_to_bgr(luma, chroma if self._conversion_code == cv2.COLOR_YUV2BGR_NV12 else chroma[..., ::-1])

    def to_bgr(self) -> Image:
        return np.asarray(cv2.cvtColor(self._rows, self._conversion_code), np.uint8)


def _extract_neighborhood(pixels: NDArray[Any], region: CropRegion) -> tuple[NDArray[Any], CropRegion]:
    """The pixels around the region in native byte order, and the region relative to them.

    They start on an even row and column, which keeps a Bayer pattern, and are never too few to demosaic.
    """
    margin = 4
    left, top = (
        min(max(int(start) - margin, 0), side - margin) & ~1
        for start, side in ((region.left, pixels.shape[1]), (region.top, pixels.shape[0]))
    )
    right, bottom = (max(int(start + region.side), 0) + margin for start in (region.left, region.top))
    relative_region = CropRegion(region.left - left, region.top - top, region.side)
    return _to_native_byte_order(pixels[top:bottom, left:right]), relative_region


def _to_native_byte_order(pixels: NDArray[Any]) -> NDArray[Any]:
    """OpenCV ignores an array's byte order."""
    return pixels if pixels.dtype.isnative else pixels.astype(pixels.dtype.newbyteorder("="))


def _to_uint8(pixels: NDArray[Any], intensity_range: IntensityRange | None) -> Image:
    return intensity_range.apply(pixels) if intensity_range else pixels


def _halve_region(region: CropRegion) -> CropRegion:
    return CropRegion(region.left / 2, region.top / 2, region.side / 2)


def _yuv_to_bgr(luma: Image, chroma: Image) -> Image:
    return np.asarray(cv2.transform(cv2.merge([luma, chroma]), _YUV_TO_BGR), np.uint8)
