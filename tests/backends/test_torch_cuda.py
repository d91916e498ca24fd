import inspect
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
import safetensors.torch
import torch

from siam_tracker_core.backends import BackendUnavailableError, open_backend, torch_cuda
from siam_tracker_core.backends.availability import NotInstalledError
from siam_tracker_core.backends.gpu import PRECISION_VARIABLE
from siam_tracker_core.bundle import WEIGHTS, load_bundle
from siam_tracker_core.nn import build_network
from siam_tracker_core.nn.graphs import SearchGraph, TemplateGraph

from . import fake_torch
from .fake_machines import install_fake_torch_cuda


def write_bundle(network, description, directory):
    sides = {"template_px": network.template_px, "search_px": network.search_px}
    bundle = replace(load_bundle(), directory=directory, network=description, appearance=None, **sides)
    return bundle.write({WEIGHTS: safetensors.torch.save({k: v.contiguous() for k, v in network.state_dict().items()})})


@pytest.mark.parametrize("architecture", ["anchors", "points"])
def test_the_correlation_networks_capture_and_replay(monkeypatch, tmp_path, architecture):
    torch.manual_seed(0)
    description = {"architecture": architecture, "backbone": "mobile", "template_px": 64, "search_px": 80, "width": 8}
    network = build_network(description)
    crops, searched = (torch.randint(0, 256, (3, side, side, 3), dtype=torch.uint8) for side in (64, 80))
    sizes = torch.full((3, 2), 30.0)
    for layer in network.modules():
        layer.momentum = 1.0  # one pass then brings batch norm's statistics to those of these crops
    with torch.no_grad():
        for level in network.levels:
            level.score[-1].weight *= 100  # an untrained head says 0.5 of everything
        SearchGraph(network)(searched, TemplateGraph(network)(crops, sizes))
        scores, boxes = SearchGraph(network.eval())(searched, TemplateGraph(network)(crops, sizes))
    install_fake_torch_cuda(monkeypatch)
    backend = open_backend("cuda", write_bundle(network, description, tmp_path / "bundle"), 1)
    actual = backend.search(searched.numpy(), list(backend.embed(crops.numpy(), sizes.numpy())))
    assert np.ptp(scores.numpy(), axis=0).max() > 0.2
    np.testing.assert_allclose(actual[0], scores, atol=0.03)
    np.testing.assert_allclose(actual[1], boxes, atol=0.2)


def test_weights_that_overflow_fp16_are_rejected_with_a_fix_that_works(monkeypatch, tmp_path):
    description = {"architecture": "light", "template_px": 32, "search_px": 32, "width": 8, "depth": 0}
    network = build_network(description).requires_grad_(False)
    network.backbone.early[0].weight *= 1e7
    network.backbone.early[2].weight /= 1e7
    bundle = write_bundle(network, description, tmp_path / "bundle")
    install_fake_torch_cuda(monkeypatch)
    with pytest.raises(BackendUnavailableError, match=f"not finite.* set {PRECISION_VARIABLE}=fp32"):
        open_backend("cuda", bundle, 1)
    monkeypatch.setenv(PRECISION_VARIABLE, "fp32")
    assert "FP32" in open_backend("cuda", bundle, 1).description


@pytest.mark.parametrize(
    ("built_for", "kind", "reason"),
    [(None, NotInstalledError, "built without CUDA"), ("13.0", BackendUnavailableError, "a driver for CUDA 13.0")],
)
def test_a_torch_that_cannot_reach_the_gpu_is_named(monkeypatch, built_for, kind, reason):
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(kind, match=reason):
        torch_cuda.TorchCudaBackend(load_bundle())


@pytest.mark.parametrize("name", ["graph", "Stream.wait_stream", "Stream.synchronize", "CUDAGraph.replay"])
def test_the_fake_takes_what_torch_takes(name):
    actual, expected = (inspect.signature(attrgetter(name)(module)) for module in (fake_torch, torch.cuda))
    assert set(expected.bind(**dict.fromkeys(actual.parameters)).arguments) == set(actual.parameters)
