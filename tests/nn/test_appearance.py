"""The shipped appearance embedding, on the demo clip."""

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch

from siam_tracker_core.bundle import APPEARANCE_GRAPH, APPEARANCE_WEIGHTS, INT8_APPEARANCE_GRAPH, load_bundle
from siam_tracker_core.imaging.box_crops import extract_box_crop
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.io.demo_clip import generate_demo_clip
from siam_tracker_core.nn.appearance import AppearanceGraph, AppearanceNetwork
from siam_tracker_training.export.onnx_export import create_session
from siam_tracker_training.export.quantization import quantize_appearance_graph

BUNDLE = load_bundle()


@pytest.fixture(scope="module")
def crops():
    """(2, 8, height, width, 3): the target, and the background below it."""
    frames = [(ArrayFrame(frame), box) for frame, box in list(generate_demo_clip())[:48:6]]
    size = BUNDLE.appearance_size
    return np.array(
        [[extract_box_crop(frame, (x, y + dy * h, w, h), size) for frame, (x, y, w, h) in frames] for dy in (0, 1.2)]
    )


def embed(crops, graph=None):
    session = create_session(graph or BUNDLE.read(APPEARANCE_GRAPH))
    return session.run(None, {"crops": np.reshape(crops, (-1, *np.shape(crops)[-3:]))})[0]


def test_the_graph_gives_torchs_unit_vectors(crops):
    network = AppearanceNetwork(**BUNDLE.appearance["network"]).eval().requires_grad_(False)
    network.load_state_dict(safetensors.torch.load(BUNDLE.read(APPEARANCE_WEIGHTS)))
    assert embed(crops[0]) == pytest.approx(AppearanceGraph(network)(torch.from_numpy(crops[0])).numpy(), abs=5e-3)
    assert np.linalg.norm(embed(crops), axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("source", ["shipped", "calibrated here"])
def test_int8_agrees_with_fp32(crops, source):
    graph = BUNDLE.read(INT8_APPEARANCE_GRAPH)
    if source != "shipped":
        graph = quantize_appearance_graph(BUNDLE.read(APPEARANCE_GRAPH), {"crops": np.concatenate(crops[:, ::2])})
    assert 0.95 < (embed(crops, graph) * embed(crops)).sum(1).mean() < 0.99999


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.3, 0.3, 0.3), (2, 2, 2), (1.2, 0.8, 1.4)])
def test_the_target_beats_its_background_under_any_lighting(crops, gains):
    changed = [cv2.transform(crop, np.diag(np.float32(gains))) for crop in np.concatenate(crops)]
    target, background = (embed(changed) @ embed(crops[0, 0])[0]).reshape(2, -1)
    assert target.mean() > background.mean() + 0.3
    assert target.min() > background.max()


def test_lower_exposure_leaves_the_embedding_unchanged(crops):
    assert (embed(crops[0] // 3) * embed(crops[0])).sum(1).min() > 0.97


def test_a_black_crop_gives_a_finite_embedding(crops):
    assert np.isfinite(embed(np.zeros_like(crops[0, 0]))).all()
