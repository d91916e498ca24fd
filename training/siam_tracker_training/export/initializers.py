"""Reads and replaces the constant inputs of an ONNX node."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike

from siam_tracker_core.common.arrays import Float32Array

FILTERS, BIAS = 1, 2  # input indices of a Conv


def get_input(node: ir.Node, index: int) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value


def get_layer_name(convolution: ir.Node) -> str:
    """The exporter names each filter after its parameter, such as `network.fine.0.weight`."""
    return str(get_input(convolution, FILTERS).name)


def read_initializer(node: ir.Node, index: int) -> Float32Array:
    tensor = get_input(node, index).const_value
    assert tensor is not None
    return tensor.numpy()


def write_initializer(node: ir.Node, index: int, array: ArrayLike) -> None:
    value, tensor = get_input(node, index), ir.tensor(np.ascontiguousarray(array, np.float32))
    value.const_value, value.shape = tensor, ir.Shape(tensor.shape.numpy())
