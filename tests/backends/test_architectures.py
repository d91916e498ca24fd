"""Every architecture through the real builder of TensorRT-RTX, which needs no GPU, and through FP16."""

import functools
import platform

import cv2
import numpy as np
import onnx
import pytest
from fp16_emulation import EmulatedBackend, create_rounding_session

from siam_tracker_core.backends import BackendUnavailableError
from siam_tracker_core.backends.gpu import BATCH_SIZES, PRECISIONS
from siam_tracker_core.backends.tensorrt.builder import build_plan
from siam_tracker_core.backends.tensorrt.device import Gpu
from siam_tracker_core.backends.tensorrt.graphs import create_engine_graph
from siam_tracker_core.backends.tensorrt.library import load_library
from siam_tracker_core.bundle import APPEARANCE_GRAPH, SEARCH_GRAPH, TEMPLATE_GRAPH, load_bundle

from .fake_tensorrt import find_parser_errors

GPU = Gpu("GeForce RTX 3060", (8, 6), 12 << 30)


@pytest.fixture(scope="module")
def rtx():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the tests install TensorRT-RTX only on Linux on x86-64")
    return load_library("tensorrt_rtx")


@pytest.fixture(scope="module")
def get_engine_graph(architecture_bundle):
    return functools.cache(functools.partial(create_engine_graph, architecture_bundle))


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", [TEMPLATE_GRAPH, SEARCH_GRAPH])
def test_real_engines_build(rtx, get_engine_graph, name, precision):
    model = get_engine_graph(name, precision)
    assert find_parser_errors(model) == []
    filters = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    stored = [onnx.numpy_helper.to_array(each) for each in model.graph.initializer if each.name in filters]
    half_fraction = sum(each.size for each in stored if each.dtype == np.float16) / sum(each.size for each in stored)
    assert half_fraction > 0.9 if precision == "fp16" else half_fraction == 0
    plan = build_plan(rtx, GPU, model.SerializeToString(), BATCH_SIZES, precision)
    assert len(plan) > 0.9 * sum(each.nbytes for each in stored)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_appearance_engine_builds(rtx, precision):
    model = create_engine_graph(load_bundle(), APPEARANCE_GRAPH, precision)
    assert find_parser_errors(model) == []
    assert len(build_plan(rtx, GPU, model.SerializeToString(), BATCH_SIZES, precision)) > 0.9 * model.ByteSize()


def test_the_real_parsers_failure_is_passed_on(rtx):
    text = '<ir_version: 8, opset_import: ["" : 18]> g (float[2] x, float16[2] y) => (float[2] z) { z = Add(x, y) }'
    with pytest.raises(BackendUnavailableError, match=r"TensorRT-RTX .* cannot read the graph: .*Add"):
        build_plan(rtx, GPU, onnx.parser.parse_model(text).SerializeToString(), [1], "fp16")


def test_fp16_stays_near_fp32_on_a_scene_and_on_black_and_white(architecture_bundle, get_engine_graph, clip):
    scene = clip[0][0][90:270, 10:190]

    def create_crops(side):
        return np.stack(
            [cv2.resize(scene, (side, side)), *(np.full((side, side, 3), gray, np.uint8) for gray in (0, 255))]
        )

    bundle, cpu = architecture_bundle, EmulatedBackend(architecture_bundle, "fp32")
    feeds = {"crops": create_crops(bundle.template_px), "sizes": np.full((3, 2), bundle.template_px / 2, np.float32)}
    (templates,) = create_rounding_session(get_engine_graph(TEMPLATE_GRAPH, "fp16")).run(None, feeds)
    search = create_rounding_session(get_engine_graph(SEARCH_GRAPH, "fp16"))
    slots, pool = np.array([5, 0, 2], np.int32), np.zeros(search.get_inputs()[-1].shape, np.float32)
    pool[slots] = templates
    scores, boxes = search.run(None, {"crops": create_crops(bundle.search_px), "slots": slots, "pool": pool})
    full_scores, full_boxes = cpu.search(create_crops(bundle.search_px), list(cpu.embed(**feeds)))
    assert np.isfinite(boxes).all()
    assert 0 < np.abs(scores - full_scores).max() < 0.03
    np.testing.assert_allclose(boxes, full_boxes, atol=1.5, rtol=0.02)
