"""TA-Siam's template adjustment: a controller that selects frames, and a linear blend of their features."""

from __future__ import annotations

import numpy as np

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import Box, clip_box, compute_center, create_centered_box
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import Steps, TemplateRequest
from siam_tracker_core.tracking.localization import Candidate
from siam_tracker_core.tracking.size_bias import measure_size_bias


class BlendedTemplate:
    def __init__(self, first: Float32Array, size_bias: tuple[float, float] = (1.0, 1.0)) -> None:
        self._first = self.current = self._fused = first
        self._size_bias = size_bias
        self._frames_since_adjustment = 0

    @classmethod
    def create(cls, model: Model, frame: Frame, box: Box, settings: TrackingSettings) -> Steps[BlendedTemplate]:
        (first,) = yield [TemplateRequest(frame, box, settings.crop_options)]
        template = cls(first)
        if settings.size_correction:
            template._size_bias = yield from measure_size_bias(model, frame, box, first, settings)
        return template

    def correct_box(self, candidate: Candidate, settings: TrackingSettings) -> Box:
        box, (width_ratio, height_ratio), power = candidate.box, self._size_bias, settings.size_correction
        return create_centered_box(*compute_center(box), box[2] / width_ratio**power, box[3] / height_ratio**power)

    def create_output(self, candidate: Candidate, box: Box) -> tuple[Box, None]:
        return box, None

    def update(
        self, frame: Frame, candidate: Candidate, box: Box, settings: TrackingSettings, is_stale: bool = False
    ) -> Steps[None]:
        self._frames_since_adjustment += 1
        is_due = self._frames_since_adjustment >= settings.adjust_every
        if not (settings.adjust_rate and (is_stale or (is_due and candidate.score > settings.adjust_above))):
            return
        (view,) = yield [TemplateRequest(frame, clip_box(box, *frame.size), settings.crop_options)]
        if not np.isfinite(view).all():
            return
        self._fused = _blend(self._fused, view, settings.adjust_rate)
        self.current = _blend(self._fused, self._first, settings.first_share)
        self._frames_since_adjustment = 0


def _blend(base: Float32Array, other: Float32Array, weight: float) -> Float32Array:
    return base + (other - base) * np.float32(weight)
