"""The conversion from 16 bits to 8. Sensors fill 10 to 14 of the 16, and thermal cameras a narrow band of those."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Image

_SAMPLES_PER_SIDE = 64
_OUTLIER_FRACTION = 0.002  # at each end, for dead and hot pixels
_MAX_STEP_FRACTION = 0.02  # of the range, in one frame


class IntensityRange(NamedTuple):
    """The values that become black and white."""

    black: float
    white: float

    def apply(self, pixels: NDArray[Any]) -> Image:
        gain = 255 / (self.white - self.black)
        # Unlike convertScaleAbs, this saturates what lies below black and does not mirror it.
        return np.asarray(cv2.addWeighted(pixels, gain, pixels, 0, -self.black * gain, dtype=cv2.CV_8U), np.uint8)


class IntensityScaler:
    """Follows one camera's range slowly, so that a target keeps its appearance when something bright enters."""

    def __init__(self) -> None:
        self._range: IntensityRange | None = None

    def convert_image(self, pixels: NDArray[Any]) -> Image:
        """(H, W, 3) uint16 to uint8."""
        return self.update_range(pixels, color=True).apply(pixels)

    def update_range(self, pixels: NDArray[Any], color: bool) -> IntensityRange:
        """The range for this (H, W, C) frame. `color` keeps black at 0, since an offset would change the hues.

        Three equal channels count as gray.
        """
        step_y, step_x = (side // _SAMPLES_PER_SIDE | 1 for side in pixels.shape[:2])  # odd, to meet all Bayer colors
        grid = pixels[::step_y, ::step_x, :3].astype(np.uint16)
        if grid.shape[2] == 3 and (grid == grid[..., :1]).all():
            grid, color = grid[..., :1], False
        samples = np.sort(grid, axis=None, kind="stable")
        outliers = int(len(samples) * _OUTLIER_FRACTION)
        low, median, high = (float(samples[index]) for index in (outliers, len(samples) // 2, -1 - outliers))
        if low == high:  # a small target on a uniform background, such as the sky
            low, high = float(samples[0]), float(samples[-1])
        if low == high:  # a blank frame says nothing of the scene's range
            return self._range or IntensityRange(0.0, max(2 * high, 1.0))
        measured = IntensityRange(0.0 if color else low, high)
        self._range = _step_towards(self._range, measured, median) if self._range else measured
        return self._range


def _step_towards(current: IntensityRange, measured: IntensityRange, median: float) -> IntensityRange:
    span = current.white - current.black
    if not current.black - span <= median <= current.white + span:
        return measured  # most of the image has left the range, so there is no appearance to keep
    max_step = span * _MAX_STEP_FRACTION
    steps = np.clip(np.subtract(measured, current), -max_step, max_step)
    return IntensityRange(*np.add(current, steps).tolist())
