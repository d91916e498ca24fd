"""Proposes where to search for a lost target, by backprojection of its color histogram onto a thumbnail."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, Point, compute_center
from siam_tracker_core.imaging.crops import CropRegion, Frame

CORE_FRACTION = 0.6  # of the box's sides; the border is mostly background
SAMPLE_PX = 24
CORE_PX = 3  # side of the target's core in the thumbnail, within THUMBNAIL_SIDES_PX
THUMBNAIL_SIDES_PX = range(32, 161)
LEVEL_COUNT = 8  # histogram bins for each channel
SUPPRESSED_COUNT = 5  # proposals before a position can be proposed again


def sample_pixels(frame: Frame, box: Box) -> Image:
    """(N, 3) pixels of the box's core."""
    longer_side = max(box[2:])
    crop = frame.sample(CropRegion.around(*compute_center(box), longer_side * CORE_FRACTION), SAMPLE_PX)
    left, top = (int((SAMPLE_PX - 1) / 2 * (1 - side / longer_side)) for side in box[2:])
    return crop[top : SAMPLE_PX - top, left : SAMPLE_PX - left].reshape(-1, 3)


class ColorProposals:
    def __init__(self, pixels: Image, size: tuple[float, float]) -> None:
        """`pixels` are (N, 3) of the target, and `size` is its width and height."""
        self._histogram, self._size = _compute_histogram(_compute_bins(pixels)), size
        self._suppressed: deque[tuple[int, int]] = deque(maxlen=SUPPRESSED_COUNT)

    def propose_center(self, frame: Frame) -> Point:
        """The position whose colors are most common on the target and rare in the frame, except for recent ones."""
        longer_side, core_size = max(frame.size), np.multiply(self._size, CORE_FRACTION)
        side_px = int(longer_side * CORE_PX / np.sqrt(core_size.prod()))
        side_px = min(max(side_px, THUMBNAIL_SIDES_PX[0]), THUMBNAIL_SIDES_PX[-1])
        step = longer_side / side_px
        column_count, row_count = (max(round(side / step), 1) for side in frame.size)
        bins = _compute_bins(frame.sample(CropRegion(0, 0, longer_side), side_px)[:row_count, :column_count])
        probabilities = self._histogram / (self._histogram + 4 * _compute_histogram(bins) + 1e-6)
        width, height = (int(side / step / 2) * 2 + 1 for side in core_size)
        likelihood = cv2.blur(probabilities.astype(np.float32).take(bins), (width, height))
        for x, y in self._suppressed:
            cv2.rectangle(likelihood, (x - width - 1, y - height - 1), (x + width + 1, y + height + 1), (-1,), -1)
        x, y = cv2.minMaxLoc(likelihood)[3]
        self._suppressed.append((x, y))
        return (x + 0.5) * frame.size[0] / column_count, (y + 0.5) * frame.size[1] / row_count


def _compute_bins(pixels: Image) -> NDArray[np.integer]:
    levels = (pixels // (256 // LEVEL_COUNT)).astype(np.uint16)
    return (levels[..., 0] * LEVEL_COUNT + levels[..., 1]) * LEVEL_COUNT + levels[..., 2]


def _compute_histogram(bins: NDArray[np.integer]) -> NDArray[np.floating]:
    return np.bincount(bins.ravel(), minlength=LEVEL_COUNT**3) / bins.size
