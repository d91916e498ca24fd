"""Checkpoints in the authors' layout, with random weights, beside a plain reading of that layout."""

import os

import pytest
import torch
from torch.nn import functional

from siam_tracker_core.nn.levels import ResNetLevels
from siam_tracker_training.export import checkpoint_import
from siam_tracker_training.export.checkpoint_import import (
    convert_tracking_constants,
    convert_weights,
    import_checkpoint,
    read_weights,
)

CHANNELS = (512, 1024, 2048)
HEADS = {"siamrpn": ("rpn_head", "rpn", 5), "siamban": ("head", "box", 1)}


@pytest.fixture(scope="module")
def backbone():
    return {f"backbone.{name}": each for name, each in ResNetLevels(pretrained=False).state_dict().items()}


def create_checkpoint(family, backbone):
    head, level, priors = HEADS[family]
    torch.manual_seed(0)
    weights = {**backbone, f"{head}.cls_weight": torch.randn(3), f"{head}.loc_weight": torch.randn(3)}

    def conv_norm(prefix, channels, kernel, gain=1.0):
        weights[f"{prefix}.0.weight"] = torch.randn(256, channels, kernel, kernel) * gain / kernel / channels**0.5
        for name, middle in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{prefix}.1.{name}"] = middle + torch.randn(256) / 10

    for number, channels in enumerate(CHANNELS, 2):
        conv_norm(f"neck.downsample{number}.downsample", channels, 1)
        for branch, outputs in (("cls", 2 * priors), ("loc", 4 * priors)):
            prefix = f"{head}.{level}{number}.{branch}"
            conv_norm(f"{prefix}.conv_kernel", 256, 3)
            conv_norm(f"{prefix}.conv_search", 256, 3)
            conv_norm(f"{prefix}.head", 256, 1, gain=0.2)
            weights[f"{prefix}.head.3.weight"] = torch.randn(outputs, 256, 1, 1) / 16
            weights[f"{prefix}.head.3.bias"] = torch.randn(outputs)
    return weights | ({"head.loc_scale": torch.tensor([0.5, 1, 1.5])} if family == "siamban" else {})


def compute_published_outputs(family, weights, templates, searches):
    """Scores and corners from each level's backbone features."""
    head, level, priors = HEADS[family]

    def conv_norm(prefix, maps):
        norm = [weights[f"{prefix}.1.{name}"] for name in ("running_mean", "running_var", "weight", "bias")]
        return functional.batch_norm(functional.conv2d(maps, weights[f"{prefix}.0.weight"]), *norm)

    fused = {"cls": 0, "loc": 0}
    for index, pair in enumerate(zip(templates, searches, strict=True)):
        template, search = (conv_norm(f"neck.downsample{index + 2}.downsample", each) for each in pair)
        for branch in fused:
            prefix = f"{head}.{level}{index + 2}.{branch}"
            kernel = conv_norm(f"{prefix}.conv_kernel", template[:, :, 4:11, 4:11]).relu().transpose(0, 1)
            response = functional.conv2d(conv_norm(f"{prefix}.conv_search", search).relu(), kernel, groups=256)
            last = [weights[f"{prefix}.head.3.{name}"] for name in ("weight", "bias")]
            output = functional.conv2d(conv_norm(f"{prefix}.head", response).relu(), *last)
            if (family, branch) == ("siamban", "loc"):
                output = (output * weights["head.loc_scale"][index]).exp()
            fused[branch] += output.reshape(-1, priors, 25, 25) * weights[f"{head}.{branch}_weight"].softmax(0)[index]
    steps = 127.5 + 8 * torch.arange(-12, 13)
    centers = torch.stack(torch.meshgrid(steps, steps, indexing="xy"))[:, None]
    first, second = fused["loc"].split(2)
    if family == "siamban":
        corners = [centers - first, centers + second]
    else:
        anchors = torch.tensor([[104, 88, 64, 40, 32], [32, 40, 64, 80, 96]])[:, :, None, None]
        corners = [centers + first * anchors + side * second.exp() * anchors / 2 for side in (-1, 1)]
    return fused["cls"].softmax(0)[1].flatten(), torch.cat(corners).flatten(1).T


