"""From an ONNX graph to a serialized engine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from siam_tracker_core.backends.base import BackendUnavailableError
from siam_tracker_core.backends.tensorrt.device import Gpu
from siam_tracker_core.backends.tensorrt.library import Library

WORKSPACE_FRACTION = 0.25  # of the GPU's memory, which on a Jetson is all the memory there is


def build_plan(library: Library, gpu: Gpu, graph: bytes, batch_sizes: Sequence[int], precision: str) -> bytes:
    """Profile i takes exactly batch_sizes[i], so each gets kernels tuned for it, and all share one engine."""
    trt = library.trt
    builder = trt.Builder(library.logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, library.logger)
    if not parser.parse(graph):
        reasons = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BackendUnavailableError(f"{library.title} cannot read the graph: {reasons}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, int(gpu.memory_bytes * WORKSPACE_FRACTION))
    if precision == "fp32":
        config.clear_flag(trt.BuilderFlag.TF32)  # it rounds operands as coarsely as FP16 does
    if library.is_rtx:
        _build_for_one_gpu(library, config, gpu)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    for size in batch_sizes:
        profile = builder.create_optimization_profile()
        for tensor in inputs:
            batch, *rest = tuple(tensor.shape)
            if batch == -1:
                shape = (size, *rest)
                profile.set_shape(tensor.name, shape, shape, shape)
        library.require(config.add_optimization_profile(profile) >= 0, f"add a profile for batches of {size}")
    return bytes(library.require(builder.build_serialized_network(network, config), "build the engine"))


def _build_for_one_gpu(library: Library, config: Any, gpu: Gpu) -> None:
    """By default, TensorRT-RTX builds for a list of compute capabilities that may lack that of `gpu`."""
    targets = library.trt.ComputeCapability
    target = getattr(targets, "SM{}{}".format(*gpu.capability), targets.CURRENT)
    config.num_compute_capabilities = 1
    library.require(config.set_compute_capability(target, 0), f"build for {gpu.name}")
