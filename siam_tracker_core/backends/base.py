"""The interface of a backend: it maps arrays to arrays, and knows nothing of boxes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from siam_tracker_core.backends.graphs import SIGNATURES, Batch
from siam_tracker_core.bundle import APPEARANCE_GRAPH, SEARCH_GRAPH, SEGMENT_GRAPH, TEMPLATE_GRAPH
from siam_tracker_core.common.arrays import Float32Array, Image

Crops = Image | Sequence[Image]
Item = TypeVar("Item")
Output = TypeVar("Output")


class BackendUnavailableError(RuntimeError):
    """This machine cannot run the backend. The message says why, in one line."""


class Backend(ABC):
    """Takes batches of any size, and returns arrays that the caller may keep.

    `graphs.SIGNATURES` gives the shapes. A template or a view is never changed in place, so a device may keep its
    copy for as long as the same object is passed.
    """

    name: str
    description: str  # the runtime, its version and the device
    is_thread_safe = False  # whether calls from several threads may overlap

    def map_partitions(
        self, function: Callable[[Sequence[Item]], Iterable[Output]], items: Sequence[Item]
    ) -> list[Output]:
        """Joins the outputs of `function` for consecutive partitions of `items`, one for each thread."""
        return list(function(items))

    def embed(self, crops: Crops, sizes: Float32Array) -> Float32Array:
        """Returns templates."""
        return self.run_graph(TEMPLATE_GRAPH, [crops, sizes])[0]

    def search(self, crops: Crops, templates: Sequence[Float32Array]) -> tuple[Float32Array, Float32Array]:
        """Returns scores and boxes."""
        scores, boxes = self.run_graph(SEARCH_GRAPH, [crops, templates])
        return scores, boxes

    def segment(
        self, crops: Crops, prompts: Float32Array, memories: Sequence[tuple[Float32Array, ...]]
    ) -> list[Float32Array]:
        """Returns scores, boxes, masks and views."""
        return self.run_graph(SEGMENT_GRAPH, [crops, prompts, memories])

    def describe(self, crops: Crops) -> Float32Array:
        """Returns appearance embeddings."""
        return self.run_graph(APPEARANCE_GRAPH, [crops])[0]

    def run_graph(self, graph: str, inputs: Sequence[Any]) -> list[Float32Array]:
        row_counts = list(map(len, inputs))
        if min(row_counts) != max(row_counts):
            counts = ", ".join(map("{} {}".format, row_counts, SIGNATURES[graph].inputs))
            raise ValueError(f"the inputs of {graph} must have equal row counts, got {counts}")
        parts = self._run_in_parts(graph, inputs)
        return parts[0] if len(parts) == 1 else [np.concatenate(output) for output in zip(*parts, strict=True)]

    @abstractmethod
    def _run_in_parts(self, graph: str, inputs: Sequence[Batch]) -> list[list[Float32Array]]:
        """The graph's outputs for each consecutive part of the batch."""
