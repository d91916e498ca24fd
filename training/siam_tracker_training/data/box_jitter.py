"""The error of a tracker's own box, which displaces its search crop and its template updates in the same way."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.geometry import compute_context_size


class BoxJitter(NamedTuple):
    """How the tracker's box differs from the target's, in sides of the target's."""

    shift: Float64Array
    scale: Float64Array

    @classmethod
    def sample(cls, deviation: float, rng: np.random.Generator) -> BoxJitter:
        """A tracker estimates the center better than the sides."""
        return cls(rng.normal(0, deviation / 2, 2), np.exp(rng.normal(0, deviation, 2)))

    @classmethod
    def from_overlap(cls, offset: Float64Array, is_union: bool = True) -> BoxJitter:
        """The box around the union, or the intersection, of the target and a copy of it at `offset`."""
        return cls(offset / 2, 1 + np.abs(offset) * (1 if is_union else -1))

    def compose(self, other: BoxJitter) -> BoxJitter:
        return BoxJitter(self.shift + other.shift * self.scale, self.scale * other.scale)

    def locate_target(self, size: Float64Array, center: Float64Array, context_px: float) -> tuple[Float64Array, float]:
        """The center and context size of a target with the aspect of `size`, given those of the tracker's box."""
        scale = context_px / max(compute_context_size(*(size * self.scale)), 1)
        return center - self.shift * size * scale, compute_context_size(*size) * scale


def sample_offset(min_length: float, max_length: float, rng: np.random.Generator) -> Float64Array:
    """A 2D vector in a random direction."""
    angle = rng.uniform(0, 2 * math.pi)
    offset: Float64Array = np.array([math.cos(angle), math.sin(angle)]) * rng.uniform(min_length, max_length)
    return offset
