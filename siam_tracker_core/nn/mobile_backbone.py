"""MobileNetV4-Conv-Small (Qin et al., 2024; timm's weights, Apache-2.0), cut after stride 16."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

WEIGHTS = "mobilenetv4_conv_small.e2400_r224_in1k"
SLIM_STEM_CHANNELS = 48
SLIM_OMITTED_BLOCKS = (1, 3)  # of `late`: the two whose removal changes the boxes least


class MobileBackbone(nn.Module):
    """Raw BGR pixels in, maps at strides 8 and 16 out.

    `slim` has one stem of stride 4 for the first two layers, and fewer blocks. Its weights come from distillation.
    """

    stride = 16

    def __init__(self, pretrained: bool, slim: bool = False) -> None:
        super().__init__()
        source: Any = timm.create_model(WEIGHTS, pretrained=pretrained).eval()
        layers = [(source.conv_stem, source.bn1)]
        layers += [(block.conv, block.bn1) for stage in source.blocks[:2] for block in stage]
        # The large early maps dominate the time, so their batch norm is folded away even for training.
        convolutions = [fuse_conv_bn_eval(convolution, norm) for convolution, norm in layers]
        _fold_input_normalization(convolutions[0], source.pretrained_cfg["mean"], source.pretrained_cfg["std"])
        self.early = nn.Sequential(*(layer for each in convolutions for layer in (each, nn.ReLU(inplace=True))))
        self.late = source.blocks[2].train()
        self.channels = (64, 96)
        if slim:  # identities keep the other layers' names, so they take the full network's weights
            self.early[0] = nn.Conv2d(3, SLIM_STEM_CHANNELS, 5, stride=4, padding=2)
            self.early[2], self.early[3] = nn.Identity(), nn.Identity()
            self.early[4] = nn.Conv2d(SLIM_STEM_CHANNELS, convolutions[2].out_channels, 1)
            for index in SLIM_OMITTED_BLOCKS:
                self.late[index] = nn.Identity()

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.early(crops)
        return fine, self.late(fine)


@torch.no_grad()
def _fold_input_normalization(stem: nn.Conv2d, rgb_mean: tuple[float, ...], rgb_std: tuple[float, ...]) -> None:
    mean, std = (255 * torch.tensor(values).view(1, 3, 1, 1) for values in (rgb_mean, rgb_std))
    assert stem.bias is not None
    stem.bias -= (stem.weight * mean / std).sum((1, 2, 3))
    stem.weight.copy_((stem.weight / std).flip(1))
