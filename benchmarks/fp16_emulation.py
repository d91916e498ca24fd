"""Runs a mixed-precision ONNX graph on the CPU with real FP16 rounding.

Left to itself, ONNX Runtime's CPU provider computes a run of FP16 nodes in FP32, with no rounding between them.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from siam_tracker_core import Model
from siam_tracker_core.backends import Backend
from siam_tracker_core.backends.graphs import SIGNATURES, Batch, find_graphs
from siam_tracker_core.backends.tensorrt.graphs import create_typed_graph
from siam_tracker_core.bundle import Bundle
from siam_tracker_core.common.arrays import Float32Array


def create_rounding_session(mixed: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Each node computes in FP32, and each FP16 result is then rounded to FP16, overflow included."""
    model = onnx.shape_inference.infer_shapes(mixed, strict_mode=True)
    graph = model.graph
    half = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT16}
    for constant in graph.initializer:
        if constant.data_type == TensorProto.FLOAT16:
            constant.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(constant).astype(np.float32), constant.name)
            )
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if node.op_type == "Cast" and node.output[0] in half:
            node.CopyFrom(helper.make_node("Cast", node.input, node.output, to=TensorProto.FLOAT))
        for index, name in enumerate(node.output):
            if name in half:
                node.output[index] = f"{name}.exact"
                nodes.append(helper.make_node("Cast", [f"{name}.exact"], [f"{name}.rounded"], to=TensorProto.FLOAT16))
                nodes.append(helper.make_node("Cast", [f"{name}.rounded"], [name], to=TensorProto.FLOAT))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if len(nodes) > len(graph.node):  # the optimizer may drop our pairs of casts
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


class EmulatedBackend(Backend):
    """The graphs that TensorRT gets, in whole batches."""

    name = "emulated"

    def __init__(self, bundle: Bundle, precision: str) -> None:
        self.description = f"{precision.upper()} graphs on ONNX Runtime {onnxruntime.__version__}"
        self._sessions = {
            graph: create_rounding_session(create_typed_graph(source, graph, precision))
            for graph, source in find_graphs(bundle).items()
        }

    def _run_in_parts(self, graph: str, inputs: Sequence[Batch]) -> list[list[Float32Array]]:
        return [
            self._sessions[graph].run(None, dict(zip(SIGNATURES[graph].inputs, map(np.array, inputs), strict=True)))
        ]


def load_emulated_model(name: str | Path, precision: str) -> Model:
    model = Model(name, "cpu")
    model.backend = EmulatedBackend(model.bundle, precision)
    return model
