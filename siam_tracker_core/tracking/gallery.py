"""The appearance embeddings of a target's views, and of what was seen beside it."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.tracking.parameters import LEARNING


class Similarities(NamedTuple):
    """Cosine similarities of one embedding."""

    trusted: float  # with the target's trusted views
    recent: float  # with those and the views on probation
    distractor: float  # with the nearest distractor that differs from the target
    lookalike: float  # with the nearest distractor that does not
    augmented: float = 0.0  # with the nearest augmented view


class Gallery:
    """A box that slides onto an occluder changes by small steps, each similar to the last view.

    So a new view is on probation at first: it helps to keep following, but not to decide between two objects.
    """

    def __init__(self, first_view: Float32Array, *augmented_views: Float32Array) -> None:
        self._trusted, self._augmented = first_view[None], np.array([np.zeros_like(first_view), *augmented_views])
        self._distractors = self._lookalikes = np.zeros_like(self._trusted)
        self._on_probation: deque[tuple[float, Float32Array]] = deque(maxlen=LEARNING.gallery_size * 2)

    def compare(self, embedding: Float32Array) -> Similarities:
        trusted = (self._trusted @ embedding).tolist()
        recent = trusted + [float(view @ embedding) for _, view in self._on_probation]
        nearest = (max((rows @ embedding).tolist()) for rows in (self._distractors, self._lookalikes, self._augmented))
        return Similarities(_average_nearest(trusted), _average_nearest(recent), *nearest)

    def add_view(self, embedding: Float32Array, tracked_s: float) -> None:
        """`tracked_s` is a clock that runs only while the target is reported."""
        views = self._on_probation
        while views and (tracked_s - views[0][0] >= LEARNING.probation_s or len(views) == views.maxlen):
            self.add_trusted_view(views.popleft()[1])
        views.append((tracked_s, embedding))

    def add_trusted_view(self, embedding: Float32Array) -> None:
        self._trusted = _append_bounded(self._trusted, embedding)

    def add_distractor(self, embedding: Float32Array, is_lookalike: bool) -> None:
        if is_lookalike:
            self._lookalikes = _append_bounded(self._lookalikes, embedding)
        else:
            self._distractors = _append_bounded(self._distractors, embedding)


def _average_nearest(similarities: list[float]) -> float:
    nearest = sorted(similarities)[-LEARNING.nearest_count :]
    return sum(nearest) / len(nearest)


def _append_bounded(rows: Float32Array, row: Float32Array) -> Float32Array:
    """When full, drops the row that is most similar to a later one. The first row and the latest ones stay."""
    rows = np.concatenate([rows, row[None]])
    if len(rows) <= LEARNING.gallery_size:
        return rows
    redundancy = np.triu(rows @ rows.T, 1).max(1)
    return np.delete(rows, 1 + redundancy[1 : -LEARNING.nearest_count].argmax(), 0)
