import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime

from siam_tracker_training.export.equalization import MAX_RANGE_RATIO, equalize_channels

RESIDUAL_BLOCK = """
<ir_version: 8, opset_import: ["" : 18]>
net (float[N, 8, 5, 5] x) => (float[N, 8, 5, 5] y, float[N, 8, 5, 5] stream) {
    first = Conv(x, first_filters, bias)
    hidden = Conv<group = 8>(first, depthwise_filters)
    active = Relu(hidden)
    second = Conv(active, second_filters)
    stream = Add(first, second)
    y = Conv(stream, last_filters)
}"""


def test_an_outlier_channel_shrinks_and_the_output_stays():
    rng, model = np.random.default_rng(0), onnx.parser.parse_model(RESIDUAL_BLOCK)
    shapes = {f"{name}_filters": (8, 8, 1, 1) for name in ("first", "second", "last")}
    shapes |= {"bias": (8,), "depthwise_filters": (8, 1, 1, 1)}
    weights = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    weights["second_filters"][3] *= 100
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    inputs = {"x": rng.standard_normal((4, 8, 5, 5), np.float32)}
    expected, stream = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    equalize_channels((rewritten := ir.from_proto(model)).graph.outputs[1], stream)
    output, equalized = onnxruntime.InferenceSession(ir.to_proto(rewritten).SerializeToString()).run(None, inputs)
    before, after = (np.abs(each).max((0, 2, 3)) for each in (stream, equalized))
    assert before.max() > 20 * np.median(before)
    assert after.max() < 1.001 * MAX_RANGE_RATIO * np.median(after)
    np.testing.assert_allclose(output, expected, rtol=1e-3, atol=1e-3)
