import numpy as np
import onnx
import pytest

from siam_tracker_core.backends.cpu import create_session
from siam_tracker_core.backends.tensorrt.interpreter import compute_tensors


@pytest.mark.parametrize(
    ("node", "filter_shape"),
    [
        ("Conv(x, w)", (6, 4, 1, 1)),
        ("Conv <strides = [2, 1], pads = [1, 0, 2, 1], dilations = [1, 2]> (x, w, b)", (6, 4, 3, 2)),
        ("Conv <group = 2, strides = [2, 2], pads = [1, 1, 1, 1]> (x, w, b)", (6, 2, 3, 3)),
        ("MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (x)", (1,)),
        ("Erf(x)", (1,)),
    ],
)
def test_the_fast_operators_agree_with_onnx_runtime(node, filter_shape):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 18]> g (float[2, 4, 9, 8] x) => (float[N, C, H, W] y) {{ y = {node} }}'
    )
    generator = np.random.default_rng(0)
    for name, shape in {"w": filter_shape, "b": 6}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(generator.standard_normal(shape, np.float32), name))
    feeds = {"x": generator.standard_normal((2, 4, 9, 8), np.float32) - 1}
    (expected,) = create_session(model.SerializeToString()).run(None, feeds)
    actual = dict(compute_tensors(model, feeds))["y"]
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=4e-4)
