"""Runs an ONNX graph in NumPy, on the reference operators of `onnx`.

The FP16 conversion samples tensors with it. ONNX Runtime would be faster, but it can abort the process on a Jetson.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]
Feeds = Mapping[str, Array]


def compute_tensors(model: onnx.ModelProto, feeds: Feeds) -> Iterator[tuple[str, Array]]:
    """Yields each input and each node output. A tensor is released after its last use, to fit a Jetson's memory."""
    graph, opsets = model.graph, {each.domain: each.version for each in model.opset_import}
    constants = {each.name: each for each in graph.initializer}
    last_uses = {name: index for index, node in enumerate(graph.node) for name in node.input}
    tensors = dict(feeds)
    yield from feeds.items()
    for index, node in enumerate(graph.node):
        inputs = {
            name: numpy_helper.to_array(constants[name]) if name in constants else tensors[name]
            for name in filter(None, node.input)
        }
        with np.errstate(all="ignore"):
            outputs = dict(zip(node.output, _run_node(node, inputs, opsets), strict=True))
        yield from outputs.items()
        tensors = {name: values for name, values in (tensors | outputs).items() if last_uses.get(name, -1) > index}


def _run_node(node: onnx.NodeProto, inputs: Feeds, opsets: dict[str, int]) -> Sequence[Array]:
    """The reference's Conv, MaxPool and Erf loop in Python, and would take minutes."""
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "Conv":
        return [_convolve(attributes, *(inputs[name] for name in node.input))]
    if node.op_type == "MaxPool":
        windows = _slice_windows(inputs[node.input[0]], attributes["kernel_shape"], attributes, -np.inf)
        return [np.max([window for _, window in windows], axis=0)]
    if node.op_type == "Erf":
        values = inputs[node.input[0]]
        return [np.tanh(values * (1.1284 + 0.1009 * values * values))]  # within 0.0004
    outputs: Sequence[Array] = ReferenceEvaluator(node, opsets=opsets).run(None, dict(inputs))  # type: ignore[assignment]
    return outputs


def _convolve(attributes: Mapping[str, Any], images: Array, filters: Array, bias: Array | None = None) -> Array:
    group_count = attributes.get("group", 1)
    grouped_filters = filters.reshape(group_count, -1, *filters.shape[1:])
    total: Any = 0
    for (y, x), window in _slice_windows(images, filters.shape[2:], attributes, 0):
        columns = window.reshape(len(images), group_count, filters.shape[1], -1)
        total += np.ascontiguousarray(grouped_filters[..., y, x]) @ columns
    result: Array = total.reshape(len(images), len(filters), *window.shape[2:])
    return result if bias is None else result + bias[:, None, None]


def _slice_windows(
    images: Array, kernel_shape: Sequence[int], attributes: Mapping[str, Any], padding: float
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yields each position in a 2D kernel, with the (N, C, output height, output width) values that it meets."""
    top, left, bottom, right = attributes.get("pads", (0, 0, 0, 0))
    padded = np.pad(images, ((0, 0), (0, 0), (top, bottom), (left, right)), constant_values=padding)
    steps = attributes.get("dilations", (1, 1)), attributes.get("strides", (1, 1))
    for position in itertools.product(*map(range, kernel_shape)):
        rows, columns = (
            slice(offset * dilation, length - (size - 1 - offset) * dilation, stride)
            for offset, size, length, dilation, stride in zip(
                position, kernel_shape, padded.shape[2:], *steps, strict=True
            )
        )
        yield position, padded[:, :, rows, columns]
