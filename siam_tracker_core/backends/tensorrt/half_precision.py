"""An FP32 ONNX graph in mixed precision. TensorRT computes in exactly the types that a graph states.

The available converters round to FP16 even between two FP32 nodes, and do not measure how large values get.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from siam_tracker_core.backends.tensorrt.interpreter import Feeds, compute_tensors

# Where the time goes, and where tensor cores help.
MATRIX_OPERATORS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# These lose next to nothing in FP16, so they stay in it between matrix nodes. Sums, norms, Div and Exp are not here.
PASS_THROUGH_OPERATORS = {
    *("Add", "Clip", "MaxPool", "Mul", "Relu", "Softmax", "Sub"),
    *("Concat", "Expand", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}
# An eighth of FP16's range: real frames may give larger activations than the samples do.
MAX_SAFE_MAGNITUDE = float(np.finfo(np.float16).max) / 8


def convert_to_half(model: onnx.ModelProto, samples: Iterable[Feeds]) -> onnx.ModelProto:
    """Inputs and outputs keep their types. So do the decoding of boxes, and nodes near overflow on `samples`."""
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    graph = model.graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    constants = {
        each.name: numpy_helper.to_array(each) for each in graph.initializer if each.data_type == TensorProto.FLOAT
    }
    variables = {name for name, kind in types.items() if kind == TensorProto.FLOAT} - set(constants)
    peaks = _measure_peaks(model, variables, samples) | {
        name: np.abs(values).max(initial=0) for name, values in constants.items()
    }
    too_large = {name for name, peak in peaks.items() if not peak <= MAX_SAFE_MAGNITUDE}
    _retype(graph, _select_half_tensors(graph, variables, too_large), variables, constants)
    return model


def _measure_peaks(model: onnx.ModelProto, names: set[str], samples: Iterable[Feeds]) -> dict[str, float]:
    """The largest magnitude in each of these tensors."""
    peaks = dict.fromkeys(names, 0.0)
    for feeds in samples:
        for name, values in compute_tensors(model, feeds):
            if name in names:
                peaks[name] = np.max([peaks[name], values.max(initial=0), -values.min(initial=0)])
    return peaks


def _select_half_tensors(graph: onnx.GraphProto, variables: set[str], too_large: set[str]) -> set[str]:
    """The outputs of the nodes that are to compute in FP16."""
    # What follows the last matrix node decodes boxes, and FP16 has steps of an eighth of a pixel at 255.
    upstream_of_matrix_nodes: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in MATRIX_OPERATORS or upstream_of_matrix_nodes.intersection(node.output):
            upstream_of_matrix_nodes.update(node.input)
    half: set[str] = set()
    for node in graph.node:
        operands = variables.intersection(node.input)
        inherits_half = (
            node.op_type in PASS_THROUGH_OPERATORS
            and operands
            and operands <= half
            and upstream_of_matrix_nodes.intersection(node.output)
        )
        if (node.op_type in MATRIX_OPERATORS or inherits_half) and too_large.isdisjoint([*node.input, *node.output]):
            half.update(node.output)
    return half


def _retype(graph: onnx.GraphProto, half: set[str], variables: set[str], constants: Feeds) -> None:
    """A tensor's name goes on meaning its FP32 form, and `NAME.fp16` is its FP16 form. Each is made if it is needed."""
    nodes: list[onnx.NodeProto] = []
    converted: set[str] = set()

    def get_form(name: str, as_half: bool) -> str:
        if name not in variables and name not in constants:
            return name
        half_name = f"{name}.fp16"
        if as_half != (name in half) and name not in converted:
            converted.add(name)
            if name in constants:
                graph.initializer.append(numpy_helper.from_array(constants[name].astype(np.float16), half_name))
            elif as_half:
                nodes.append(helper.make_node("Cast", [name], [half_name], to=TensorProto.FLOAT16))
            else:
                nodes.append(helper.make_node("Cast", [half_name], [name], to=TensorProto.FLOAT))
        return half_name if as_half else name

    for node in graph.node:
        in_half = node.output[0] in half
        node.input[:] = [get_form(name, in_half) for name in node.input]
        if in_half:
            node.output[:] = [get_form(name, True) for name in node.output]
        nodes.append(node)
    for output in graph.output:
        get_form(output.name, False)
    replace_nodes(graph, nodes)


def replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Also drops the constants that no node reads any more, and the type annotations, which may be stale."""
    read = {name for node in nodes for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in read:
            del graph.initializer[index]
    copies = copy.deepcopy(nodes)  # some of them are the graph's own
    del graph.node[:], graph.value_info[:]
    graph.node.extend(copies)
