import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest

from siam_tracker_training.export.layout import quantize_first_layer_channels_last, read_pixels_as_int8

FIRST_LAYER = """
<ir_version: 8, opset_import: ["" : 18]>
net (float[N, 3, 10, 14] pixels) => (uint8[N, 8, 4, 6] levels) <float scale = {0.05}, uint8 zero = {0}> {
    map = Conv<strides = [2, 2]>(pixels, filters)
    active = Relu(map)
    levels = QuantizeLinear(active, scale, zero)
}"""
PIXEL_QUANTIZER = """
<ir_version: 8, opset_import: ["" : 18]>
net (uint8[N, 4, 6, 3] pixels) => (uint8[N, 3, 4, 6] levels, int64[1] count) <float scale = {SCALE}, uint8 zero = {0}> {
    values = Cast<to = 1>(pixels)
    count = Shape<start = 0, end = 1>(values)
    planes = Transpose<perm = [0, 3, 1, 2]>(values)
    levels = QuantizeLinear(planes, scale, zero)
}"""


def test_the_first_map_is_quantized_flat_and_stays_bit_identical():
    rng, model = np.random.default_rng(0), onnx.parser.parse_model(FIRST_LAYER)
    model.graph.node[0].input[1] = name = "network.backbone.early.0.weight"
    model.graph.initializer.append(onnx.numpy_helper.from_array(rng.standard_normal((8, 3, 3, 3), np.float32), name))
    inputs = {"pixels": rng.standard_normal((2, 3, 10, 14), np.float32)}
    (before,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    quantize_first_layer_channels_last(rewritten := ir.from_proto(model))
    model = ir.to_proto(rewritten)
    (after,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    assert [node.op_type for node in model.graph.node if node.op_type != "Shape"][2:5] == [
        "Transpose",
        "Flatten",
        "QuantizeLinear",
    ]
    assert len(np.unique(before)) > 50
    assert np.array_equal(after, before)


@pytest.mark.parametrize(("scale", "has_cast"), [(1.0, False), (0.9, True)])
def test_pixels_skip_the_cast_if_that_is_bit_identical(scale, has_cast):
    model = onnx.parser.parse_model(PIXEL_QUANTIZER.replace("SCALE", str(scale)))
    inputs = {"pixels": np.random.default_rng(0).integers(256, size=(2, 4, 6, 3), dtype=np.uint8)}
    before = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    read_pixels_as_int8(rewritten := ir.from_proto(model))
    after = onnxruntime.InferenceSession(ir.to_proto(rewritten).SerializeToString()).run(None, inputs)
    assert any(node.op_type == "Cast" for node in rewritten.graph) == has_cast
    np.testing.assert_equal(after, before)
