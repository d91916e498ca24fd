"""A bundle's graphs as TensorRT gets them. They are derived on the device, so that a bundle holds each only once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from siam_tracker_core.backends.gpu import POOL, SLOTS, TEMPLATE_SLOT_COUNT
from siam_tracker_core.backends.graphs import SIGNATURES, TEMPLATES, Batch, create_stress_inputs
from siam_tracker_core.backends.tensorrt.half_precision import convert_to_half, replace_nodes
from siam_tracker_core.backends.tensorrt.interpreter import Feeds, compute_tensors
from siam_tracker_core.bundle import Bundle
from siam_tracker_core.common.arrays import Float32Array


def create_engine_graph(bundle: Bundle, graph: str, precision: str) -> onnx.ModelProto:
    """In place of an input `templates`, the result has their `pool`, and their `slots` in it."""
    model = create_typed_graph(bundle, graph, precision)
    if TEMPLATES in SIGNATURES[graph].inputs:
        _gather_templates(model.graph, slot_dimension_count=2 if bundle.memory_shape else 1)
    return model


def create_typed_graph(bundle: Bundle, graph: str, precision: str) -> onnx.ModelProto:
    """The graph in this precision, with the bundle's own inputs and outputs."""
    model = onnx.load_from_string(bundle.read(graph))
    _fold_casts_of_constants(model.graph)
    _read_crops_through_cast(model.graph)
    if precision == "fp32":
        return model
    inputs = create_stress_inputs(bundle, graph, partial(_run_graph, bundle))
    return convert_to_half(model, list(_split_rows(graph, inputs)))


def _run_graph(bundle: Bundle, graph: str, inputs: Sequence[Batch]) -> list[Float32Array]:
    model, names = create_typed_graph(bundle, graph, "fp32"), SIGNATURES[graph].outputs
    rows = [
        {name: values for name, values in compute_tensors(model, feeds) if name in names}
        for feeds in _split_rows(graph, inputs)
    ]
    return [np.concatenate([row[name] for row in rows]) for name in names]


def _split_rows(graph: str, inputs: Sequence[Batch]) -> Iterator[Feeds]:
    for row in zip(*inputs, strict=True):
        yield {name: np.array([values]) for name, values in zip(SIGNATURES[graph].inputs, row, strict=True)}


def _fold_casts_of_constants(graph: onnx.GraphProto) -> None:
    """Compact bundles store filters behind a Cast, and TensorRT's parser would take those for run-time inputs."""
    constants = {each.name: each for each in graph.initializer}
    kept = []
    for node in graph.node:
        if node.op_type == "Cast" and node.input[0] in constants:
            dtype = helper.tensor_dtype_to_np_dtype(helper.get_node_attr_value(node, "to"))
            values = numpy_helper.to_array(constants[node.input[0]]).astype(dtype)
            graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
        else:
            kept.append(node)
    replace_nodes(graph, kept)


def _read_crops_through_cast(graph: onnx.GraphProto) -> None:
    """TensorRT allows only a Cast to read uint8, and torch's exporter reads the batch size with a Shape."""
    cast = next(node for node in graph.node if node.op_type == "Cast" and node.input[0] == "crops")
    others = [node for node in graph.node if node.output != cast.output]
    for node in others:
        if node.op_type == "Shape" and node.input[0] == "crops":
            node.input[0] = cast.output[0]
    replace_nodes(graph, [cast, *others])


def _gather_templates(graph: onnx.GraphProto, slot_dimension_count: int) -> None:
    """With the lookup inside the engine, targets can share a template or change rows without any copy."""
    (templates,) = (each for each in graph.input if each.name == TEMPLATES)
    shape = [dimension.dim_param or dimension.dim_value for dimension in templates.type.tensor_type.shape.dim]
    pool_shape = [TEMPLATE_SLOT_COUNT, *shape[slot_dimension_count:]]
    graph.input.append(helper.make_tensor_value_info(SLOTS, TensorProto.INT32, shape[:slot_dimension_count]))
    graph.input.append(helper.make_tensor_value_info(POOL, TensorProto.FLOAT, pool_shape))
    graph.input.remove(templates)
    graph.node.insert(0, helper.make_node("Gather", [POOL, SLOTS], [TEMPLATES], axis=0))
