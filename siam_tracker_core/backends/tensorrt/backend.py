"""The backend: binds the engines to pinned buffers and captures each batch size as a CUDA graph."""

from __future__ import annotations

import logging
from collections.abc import Callable

from siam_tracker_core.backends.base import BackendUnavailableError
from siam_tracker_core.backends.gpu import POOL, SLOTS, CapturedGraph, GpuBackend, get_precision
from siam_tracker_core.backends.graphs import SIGNATURES, TEMPLATES, Signature, find_graphs
from siam_tracker_core.backends.tensorrt.device import Buffer, Device
from siam_tracker_core.backends.tensorrt.engine import Engine
from siam_tracker_core.backends.tensorrt.library import load_library
from siam_tracker_core.bundle import Bundle
from siam_tracker_core.common.arrays import Float32Array

logger = logging.getLogger(__name__)


class TensorRtBackend(GpuBackend):
    name = "tensorrt"

    def __init__(self, bundle: Bundle, product: str | None = None) -> None:
        """Builds the engines that the cache lacks. `product` selects TensorRT or TensorRT-RTX; see `load_library`."""
        precision, library, device, bundles = get_precision(), load_library(product), Device(), find_graphs(bundle)
        with device.make_current():
            engines = {graph: Engine(library, device, source, graph, precision) for graph, source in bundles.items()}
            (pool,) = (
                device.create_buffer(engine.get_input_shape(POOL), engine.get_dtype(POOL))
                for graph, engine in engines.items()
                if TEMPLATES in SIGNATURES[graph].inputs
            )
            captured_graphs = {
                graph: {size: _Context(engine, size, SIGNATURES[graph], pool).bind() for size in engine.batch_sizes}
                for graph, engine in engines.items()
            }

        def upload(slot: int, template: Float32Array) -> None:
            row = pool.get_row(slot)
            row.host[...] = template
            with device.make_current():
                device.upload(row)

        super().__init__(bundles, captured_graphs, upload)
        for engine in engines.values():
            engine.save_kernels()
        self.engine_files = [engine.path for engine in engines.values()]
        precisions = " and ".join(sorted({engine.precision.upper() for engine in engines.values()}))
        self.description = f"{library.title}, {precisions}, {device.gpu.name}"


class _Context:
    """An execution context with its buffers. `pool` stays on the device; the other tensors are copied in each run."""

    def __init__(self, engine: Engine, batch_size: int, signature: Signature, pool: Buffer) -> None:
        # In this order, because attributes are released in it, and a context must be released before its engine.
        self._context = context = engine.create_context(batch_size)
        self._engine = engine
        device, require = engine.device, engine.library.require
        self._inputs = {
            name: device.create_buffer(engine.get_input_shape(name, batch_size), engine.get_dtype(name))
            for name in (SLOTS if name == TEMPLATES else name for name in signature.inputs)
        }
        for name, buffer in self._inputs.items():
            require(context.set_input_shape(name, buffer.host.shape), f"set the shape of {name}")
        self._outputs = {
            name: device.create_buffer(tuple(context.get_tensor_shape(name)), engine.get_dtype(name))
            for name in signature.outputs
        }
        for name, buffer in (self._inputs | self._outputs | ({POOL: pool} if SLOTS in self._inputs else {})).items():
            require(context.set_tensor_address(name, buffer.device_address), f"set the address of {name}")
        self._launch_graph: Callable[[], None] | None = None
        self._launch()  # the first run finishes TensorRT's set-up, which a capture must not record
        if not engine.library.is_rtx:
            try:
                self._launch_graph = device.capture(self._enqueue)
            except BackendUnavailableError as error:
                logger.warning("batches of %d will run without a CUDA graph, more slowly: %s", batch_size, str(error))

    def bind(self) -> CapturedGraph:
        inputs, outputs = ([each.host for each in buffers.values()] for buffers in (self._inputs, self._outputs))
        return CapturedGraph(inputs, outputs, self._launch)

    def _launch(self) -> None:
        with self._engine.device.make_current():
            (self._launch_graph or self._enqueue)()
            self._engine.device.synchronize()

    def _enqueue(self) -> None:
        device = self._engine.device
        for buffer in self._inputs.values():
            device.upload(buffer)
        self._engine.library.require(self._context.execute_async_v3(device.stream_handle), "run the engine")
        for buffer in self._outputs.values():
            device.download(buffer)
