"""Fits a backbone's first stage to another one's outputs."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from siam_tracker_training.engine.optimizer import Float32Muon

LEARNING_RATE = 0.01
BATCH_SIZE = 12
NOISE_VARIANCE = 30.0  # in squared pixel levels: whitening does not amplify weaker components


class _Whitening(nn.Module):
    """Maps filters on whitened patches to filters on raw pixels, on which gradient descent is ill-conditioned."""

    def __init__(self, patches: Tensor) -> None:
        super().__init__()
        variances, components = torch.linalg.eigh(patches.T.cov())
        self._matrix: Tensor = (components / (variances.clamp(min=0) + NOISE_VARIANCE).sqrt()).T

    def forward(self, filters: Tensor) -> Tensor:
        return (filters.flatten(1) @ self._matrix).view_as(filters)


def fit_stem(stage: nn.Module, batches: Sequence[tuple[Tensor, Tensor]], step_count: int) -> None:
    """Each of `batches` holds crops and the expected outputs of `stage`, whose first layer is a convolution."""
    stem = stage.get_submodule("0")
    assert isinstance(stem, nn.Conv2d)
    patches = functional.unfold(batches[0][0], stem.kernel_size, stride=stem.stride).transpose(1, 2).flatten(0, 1)
    parametrize.register_parametrization(stem, "weight", _Whitening(patches))
    optimizer = Float32Muon(list(stage.parameters()), LEARNING_RATE, weight_decay=0, ns_coefficients="original")
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, step_count)
    for step in range(step_count):
        crops, expected = batches[step % len(batches)]
        rows = torch.randint(len(crops), (BATCH_SIZE,))
        functional.mse_loss(stage(crops[rows]), expected[rows]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    parametrize.remove_parametrizations(stem, "weight")
