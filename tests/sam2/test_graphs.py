"""The imported graphs against `transformers`' own model, and on every backend."""

import functools
import platform
from typing import NamedTuple

import cv2
import numpy as np
import pytest
import torch
from sam2_speed import BOX_LABELS, ReferenceTracker

from siam_tracker_core.backends import open_backend
from siam_tracker_core.backends.availability import NotInstalledError
from siam_tracker_core.backends.cpu import CpuBackend
from siam_tracker_core.backends.gpu import PRECISIONS, get_batch_sizes
from siam_tracker_core.backends.graphs import NO_PROMPT
from siam_tracker_core.backends.tensorrt import graphs
from siam_tracker_core.backends.tensorrt.builder import build_plan
from siam_tracker_core.backends.tensorrt.device import Gpu
from siam_tracker_core.backends.tensorrt.library import load_library
from siam_tracker_core.bundle import APPEARANCE_GRAPH, SEGMENT_GRAPH
from siam_tracker_core.common.files import CACHE_VARIABLE
from siam_tracker_core.nn.sam2 import MASK_STRIDE, VIEW_AGES

from ..backends.fake_machines import install_fake_tensorrt, install_fake_torch_cuda
from ..backends.fake_tensorrt import find_parser_errors

CORNERS, POINT = (40, 42, 140, 137), (95, 95)  # of the rover, in the crops


class Case(NamedTuple):
    crop: np.ndarray
    prompt: tuple
    memory: tuple
    expected_mask: np.ndarray
    expected_view: np.ndarray


@pytest.fixture(scope="module")
def cases(sam2_bundle, demo_frames):
    """Sam2VideoModel's outputs for a point, for a box, and for a frame that it tracks with three different views."""
    crops = [cv2.resize(frame[120:270, 30:180], (224, 224)) for frame in demo_frames[0][:4]]
    reference = ReferenceTracker(sam2_bundle, 224)
    pixels = [reference.preprocess(crop) for crop in crops]

    def convert(outputs):
        view = torch.cat([outputs["maskmem_features"][:, 0].float(), outputs["object_pointer"].view(-1, 64)])
        return outputs["pred_masks"].squeeze().numpy(), view.numpy()

    from_point = convert(reference.init(pixels[0], [POINT], (1,)))
    from_box = convert(reference.init(pixels[0], [CORNERS[:2], CORNERS[2:]], BOX_LABELS))
    indices = [VIEW_AGES[0] - age for age in (*VIEW_AGES[1:], 0)]
    for each, index in zip(pixels[1:], indices, strict=True):
        reference.update(each, index)
    older, latest, tracked = (convert(reference.outputs[index]) for index in indices)
    memory = (from_box[1], older[1], latest[1])
    return {
        "point": Case(crops[0], POINT * 2, memory, *from_point),
        "box": Case(crops[0], CORNERS, memory, *from_box),
        "memory": Case(crops[3], NO_PROMPT, memory, *tracked),
    }


@pytest.fixture(scope="module")
def fp32_backend(sam2_bundle):
    return CpuBackend(sam2_bundle.in_fp32(), 1)


@pytest.fixture(scope="module")
def get_engine_graph(sam2_bundle):
    create_engine_graph = graphs.create_engine_graph
    return functools.cache(lambda graph, precision: create_engine_graph(sam2_bundle, graph, precision))


def run_cases(backend, cases):
    crops, prompts, memories, *_ = zip(*cases, strict=True)
    return backend.segment(crops, np.array(prompts, np.float32), memories)


def compute_mask_iou(logits, other_logits):
    return (np.minimum(logits, other_logits) > 0).sum() / (np.maximum(logits, other_logits) > 0).sum()


