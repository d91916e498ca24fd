import numpy as np
import onnx
import pytest
from fp16_emulation import create_rounding_session
from onnx import TensorProto

from siam_tracker_core.backends.tensorrt.half_precision import convert_to_half


def create_graph(body, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 18]> test (float[1, 2] x) => (float[1, 2] y) {{ {body} }}'
    )
    for name, values in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(values, np.float32), name))
    return model


def convert(model, sample):
    """The operators that compute in FP16, and a function that runs the result."""
    mixed = convert_to_half(model, [{"x": np.array([sample], np.float32)}])
    onnx.checker.check_model(mixed, full_check=True)
    values = onnx.shape_inference.infer_shapes(mixed).graph.value_info
    half = {value.name for value in values if value.type.tensor_type.elem_type == TensorProto.FLOAT16}
    session = create_rounding_session(mixed)
    operators = [node.op_type for node in mixed.graph.node if node.output[0] in half and node.op_type != "Cast"]
    return operators, lambda x: session.run(None, {"x": np.array([x], np.float32)})[0][0].tolist()


def test_the_emulation_rounds_and_overflows_between_nodes():
    body = "a = MatMul(x, same) b = Add(a, shift) c = Sub(b, shift) d = Mul(c, ten) y = MatMul(d, same)"
    operators, run = convert(create_graph(body, same=np.eye(2), shift=2048, ten=10), [1, 1])
    assert operators == ["MatMul", "Add", "Sub", "Mul", "MatMul"]
    assert run([0.75, 1.25]) == [0, 20]  # FP16 has steps of 2 above 2048
    assert not np.isfinite(run([7000, 0])[0])


def test_boxes_are_decoded_in_fp32():
    operators, run = convert(create_graph("a = MatMul(x, same) y = Add(a, center)", same=np.eye(2), center=250), [1, 1])
    assert operators == ["MatMul"]
    assert run([1 / 64, 0]) == [250 + 1 / 64, 250]


def test_a_norm_is_taken_in_fp32():
    body = "a = MatMul(x, same) n = ReduceL2(a) u = Div(a, n) y = MatMul(u, same)"
    operators, run = convert(create_graph(body, same=np.eye(2)), [1, 1])
    assert operators == ["MatMul", "MatMul"]
    assert run([3000, 4000]) == pytest.approx([0.6, 0.8], abs=1e-3)


@pytest.mark.parametrize(("gain", "sample"), [(1000, 100), (1e5, 1e-3)], ids=["activations", "weights"])
def test_what_would_overflow_stays_in_fp32(gain, sample):
    body = "a = MatMul(x, up) b = Relu(a) c = MatMul(b, down) y = MatMul(c, same)"
    operators, run = convert(
        create_graph(body, up=np.eye(2) * gain, down=np.eye(2) / 1024, same=np.eye(2)), [sample, 0]
    )
    assert operators == (["MatMul"] if sample > 1 else ["MatMul", "MatMul"])
    assert run([sample, 0]) == pytest.approx([sample * gain / 1024, 0], rel=1e-3)


def test_a_constant_can_serve_both_precisions():
    operators, run = convert(
        create_graph("a = MatMul(x, w) b = Mul(a, k) c = MatMul(b, w) y = Mul(c, k)", w=np.eye(2), k=0.1), [1, 1]
    )
    assert operators == ["MatMul", "Mul", "MatMul"]
    assert run([1, 0])[0] == np.float32(np.float16(0.1)) * np.float32(0.1)
