"""What the GPU backends share: CUDA graphs for fixed batch sizes, over a pool of templates on the device."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.backends.base import Backend, BackendUnavailableError
from siam_tracker_core.backends.graphs import SIGNATURES, TEMPLATES, Batch, create_stress_inputs
from siam_tracker_core.backends.template_slots import TemplateSlots
from siam_tracker_core.bundle import SEGMENT_GRAPH, Bundle
from siam_tracker_core.common.arrays import Float32Array

# A CUDA graph freezes its shapes, so a batch is padded to the next of these sizes, and a larger one is split.
BATCH_SIZES = (1, 2, 4, 8)
# One row of the segment graph fills a small GPU, and each size adds to the build time and the memory.
SEGMENT_BATCH_SIZES = (1, 2)
TEMPLATE_SLOT_COUNT = 64
POOL, SLOTS = "pool", "slots"  # on a device, these inputs replace the templates
PRECISION_VARIABLE = "SIAM_TRACKER_PRECISION"
PRECISIONS = ("fp16", "fp32")


def get_batch_sizes(graph: str) -> tuple[int, ...]:
    return SEGMENT_BATCH_SIZES if graph == SEGMENT_GRAPH else BATCH_SIZES


def get_precision() -> str:
    precision = os.environ.get(PRECISION_VARIABLE) or PRECISIONS[0]
    if precision.lower() not in PRECISIONS:
        raise ValueError(f"{PRECISION_VARIABLE} must be {' or '.join(PRECISIONS)}, got {precision!r}")
    return precision.lower()


class CapturedGraph(NamedTuple):
    """One graph at one batch size. `launch` computes the pinned outputs from the pinned inputs, and synchronizes."""

    inputs: Sequence[NDArray[Any]]  # slot indices in place of templates
    outputs: Sequence[NDArray[Any]]
    launch: Callable[[], None]

    def run(self, inputs: Sequence[Batch]) -> list[Float32Array]:
        """Rows past the given ones keep older content, whose results are dropped."""
        for pinned, rows in zip(self.inputs, inputs, strict=True):
            for index, row in enumerate(rows):
                pinned[index] = row
        self.launch()
        return [pinned[: len(inputs[0])].copy() for pinned in self.outputs]


class GpuBackend(Backend):
    def __init__(
        self,
        bundles: Mapping[str, Bundle],
        captured_graphs: Mapping[str, Mapping[int, CapturedGraph]],
        upload: Callable[[int, Float32Array], None],
    ) -> None:
        """Both mappings are by graph, the second then by batch size. `upload` stores a template in a slot."""
        self._captured_graphs = captured_graphs
        self._slots = TemplateSlots(TEMPLATE_SLOT_COUNT, upload)
        self._warm_up(bundles)

    def _run_in_parts(self, graph: str, inputs: Sequence[Batch]) -> list[list[Float32Array]]:
        by_size, parts = self._captured_graphs[graph], []
        max_size = max(by_size)
        for start in range(0, len(inputs[0]), max_size):
            part = [rows[start : start + max_size] for rows in inputs]
            if SIGNATURES[graph].inputs[-1] == TEMPLATES:
                part[-1] = list(map(self._find_slots, part[-1]))
            parts.append(by_size[min(size for size in by_size if size >= len(part[0]))].run(part))
        return parts

    def _find_slots(self, template: Float32Array | tuple[Float32Array, ...]) -> int | list[int]:
        find_slot = self._slots.find_slot
        return list(map(find_slot, template)) if isinstance(template, tuple) else find_slot(template)

    def _warm_up(self, bundles: Mapping[str, Bundle]) -> None:
        """Runs every batch size, so that neither a second target nor the first loss meets a stall or a fault."""
        for graph, bundle in bundles.items():
            for size in self._captured_graphs[graph]:
                # The largest size is run on all of the stress inputs.
                row_count = max(size, 3) if size == max(self._captured_graphs[graph]) else size
                outputs = self.run_graph(graph, create_stress_inputs(bundle, graph, self.run_graph, row_count))
                if not all(np.isfinite(output).all() for output in outputs):
                    raise BackendUnavailableError(
                        f"its warm-up gave values that are not finite; if FP16 overflows, set {PRECISION_VARIABLE}=fp32"
                    )
