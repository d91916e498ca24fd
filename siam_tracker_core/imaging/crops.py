"""Square crops whose cost follows the crop, not the frame."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Protocol, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, clip_box
from siam_tracker_core.common.settings import CropOptions

MAX_GAIN = 5.0  # more would turn a dark sensor's noise into texture
MAX_SAMPLE_STEP_PX = 1.3  # between samples; wider ones skip pixels, which turns thin parts and fine texture into noise


class CropRegion(NamedTuple):
    """A square of the frame, in its pixels. It may reach past the frame's edges."""

    left: float
    top: float
    side: float

    @classmethod
    def around(cls, x: float, y: float, side: float) -> CropRegion:
        return cls(x - side / 2, y - side / 2, side)


DEFAULT_CROP_OPTIONS = CropOptions()


class Frame(Protocol):
    """An image in any encoding that can give small BGR crops without being converted whole."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""

    def sample(self, region: CropRegion, side_px: int) -> Image:
        """A new (side_px, side_px, 3) BGR array. What it holds beyond the frame's edges does not matter."""


class ArrayFrame:
    """A BGR, BGRA or gray uint8 array, as OpenCV gives them."""

    def __init__(self, pixels: Image) -> None:
        if not isinstance(pixels, np.ndarray):
            hint = " (did reading the image fail?)" if pixels is None else ""
            raise ValueError(f"frame must be a NumPy array, got {type(pixels).__name__}{hint}")
        if pixels.dtype != np.uint8:
            raise ValueError(f"frame must have dtype uint8, got {pixels.dtype}")
        if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.size:
            raise ValueError(f"frame must have shape (height, width, 3) and not be empty, got {pixels.shape}")
        self._pixels = pixels
        self.size = (pixels.shape[1], pixels.shape[0])

    def sample(self, region: CropRegion, side_px: int) -> Image:
        crop = resample(self._pixels, region, side_px)
        if crop.shape[2:] == (3,):
            return crop
        return np.asarray(cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR if crop.ndim == 2 else cv2.COLOR_BGRA2BGR), np.uint8)


def as_frame(frame: Image | Frame) -> Frame:
    return cast(Frame, frame) if hasattr(frame, "sample") else ArrayFrame(frame)


def resample(plane: NDArray[Any], region: CropRegion, side_px: int) -> NDArray[Any]:
    """The region of an (H, W) or (H, W, C) array at side_px by side_px, by bilinear interpolation."""
    step = region.side / side_px
    height, width = plane.shape[:2]
    # OpenCV copies an array whose strides it can't use (such as rgb[..., ::-1]), so it gets the region alone.
    # At least two pixels a side, because OpenCV 4.5 takes a single pixel for a vector.
    left, top = max(min(int(region.left) - 1, width - 2), 0), max(min(int(region.top) - 1, height - 2), 0)
    right = max(int(region.left + region.side) + 2, left + 2)
    bottom = max(int(region.top + region.side) + 2, top + 2)
    # OpenCV counts from pixel centers, regions from pixel corners.
    x, y = region.left - left + (step - 1) / 2, region.top - top + (step - 1) / 2
    return cv2.warpAffine(
        plane[top:bottom, left:right],
        np.array([[step, 0, x], [0, step, y]]),
        (side_px, side_px),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def extract_crop(frame: Frame, region: CropRegion, side_px: int, options: CropOptions = DEFAULT_CROP_OPTIONS) -> Image:
    """What the networks see: the region, with its mean color wherever it leaves the frame.

    A crop whose highlights are darker than the level `brighten_to` is scaled up to it.
    """
    sample_count = min(math.ceil(region.side / side_px / MAX_SAMPLE_STEP_PX), options.supersampling)
    crop = frame.sample(region, side_px * sample_count)
    if sample_count > 1:
        crop = np.asarray(cv2.resize(crop, (side_px, side_px), interpolation=cv2.INTER_AREA), np.uint8)
    if brighten_to := options.brighten_to:
        means, deviations = cv2.meanStdDev(crop[::4])
        highlights = max(
            mean + 2 * deviation for (mean,), (deviation,) in zip(means.tolist(), deviations.tolist(), strict=True)
        )
        if highlights < brighten_to:
            cv2.convertScaleAbs(crop, crop, min(brighten_to / max(highlights, 1), MAX_GAIN))
    scale = side_px / region.side
    width, height = frame.size
    pad_with_mean_color(crop, (-region.left * scale, -region.top * scale, width * scale, height * scale))
    return crop


def pad_with_mean_color(crop: Image, frame_box: Box) -> None:
    side, (x, y, width, height) = len(crop), frame_box
    if x <= 0 and y <= 0 and x + width >= side and y + height >= side:
        return
    x, y, width, height = clip_box(frame_box, side, side)
    left, top, right, bottom = round(x), round(y), round(x + width), round(y + height)
    color = cv2.mean(crop[top:bottom, left:right] if right > left and bottom > top else crop)
    for strip in (
        (0, 0, side, top),
        (0, bottom, side, side - bottom),
        (0, 0, left, side),
        (right, 0, side - right, side),
    ):
        cv2.rectangle(crop, strip, color, cv2.FILLED)
