"""One of a bundle's graphs as an engine on the device, from the cache or newly built."""

from __future__ import annotations

import logging
import platform
from pathlib import Path
from typing import Any

from siam_tracker_core.backends.base import BackendUnavailableError
from siam_tracker_core.backends.gpu import TEMPLATE_SLOT_COUNT, get_batch_sizes
from siam_tracker_core.backends.tensorrt.builder import build_plan
from siam_tracker_core.backends.tensorrt.cache import CacheEntry, CacheMissError, compute_digest
from siam_tracker_core.backends.tensorrt.device import Device
from siam_tracker_core.backends.tensorrt.library import Library
from siam_tracker_core.bundle import SEARCH_GRAPH, TEMPLATE_GRAPH, Bundle

BUILD_VERSION = 2  # raise it with any change to what this package makes of a bundle's graphs

logger = logging.getLogger(__name__)


class Engine:
    def __init__(self, library: Library, device: Device, bundle: Bundle, graph: str, precision: str) -> None:
        """Where an FP16 build fails, the engine is in FP32, and `self.precision` says so."""
        self.library, self.device, self.batch_sizes = library, device, get_batch_sizes(graph)
        # The search graph's FP16 form depends on the templates that it was sampled with.
        sources = (TEMPLATE_GRAPH, graph) if graph == SEARCH_GRAPH else (graph,)
        digest = compute_digest(repr([bundle.files.get(name) for name in sources]).encode())
        cache_key = f"{Path(graph).stem}-{digest[:24]}"
        build_metadata = {
            "GPU": "{} (compute capability {}.{})".format(device.gpu.name, *device.gpu.capability),
            "runtime": library.title,
            "platform": f"{platform.system()} {platform.machine()}",
            "precision": precision,
            "build version": f"{BUILD_VERSION} (batches {list(self.batch_sizes)}, {TEMPLATE_SLOT_COUNT} templates)",
        }
        entry = CacheEntry(cache_key, build_metadata, ".engine")
        self.path, self.precision = entry.path, precision
        self._runtime = library.trt.Runtime(library.logger)
        engine = entry.fetch(lambda: self._build(bundle, graph, precision), self._deserialize)
        self._engine = library.require(engine, f"load {entry.path}")
        if self.precision != precision:
            logger.warning("%s runs in FP32 because its FP16 build failed; delete %s to try again", graph, self.path)
        # The contexts never run at the same time, so one block holds the activations of whichever does.
        self._scratch_bytes = self._engine.device_memory_size_v2
        self._scratch = device.allocate(self._scratch_bytes) if self._scratch_bytes else 0
        self._context_options = library.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        self._unsaved_kernels: CacheEntry | None = None
        if library.is_rtx:
            self._configure_rtx(CacheEntry(cache_key, build_metadata, ".kernels"))

    def get_input_shape(self, name: str, batch_size: int = 1) -> tuple[int, ...]:
        return tuple(batch_size if length == -1 else length for length in tuple(self._engine.get_tensor_shape(name)))

    def get_dtype(self, name: str) -> Any:
        return self.library.trt.nptype(self._engine.get_tensor_dtype(name))

    def create_context(self, batch_size: int) -> Any:
        """Each batch size needs its own: a change of shape would invalidate the CUDA graph captured from a context."""
        require = self.library.require
        context = require(self._engine.create_execution_context(self._context_options), "create an execution context")
        profile = self.batch_sizes.index(batch_size)
        require(context.set_optimization_profile_async(profile, self.device.stream_handle), "select a profile")
        self.device.synchronize()
        context.set_device_memory(self._scratch, self._scratch_bytes)
        return context

    def save_kernels(self) -> None:
        """Call when every context has run."""
        if self._unsaved_kernels:
            self._unsaved_kernels.store(bytes(self.library.require(self._kernels.serialize(), "save its kernels")))

    def _build(self, bundle: Bundle, graph: str, precision: str) -> bytes:
        """The precision that was built, a newline, and the plan."""
        from siam_tracker_core.backends.tensorrt.graphs import create_engine_graph  # onnx is slow to import

        content = create_engine_graph(bundle, graph, precision).SerializeToString()
        try:
            plan = build_plan(self.library, self.device.gpu, content, self.batch_sizes, precision)
        except BackendUnavailableError as error:
            if precision == "fp32":
                raise
            # TensorRT 11.2 can fail on FP16 grouped convolutions: https://github.com/NVIDIA/TensorRT/issues/4838
            logger.warning("the FP16 build of %s failed, so it is retried in FP32: %s", graph, str(error))
            return self._build(bundle, graph, "fp32")
        return precision.encode() + b"\n" + plan

    def _deserialize(self, content: bytes) -> Any:
        precision, _, plan = content.partition(b"\n")
        self.precision = precision.decode()
        return self._runtime.deserialize_cuda_engine(plan)

    def _configure_rtx(self, entry: CacheEntry) -> None:
        """TensorRT-RTX compiles its kernels when they first run, and captures CUDA graphs by itself."""
        trt, require = self.library.trt, self.library.require
        options = require(self._engine.create_runtime_config(), "create a runtime configuration")
        options.set_execution_context_allocation_strategy(self._context_options)
        options.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        # Lazily, it would track on slow kernels at first and compile beside the robot's work.
        options.dynamic_shapes_kernel_specialization_strategy = trt.DynamicShapesKernelSpecializationStrategy.EAGER
        self._kernels = require(options.create_runtime_cache(), "create a kernel cache")
        try:
            entry.load(lambda content: self._kernels.deserialize(content) or None)
        except CacheMissError as reason:
            logger.info("compiling %s: %s", entry.path, str(reason))
            self._unsaved_kernels = entry
        require(options.set_runtime_cache(self._kernels), "use its kernel cache")
        self._context_options = options
