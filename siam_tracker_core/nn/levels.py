"""Backbones that give several levels of features at one stride, for the correlation networks."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from siam_tracker_core.nn.mobile_backbone import MobileBackbone

STRIDE = 8
RESNET_WEIGHTS = "resnet50.a1_in1k"


class ResNetLevels(nn.Module):
    """Blocks 3 to 5 of ResNet-50, in the form of SiamRPN++ (Li et al., 2019) that the public checkpoints have."""

    channels = (512, 1024, 2048)
    side_step, side_remainder = 8, 7  # other crop sides would put the grid of cells off center

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        source: Any = timm.create_model(RESNET_WEIGHTS, pretrained=pretrained, output_stride=STRIDE)
        self.conv1, self.bn1, self.maxpool, self.layer1 = source.conv1, source.bn1, source.maxpool, source.layer1
        self.layer2, self.layer3, self.layer4 = source.layer2, source.layer3, source.layer4
        self.conv1.padding = self.layer2[0].conv2.padding = (0, 0)
        for layer in (self.layer2, self.layer3, self.layer4):
            layer[0].downsample[0] = _widen_shortcut(layer[0].downsample[0], like=layer[0].conv2)
        self._fold_input_normalization(source.pretrained_cfg["mean"], source.pretrained_cfg["std"])

    def forward(self, crops: Tensor) -> list[Tensor]:
        third = self.layer2(self.layer1(self.maxpool(self.bn1(self.conv1(crops)).relu_())))
        fourth = self.layer3(third)
        return [third, fourth, self.layer4(fourth)]

    @torch.no_grad()
    def _fold_input_normalization(self, rgb_mean: tuple[float, ...], rgb_std: tuple[float, ...]) -> None:
        """Exact, because the first convolution has no padding."""
        self.conv1.weight /= 255 * torch.tensor(rgb_std).view(3, 1, 1)
        self.bn1.running_mean += self.conv1.weight.sum((2, 3)) @ (255 * torch.tensor(rgb_mean))
        self.conv1.weight.copy_(self.conv1.weight.flip(1))


class MobileLevels(MobileBackbone):
    """The light backbone's two maps, the coarse one enlarged to the fine one's stride."""

    side_step, side_remainder = MobileBackbone.stride, 0

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine, coarse = super().forward(crops)
        return fine, functional.interpolate(coarse, scale_factor=2.0)


BACKBONES: dict[str, type[ResNetLevels | MobileLevels]] = {"resnet50": ResNetLevels, "mobile": MobileLevels}


@torch.no_grad()
def _widen_shortcut(shortcut: Any, like: Any) -> nn.Conv2d:
    """A 3x3 convolution that starts out computing what the 1x1 shortcut did."""
    channels = shortcut.in_channels, shortcut.out_channels
    wide = nn.Conv2d(*channels, 3, like.stride, like.padding, like.dilation, bias=False, device="meta")
    wide.weight = nn.Parameter(functional.pad(shortcut.weight, (1, 1, 1, 1)))
    return wide
