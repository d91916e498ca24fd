"""A low-latency prediction: the last frame's box, shifted by normalized cross-correlation (NCC)."""

from __future__ import annotations

import math

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import compute_center
from siam_tracker_core.common.result import Result
from siam_tracker_core.imaging.crops import CropRegion, Frame

SEARCH_SIDE_PX = 48  # the side of the searched square
TARGET_SIDE_PX = 22  # a square target's side in it
MAX_SIDE_PX, MIN_SIDE_PX = 36, 6
MIN_CORRELATION = 0.8


class NccPredictor:
    def __init__(self, frame: Frame, result: Result) -> None:
        self._result, self._frame_size = result, frame.size
        sides = result.box[2:]
        self._step_px = max(math.sqrt(sides[0] * sides[1]) / TARGET_SIDE_PX, max(sides) / MAX_SIDE_PX)
        self._region = CropRegion.around(*compute_center(result.box), SEARCH_SIDE_PX * self._step_px)
        self._margins = left, top = [
            round((SEARCH_SIDE_PX - max(side / self._step_px, MIN_SIDE_PX)) / 2) for side in sides
        ]
        self._template = self._extract_gray_crop(frame)[top:-top, left:-left]

    def predict(self, frame: Frame) -> Result | None:
        """None unless the correlation has a high peak inside the search region, and the box is inside the frame."""
        if frame.size != self._frame_size:
            return None
        correlation = cv2.matchTemplate(self._extract_gray_crop(frame), self._template, cv2.TM_CCOEFF_NORMED)
        _, best, _, (column, row) = cv2.minMaxLoc(correlation)
        left, top = self._margins
        # At the border, the true peak may lie further out.
        if best < MIN_CORRELATION or not (0 < column < 2 * left and 0 < row < 2 * top):
            return None
        x, y, width, height = self._result.box
        x += (column - left + _interpolate_peak(*correlation[row, column - 1 : column + 2].tolist())) * self._step_px
        y += (row - top + _interpolate_peak(*correlation[row - 1 : row + 2, column].tolist())) * self._step_px
        if not (0 <= x <= frame.size[0] - width and 0 <= y <= frame.size[1] - height):
            return None
        return Result((x, y, width, height), self._result.score, self._result.state)

    def _extract_gray_crop(self, frame: Frame) -> Image:
        return np.asarray(cv2.cvtColor(frame.sample(self._region, SEARCH_SIDE_PX), cv2.COLOR_BGR2GRAY), np.uint8)


def _interpolate_peak(before: float, peak: float, after: float) -> float:
    """The offset of a parabola's vertex from the middle one of its three values."""
    return (after - before) / max(4 * peak - 2 * (before + after), 1e-9)