@pytest.mark.parametrize("family", HEADS)
@torch.no_grad()
def test_converted_network_computes_what_the_layout_describes(family, backbone):
    weights = create_checkpoint(family, backbone)
    _, network = convert_weights(weights)
    assert all(torch.equal(network.get_parameter(name), weights[name]) for name in backbone if "conv" in name)
    # Features go straight to the neck: the backbone's tensors were only copied, and it is slow.
    network.backbone = torch.nn.Identity()
    templates, searches = ([torch.randn(1, channels, side, side) for channels in CHANNELS] for side in (15, 31))
    candidates = network(templates, None, searches)
    scores, boxes = compute_published_outputs(family, weights, templates, searches)
    assert scores.std() > 0.01
    torch.testing.assert_close(candidates.compute_scores()[0], scores, atol=1e-5, rtol=0)
    torch.testing.assert_close(candidates.boxes[0], boxes, atol=1e-2, rtol=0)


def test_the_otb_checkpoint_of_siamrpn_is_recognized_by_its_equal_levels(backbone, tmp_path, monkeypatch):
    weights = create_checkpoint("siamrpn", backbone)
    del weights["rpn_head.cls_weight"], weights["rpn_head.loc_weight"]
    torch.save(weights, tmp_path / "model.pth")
    monkeypatch.setattr(
        checkpoint_import, "export_bundle", lambda *arguments: arguments
    )  # exports have tests of their own
    network, _, description, tracking, origin = import_checkpoint(tmp_path / "model.pth", tmp_path / "out")
    assert network.score_fusion.softmax(0).tolist() == pytest.approx([1 / 3] * 3)
    assert (description["architecture"], origin["imported"]) == ("anchors", "SiamRPN++")
    assert (tracking.change_penalty, tracking.size_rate, tracking.lost_below, tracking.adjust_rate) == (
        0.24,
        0.25,
        0,
        0,
    )


def test_window_conversion():
    # pysot at 0.42: a score of 1 at the grid's edge ties with 0.276 in the middle. Our window is 0.143 out there.
    influence = convert_tracking_constants(0.05, 0.42, 0.38).window_influence
    assert 1 - influence + influence * 0.143 == pytest.approx(0.276, abs=1e-3)
    assert convert_tracking_constants(0.24, 0.5, 0.25).window_influence == 1


def test_reads_a_training_snapshot_in_torchs_old_format(tmp_path):
    snapshot = {"epoch": 19, "state_dict": {"module.neck.weight": torch.tensor([2.0])}, "optimizer": {"lr": 0.1}}
    torch.save(snapshot, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    assert read_weights(tmp_path / "old.pth") == {"neck.weight": torch.tensor([2.0])}


def test_code_in_a_checkpoint_is_rejected_and_not_run(tmp_path):
    class MakesADirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesADirectory()}, tmp_path / "model.pth")
    with pytest.raises(ValueError, match="holds code"):
        import_checkpoint(tmp_path / "model.pth", tmp_path / "out")
    assert os.listdir(tmp_path) == ["model.pth"]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_download_that_failed_is_named(tmp_path, zipped):
    path = tmp_path / "model.pth"
    torch.save({"head.weight": torch.ones(50)}, path, _use_new_zipfile_serialization=zipped)
    whole = path.read_bytes()
    for content in (b"<!DOCTYPE html><title>Quota exceeded</title>", *(whole[:n] for n in range(0, len(whole) - 8, 7))):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.pth is truncated"):
            read_weights(path)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"fc.weight": torch.ones(1)}, "the head of either"),
        ({"head.loc_scale": torch.ones(3)}, "lacks backbone.conv1.weight"),
        ({"head.loc_scale": torch.ones(3), "backbone.conv1.weight": torch.ones(3)}, r"has shape \(3,\)"),
    ],
)
def test_another_models_checkpoint_is_rejected_with_the_cause(tmp_path, weights, message):
    torch.save(weights, tmp_path / "model.pth")
    with pytest.raises(ValueError, match=f"is neither siamrpn.*{message}"):
        import_checkpoint(tmp_path / "model.pth", tmp_path / "out")
