import copy

import pytest
import timm
import torch

from siam_tracker_core.bundle import load_bundle
from siam_tracker_core.nn import build_network
from siam_tracker_core.nn.deep_backbone import DeepBackbone
from siam_tracker_core.nn.flip_ensemble import ensemble_candidates
from siam_tracker_core.nn.graphs import load_network, load_weights


def test_folding_and_equalization_keep_what_resnet_computes(monkeypatch):
    torch.manual_seed(0)
    resnet = timm.create_model("resnet50.a1_in1k", zero_init_last=False).eval()
    for layer in resnet.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for values in (layer.weight, layer.bias, layer.running_mean):
                torch.nn.init.normal_(values, std=0.5)
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: copy.deepcopy(resnet))
    bgr = torch.rand(2, 3, 48, 48) * 255
    mean, std = (torch.tensor(resnet.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
    stem = resnet.maxpool(resnet.act1(resnet.bn1(resnet.conv1((bgr.flip(1) / 255 - mean) / std))))
    fine = resnet.layer2(resnet.layer1(stem))
    maps = DeepBackbone(pretrained=False)(bgr)
    assert not any(each.requires_grad for each in maps)
    torch.testing.assert_close(maps, (fine, resnet.layer3[:3](fine)), rtol=1e-3, atol=1e-3)


def test_with_the_light_weights_it_starts_as_the_light_network():
    bundle, grown = load_bundle("light"), build_network({"architecture": "accurate", "slim": True}).eval()
    load_weights(grown, bundle, allow_missing=True)
    torch.manual_seed(0)
    inputs = torch.rand(2, 3, 80, 80) * 255, torch.tensor([[40.0, 30], [20, 55]]), torch.rand(2, 3, 128, 128) * 255
    torch.testing.assert_close(grown(*inputs), load_network(bundle)(*inputs), rtol=1e-4, atol=1e-4)


def test_the_flip_ensemble_uses_the_light_network():
    light = load_network(load_bundle())
    grown = build_network({"architecture": "accurate", "second_opinion": True, "slim": True})
    load_weights(grown.eval(), load_bundle(), allow_missing=True)
    torch.manual_seed(0)
    search, sizes = torch.rand(1, 3, 128, 128) * 60, torch.tensor([[30.0, 44]])
    search[:, 2, 40:84, 35:65] = 255
    template = search[..., 22:102, 10:90]
    second = light(template.flip(3), sizes, search.flip(3))
    expected, actual = ensemble_candidates(light(template, sizes, search), second, 128), grown(template, sizes, search)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)
    assert actual.boxes[0, actual.compute_scores().argmax()].tolist() == pytest.approx([35, 40, 65, 84], abs=3)


@pytest.mark.parametrize(
    ("arguments", "model", "allow_missing"),
    [({}, "light", False), ({"width": 64, "slim": True}, "light", True), ({"second_opinion": True}, "accurate", True)],
)
def test_weights_that_do_not_fit_are_rejected(arguments, model, allow_missing):
    with pytest.raises(ValueError, match="do not fit the network"):
        load_weights(build_network({"architecture": "accurate", **arguments}), load_bundle(model), allow_missing)