@pytest.mark.parametrize("name", ["point", "box", "memory"])
def test_the_exported_graph_gives_the_masks_and_the_memory_of_transformers(fp32_backend, cases, name):
    case = cases[name]
    (score,), (box,), (mask,), (view,) = run_cases(fp32_backend, [case])
    assert (case.expected_mask > 0).sum() > 20
    assert score > 0.5
    inside = np.s_[11:34, 11:34] if name == "box" else np.s_[:]  # outside a prompt's box, ours is negative
    np.testing.assert_allclose(mask[inside], case.expected_mask[inside], atol=0.01)
    assert compute_mask_iou(mask, case.expected_mask) == 1
    np.testing.assert_allclose(view, case.expected_view, atol=0.01, rtol=0.01)  # theirs is stored in BF16
    x, y, width, height = cv2.boundingRect((cv2.resize(case.expected_mask, (224, 224)) > 0).astype(np.uint8))
    np.testing.assert_allclose(box[0], (x, y, x + width, y + height), atol=1)


def test_a_box_prompt_limits_the_mask_and_never_gives_an_empty_one(fp32_backend, cases):
    prompts = [(40, 42, 90, 137), (200, 10, 201, 40)]  # half of the rover, and a sliver of the background
    _, boxes, _, _ = run_cases(fp32_backend, [cases["box"]._replace(prompt=prompt) for prompt in prompts])
    assert (boxes[:, 0, :2] >= np.array(prompts)[:, :2] - 4).all()
    assert (boxes[:, 0, 2:] <= np.array(prompts)[:, 2:] + 4).all()


@pytest.mark.parametrize("machine", ["cpu int8", "tensorrt fake", "cuda fake", "tensorrt on a GPU", "cuda on a GPU"])
def test_every_backend_gives_the_fp32_outputs(
    sam2_bundle, fp32_backend, cases, get_engine_graph, machine, monkeypatch, tmp_path
):
    """The fake TensorRT rounds as FP16 does."""
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    monkeypatch.setattr(graphs, "create_engine_graph", lambda _, *key: get_engine_graph(*key))
    if machine == "tensorrt fake":
        install_fake_tensorrt(monkeypatch)
    elif machine == "cuda fake":
        install_fake_torch_cuda(monkeypatch)
        monkeypatch.setenv("SIAM_TRACKER_PRECISION", "fp32")  # FP16 matrix products take minutes on a CPU
        monkeypatch.setattr("siam_tracker_core.backends.torch_cuda.RUNS_BEFORE_CAPTURE", 0)
    try:
        backend = open_backend(machine.split()[0], sam2_bundle, 1)
    except NotInstalledError as error:
        if "GPU" not in machine:
            raise
        pytest.skip(str(error))
    rows = [cases[name] for name in ("memory", "box", "memory")]
    (scores, boxes, masks, views), expected = (run_cases(each, rows) for each in (backend, fp32_backend))
    np.testing.assert_allclose(scores, expected[0], atol=0.03)
    np.testing.assert_allclose(boxes, expected[1], atol=MASK_STRIDE)
    assert min(map(compute_mask_iou, masks, expected[2])) > (0.9 if "int8" in machine else 0.97)
    assert np.abs(views - expected[3]).mean() < 0.1 * np.abs(expected[3]).mean()
    crops = [cv2.resize(case.crop, sam2_bundle.appearance_size) for case in rows]
    np.testing.assert_allclose(backend.describe(crops), fp32_backend.describe(crops), atol=0.005)


@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs TensorRT-RTX")
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("graph", [SEGMENT_GRAPH, APPEARANCE_GRAPH])
def test_real_engines_build(get_engine_graph, graph, precision):
    model = get_engine_graph(graph, precision)
    assert find_parser_errors(model) == []
    content, gpu = model.SerializeToString(), Gpu("GeForce RTX 3060", (8, 6), 12 << 30)
    plan = build_plan(load_library("tensorrt_rtx"), gpu, content, get_batch_sizes(graph)[-1:], precision)
    assert len(plan) > 0.8 * len(content)
    if precision == "fp16":
        assert len(content) < 0.65 * get_engine_graph(graph, "fp32").ByteSize()
