"""Removes ONNX Runtime's slow conversions of the large maps around an int8 graph's first layer."""

from __future__ import annotations

from typing import Any

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnxscript.rewriter import pattern


def read_pixels_as_int8(model: ir.Model) -> None:
    """A quantizer with a scale of 1 only undoes the cast of uint8 pixels to FP32."""
    rules = [
        pattern.RewriteRule(_match_pixel_quantizer, _transpose_pixels, _is_lossless, remove_nodes=False),
        pattern.RewriteRule(lambda op, x: op.Shape(op.Cast(x), start=0, end=1), _read_row_count, remove_nodes=False),
    ]
    pattern.RewriteRuleSet(rules).apply_to_model(model)
    RemoveUnusedNodesPass()(model)


def _match_pixel_quantizer(op: Any, pixels: Any, scale: Any) -> Any:
    return op.QuantizeLinear(op.Transpose(op.Cast(pixels), perm=[0, 3, 1, 2]), scale, _allow_other_inputs=True)


def _is_lossless(_context: Any, pixels: ir.Value, scale: ir.Value) -> bool:
    return pixels.dtype == ir.DataType.UINT8 and scale.const_value is not None and bool(scale.const_value.numpy() == 1)


def _transpose_pixels(op: Any, pixels: Any, **_: Any) -> Any:
    return op.Transpose(pixels, perm=[0, 3, 1, 2])


def _read_row_count(op: Any, x: Any) -> Any:
    return op.Shape(x, start=0, end=1)


def quantize_first_layer_channels_last(model: ir.Model) -> None:
    """Int8 convolutions take channels last, and an FP32 one writes them so at no cost if a transpose follows it."""
    pattern.RewriteRule(_match_quantizer, _create_channels_last_quantizer, _follows_first_layer).apply_to_model(model)


def _match_quantizer(op: Any, features: Any, scale: Any, zero_point: Any) -> Any:
    return op.QuantizeLinear(features, scale, zero_point)


def _follows_first_layer(_context: Any, features: ir.Value, **_: Any) -> bool:
    activation = features.producer()
    if not (activation and activation.op_type == "Relu" and activation.inputs[0]):
        return False
    convolution = activation.inputs[0].producer()
    filters = convolution.inputs[1] if convolution and convolution.op_type == "Conv" else None
    return filters is not None and ".backbone.early.0." in str(filters.name)


def _create_channels_last_quantizer(op: Any, features: Any, scale: Any, zero_point: Any) -> Any:
    """Bit-identical. Flatten keeps the graph optimizer from moving the transpose back behind the quantizer."""
    channels_last = op.Transpose(features, perm=[0, 2, 3, 1])
    quantized = op.QuantizeLinear(op.Flatten(channels_last), scale, zero_point)
    return op.Transpose(op.Reshape(quantized, op.Shape(channels_last)), perm=[0, 3, 1, 2])
