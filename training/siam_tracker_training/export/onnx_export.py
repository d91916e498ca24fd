"""From a torch module to a serialized ONNX graph that every backend accepts."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import onnx_ir as ir
import onnxruntime
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

OPSET = 18  # TensorRT 10.3 reads up to 20
IR_VERSION = 8  # the oldest that has this opset, for older runtimes
TOLERANCE = 0.02  # of an output's range; FP16 filters stay far below it, a wrong graph far above


def export_graph(
    module: nn.Module, inputs: Mapping[str, Tensor], output_names: Sequence[str], compact: bool = False
) -> bytes:
    """A graph with a dynamic batch axis. Raises ValueError unless it gives the module's outputs for `inputs`."""
    batch = torch.export.Dim("batch", min=1)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about torch's own internals
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(output_names),
            dynamic_shapes=[{0: batch}] * len(inputs),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    _restrict_uint8_inputs_to_cast(program.model.graph)
    graph = serialize_model(program.model, compact)
    _verify_outputs(graph, module, inputs)
    return graph


def serialize_model(model: ir.Model, compact: bool = False) -> bytes:
    """Edits `model` in place. `compact` stores convolution filters in FP16, at half the size."""
    # The exporter's metadata holds stack traces, with the paths of the machine that trained the model.
    ClearMetadataAndDocStringPass()(model)
    graph = model.graph
    model.metadata_props.clear()
    for value in (*graph.inputs, *graph.initializers.values(), *(each for node in graph for each in node.outputs)):
        value.metadata_props.clear()
    model.ir_version = IR_VERSION
    if compact:
        _store_filters_as_fp16(graph)
    serialized: bytes = ir.to_proto(model).SerializeToString()
    return serialized


def create_session(graph: bytes, options: onnxruntime.SessionOptions | None = None) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _restrict_uint8_inputs_to_cast(graph: ir.Graph) -> None:
    """TensorRT allows only a Cast to read a uint8 input, so each Shape reads the Cast's output instead."""
    for value in graph.inputs:
        casts = [node for node in value.consumers() if node.op_type == "Cast"]
        if value.dtype == ir.DataType.UINT8 and casts:
            for node in value.consumers():
                if node.op_type == "Shape":
                    node.replace_input_with(0, casts[0].outputs[0])
    graph.sort()


def _store_filters_as_fp16(graph: ir.Graph) -> None:
    """Runtimes fold the casts when they load the graph, so it still computes in FP32."""
    for name, filters in list(graph.initializers.items()):
        if filters.const_value is not None and any(
            use.node.op_type == "Conv" and use.idx == 1 for use in filters.uses()
        ):
            half = ir.val(f"{name}.half", const_value=ir.tensor(filters.const_value.numpy().astype(np.float16)))
            cast = ir.node("Cast", [half], {"to": ir.DataType.FLOAT})
            filters.replace_all_uses_with(cast.outputs[0])
            del graph.initializers[name]
            cast.outputs[0].name = name
            graph.register_initializer(half)
            graph.insert_before(graph[0], cast)


def _verify_outputs(graph: bytes, module: nn.Module, inputs: Mapping[str, Tensor]) -> None:
    expected_outputs = module(**inputs)
    if not isinstance(expected_outputs, tuple):
        expected_outputs = (expected_outputs,)
    outputs = create_session(graph).run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    for output, expected in zip(outputs, expected_outputs, strict=True):
        error = np.abs(output - expected.numpy()).max()
        if not error <= TOLERANCE * expected.abs().max().item() + 1e-6:
            raise ValueError(f"the exported graph differs from the network by {error:.3g}; are its weights finite?")
