"""Mixed precision on CPUs that have bfloat16 instructions."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class _Float32Conv(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(maps.float())


def keep_narrow_convolutions_in_fp32(network: nn.Module) -> None:
    """Depthwise convolutions are slow in bfloat16, and the first convolution needs the precision."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.weight.shape[1] <= 3:
            layer.__class__ = _Float32Conv
