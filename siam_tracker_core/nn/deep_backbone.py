"""ResNet-50 (He et al., 2016; timm's weights, Apache-2.0), cut in its stage of stride 16. It is always frozen."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from siam_tracker_core.nn.levels import RESNET_WEIGHTS

LATE_BLOCK_COUNT = 3  # of six; the others add half the weights again and match objects little better


class DeepBackbone(nn.Module):
    """Raw BGR pixels in, maps at strides 8 and 16 out."""

    channels = (512, 1024)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        source: Any = timm.create_model(RESNET_WEIGHTS, pretrained=pretrained).eval()
        mean, std = (255 * torch.tensor(source.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
        _equalize_channels(source.bn1, source.layer1[0].conv1, source.layer1[0].downsample[0])
        stem = fuse_conv_bn_eval(source.conv1, source.bn1)
        stem.weight = nn.Parameter((stem.weight / std).flip(1))
        self.mean: Tensor
        self.register_buffer("mean", mean.flip(0), persistent=False)
        self.stem = nn.Sequential(stem, nn.ReLU(inplace=True), source.maxpool)
        self.early = nn.Sequential(*map(_fold_batch_norms, [*source.layer1, *source.layer2]))
        self.late = nn.Sequential(*map(_fold_batch_norms, source.layer3[:LATE_BLOCK_COUNT]))
        self.requires_grad_(False)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.early(self.stem(crops - self.mean))
        return fine, self.late(fine)


def _fold_batch_norms(block: Any) -> Any:
    """The bottleneck block, with each batch norm in its convolution."""
    _equalize_channels(block.bn1, block.conv2)
    _equalize_channels(block.bn2, block.conv3)
    for number in "123":
        setattr(block, f"conv{number}", fuse_conv_bn_eval(*(getattr(block, name + number) for name in ("conv", "bn"))))
        setattr(block, f"bn{number}", nn.Identity())
    if block.downsample:
        block.downsample = fuse_conv_bn_eval(*block.downsample)
    return block


@torch.no_grad()
def _equalize_channels(norm: Any, *consumers: Any) -> None:
    """Equalizes the ranges of a batch norm's channels, for int8 quantization (Nagel et al., 2019).

    The ReLU after it commutes with a positive scale, so the outputs of `consumers` are unchanged.
    """
    ranges = norm.bias + 3 * norm.weight.abs()
    # The square root, or the consumers' filters would get the uneven ranges.
    scales = ranges.clamp(min=ranges.abs().median().item() / 8 + 1e-6) ** -0.5
    norm.weight *= scales
    norm.bias *= scales
    for consumer in consumers:
        consumer.weight /= scales[:, None, None]
