"""A segmentation mask at the network's resolution, so that only its consumers pay for a frame-sized array."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Float32Array
from siam_tracker_core.common.geometry import Box, clip_box


@dataclass(frozen=True, eq=False)
class MaskPatch:
    logits: Float32Array  # (rows, columns), positive on the target
    box: Box  # the area that `logits` covers, in frame pixels; it may extend past the frame
    frame_size: tuple[int, int]  # width, height

    def render(self) -> BoolArray:
        """The (height, width) mask of the whole frame."""
        mask = np.zeros(self.frame_size[::-1], bool)
        x, y, width, height = clip_box(self.box, *self.frame_size)
        left, top, right, bottom = round(x), round(y), round(x + width), round(y + height)
        if right > left and bottom > top:
            mask[top:bottom, left:right] = self.sample(
                (left, top, right - left, bottom - top), right - left, bottom - top
            )
        return mask

    def sample(self, box: Box, column_count: int, row_count: int) -> BoolArray:
        """The (row_count, column_count) mask over `box`, which is in frame pixels. It is false outside the patch."""
        scale = np.divide(self.logits.shape[::-1], self.box[2:])
        step = np.divide(box[2:], (column_count, row_count)) * scale
        # OpenCV counts from pixel centers, boxes from pixel corners.
        start = np.subtract(box[:2], self.box[:2]) * scale + (step - 1) / 2
        # A replicated border keeps the patch's outermost half cell from blending with the constant outside.
        padded = cv2.copyMakeBorder(self.logits, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        logits = cv2.warpAffine(
            padded,
            np.array([[step[0], 0, start[0] + 1], [0, step[1], start[1] + 1]]),
            (column_count, row_count),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(-1e4,),
        )
        return np.asarray(logits > 0)
