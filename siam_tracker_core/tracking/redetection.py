"""Chooses further regions to search while the followed candidate may not be the target."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import compute_center
from siam_tracker_core.imaging.crops import CropRegion, Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.tracking.motion import MotionModel
from siam_tracker_core.tracking.parameters import REDETECTION
from siam_tracker_core.tracking.proposals import ColorProposals
from siam_tracker_core.tracking.sliding_windows import generate_sliding_windows


class Redetector:
    """Lives from the first doubt to the next clear view."""

    def __init__(self, model: Model, motion: MotionModel, target_pixels: Image) -> None:
        self._model, self._motion, self._target_pixels = model, motion, target_pixels
        self._frame_indices, self._global_indices = itertools.count(), itertools.count()
        self._global_search: tuple[ColorProposals, Iterator[CropRegion]] | None = None

    def select_region(self, frame: Frame) -> CropRegion:
        """The frame's second region."""
        is_first = next(self._frame_indices) == 0
        if expected := self._motion.extrapolate_jump():
            return self._model.compute_search_region(expected)
        if is_first:
            return self._model.compute_search_region(self._motion.anchor, REDETECTION.wide_zoom)
        return self._select_global_region(frame)

    def _select_global_region(self, frame: Frame) -> CropRegion:
        """Alternates between positions with the target's colors and sliding windows, which miss no position."""
        anchor = self._motion.anchor
        side = self._model.compute_search_side(anchor)
        if not self._global_search:
            windows = generate_sliding_windows(*compute_center(anchor), side * REDETECTION.window_zoom, frame.size)
            self._global_search = ColorProposals(self._target_pixels, anchor[2:]), windows
        proposals, windows = self._global_search
        if next(self._global_indices) % 2:
            return next(windows)
        return CropRegion.around(*proposals.propose_center(frame), side)
