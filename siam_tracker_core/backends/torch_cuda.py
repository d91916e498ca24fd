"""torch on an NVIDIA GPU, in FP16 with CUDA graphs, for workstations without TensorRT."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from siam_tracker_core.backends.availability import NotInstalledError
from siam_tracker_core.backends.base import BackendUnavailableError
from siam_tracker_core.backends.gpu import (
    TEMPLATE_SLOT_COUNT,
    CapturedGraph,
    GpuBackend,
    get_batch_sizes,
    get_precision,
)
from siam_tracker_core.backends.graphs import SIGNATURES, TEMPLATES, Batch, create_stress_inputs, find_graphs
from siam_tracker_core.bundle import Bundle
from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.nn.graphs import load_graph_modules

RUNS_BEFORE_CAPTURE = 3  # cuDNN and cuBLAS choose kernels and allocate on their first calls


class TorchCudaBackend(GpuBackend):
    name = "cuda"

    def __init__(self, bundle: Bundle) -> None:
        precision, device, bundles = get_precision(), _get_current_gpu(), find_graphs(bundle)
        self.description = f"torch {torch.__version__}, {precision.upper()}, {torch.cuda.get_device_name(device)}"
        is_half = precision == "fp16"
        modules = nn.ModuleList(load_graph_modules(bundles).values()).to(device)
        for layer in modules.modules():
            if is_half and isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                # Autocast would otherwise convert each weight again in each replay.
                layer.to(torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
        stream = torch.cuda.Stream(device)
        # The weights were copied on this thread's stream, which ours does not wait for by itself.
        stream.wait_stream(torch.cuda.current_stream(device))
        captured_graphs: dict[str, dict[int, CapturedGraph]] = {}

        def run_single_row(graph: str, inputs: Sequence[Batch]) -> list[Float32Array]:
            return captured_graphs[graph][1].run(inputs)

        with torch.cuda.stream(stream):
            for (graph, source), module in zip(bundles.items(), modules, strict=True):
                function: Callable[..., Tensor | Sequence[Tensor]] = module
                samples = [
                    torch.tensor(np.array(rows)) for rows in create_stress_inputs(source, graph, run_single_row, 1)
                ]
                if SIGNATURES[graph].inputs[-1] == TEMPLATES:
                    slot_dimensions = 2 if bundle.memory_shape else 1
                    pinned_pool = torch.zeros(TEMPLATE_SLOT_COUNT, *samples[-1].shape[slot_dimensions:]).pin_memory()
                    pool = pinned_pool.to(device, copy=True)
                    samples[-1] = torch.zeros(samples[-1].shape[:slot_dimensions], dtype=torch.int32)
                    function = partial(_run_on_slots, module, pool)
                captured_graphs[graph] = {
                    size: _Capture(
                        function, [each.repeat_interleave(size, 0) for each in samples], stream, is_half
                    ).bind()
                    for size in get_batch_sizes(graph)
                }
        pinned_templates = pinned_pool.numpy()

        def upload(slot: int, template: Float32Array) -> None:
            pinned_templates[slot] = template
            with torch.cuda.stream(stream):
                pool[slot].copy_(pinned_pool[slot], non_blocking=True)

        super().__init__(bundles, captured_graphs, upload)


def _get_current_gpu() -> torch.device:
    if torch.version.cuda is None:
        raise NotInstalledError(f"torch {torch.__version__} was built without CUDA")
    if not torch.cuda.is_available():
        raise BackendUnavailableError(f"torch finds no GPU; it needs a driver for CUDA {torch.version.cuda}")
    return torch.device("cuda", torch.cuda.current_device())


def _run_on_slots(module: nn.Module, pool: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    *others, slots = inputs
    outputs: Sequence[Tensor] = module(*others, pool.index_select(0, slots.flatten()).unflatten(0, slots.shape))
    return outputs


class _Capture:
    """A function as a CUDA graph. A graph holds only addresses, so this keeps alive all that the function reads."""

    def __init__(
        self,
        function: Callable[..., Tensor | Sequence[Tensor]],
        samples: Sequence[Tensor],
        stream: torch.cuda.Stream,
        is_half: bool,
    ) -> None:
        """`stream` must be current."""
        self._function, self._stream, self._is_half = function, stream, is_half
        self._inputs = [(sample.pin_memory(), sample.to(stream.device, copy=True)) for sample in samples]
        for _ in range(RUNS_BEFORE_CAPTURE):
            self._compute_outputs()
        self._graph = torch.cuda.CUDAGraph()
        # Thread-local, so that other threads of the user's program may go on using the GPU meanwhile.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            outputs = self._compute_outputs()
        self._outputs = [(torch.zeros(output.shape).pin_memory(), output) for output in outputs]

    def bind(self) -> CapturedGraph:
        inputs, outputs = ([pinned.numpy() for pinned, _ in pairs] for pairs in (self._inputs, self._outputs))
        return CapturedGraph(inputs, outputs, self._launch)

    def _compute_outputs(self) -> list[Tensor]:
        # Autocast keeps norms, sums and exp in FP32. Its cache of casts must not outlive a capture.
        with torch.autocast(self._stream.device.type, torch.float16, enabled=self._is_half, cache_enabled=False):
            outputs = self._function(*(on_device for _, on_device in self._inputs))
        return [output.float().contiguous() for output in ([outputs] if isinstance(outputs, Tensor) else outputs)]

    def _launch(self) -> None:
        # The copies stay outside the graph: not every release of torch can track pinned memory through a capture.
        with torch.cuda.stream(self._stream):
            for pinned, on_device in self._inputs:
                on_device.copy_(pinned, non_blocking=True)
            self._graph.replay()
            for pinned, on_device in self._outputs:
                pinned.copy_(on_device, non_blocking=True)
        self._stream.synchronize()
