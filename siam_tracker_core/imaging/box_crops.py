"""The input of the appearance embedding: a box, stretched to a fixed size."""

from __future__ import annotations

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, clip_box, compute_center
from siam_tracker_core.imaging.crops import CropRegion, Frame

SAMPLE_SIDE_PX = 128  # resolution of the box's longer side before it is stretched


def extract_box_crop(frame: Frame, box: Box, size: tuple[int, int]) -> Image:
    """The part of `box` inside the frame as a (height, width, 3) BGR array, where `size` is (width, height)."""
    box = clip_box(box, *frame.size)
    side = max(*box[2:], 1.0)
    square = frame.sample(CropRegion.around(*compute_center(box), side), SAMPLE_SIDE_PX)
    left, top = (min(round(SAMPLE_SIDE_PX * (1 - length / side) / 2), SAMPLE_SIDE_PX // 2 - 1) for length in box[2:])
    return np.asarray(cv2.resize(square[top : SAMPLE_SIDE_PX - top, left : SAMPLE_SIDE_PX - left], size), np.uint8)
