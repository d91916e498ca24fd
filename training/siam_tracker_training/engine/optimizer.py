"""Optimizers, frozen modules and the learning rate schedule."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch
from timm.optim import muon
from torch import Tensor, nn

from siam_tracker_training.config import OptimizerConfig

DEFAULT_FROZEN_MODULES = ("backbone.early", "backbone.conv1", "backbone.bn1", "backbone.layer1")  # of either backbone
ADAM_BETAS = (0.9, 0.99)
MIN_MUON_CHANNELS = 25  # depthwise filters and output layers have too few to be orthogonalized


class Float32Muon(muon.Muon):
    """timm's Muon, orthogonalizing in float32. timm fixes bfloat16, which takes 12 times as long on an AVX2 CPU."""

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        orthogonalize = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
        with mock.patch.object(muon, "zeropower_via_newtonschulz", orthogonalize):
            return super().step(closure)  # type: ignore[no-untyped-call]


def freeze_modules(network: nn.Module, names: list[str] | None) -> list[nn.Module]:
    """Disables the gradients of the named modules, and returns the modules."""
    modules = dict(network.named_modules())
    if names is None:
        names = [name for name in DEFAULT_FROZEN_MODULES if name in modules]
    if unknown := [name for name in names if name not in modules]:
        raise ValueError(f"optimiser.frozen names {unknown[0]!r}, which this network does not have")
    return [modules[name].requires_grad_(False) for name in names]


def build_optimizer(config: OptimizerConfig, network: nn.Module) -> torch.optim.Optimizer:
    members: dict[tuple[bool, bool, bool], list[Tensor]] = {}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            is_matrix = weight.ndim > 1 and min(weight.shape[:2]) >= MIN_MUON_CHANNELS
            members.setdefault((name.startswith("backbone."), weight.ndim > 1, is_matrix), []).append(weight)
    groups: list[dict[str, Any]] = [
        {"params": weights, "backbone": is_backbone, "weight_decay": config.weight_decay * has_decay}
        for (is_backbone, has_decay, _), weights in members.items()
    ]
    if config.name == "sgd":
        return torch.optim.SGD(groups, config.rate, momentum=0.9)
    if config.name == "adamw":
        return torch.optim.AdamW(groups, config.rate, ADAM_BETAS, foreach=True)
    for group, (_, _, is_matrix) in zip(groups, members, strict=True):
        group.update(use_muon=is_matrix, nesterov=is_matrix)  # the other groups use plain AdamW
    return Float32Muon(groups, config.rate, momentum=0.93, ns_coefficients="original", betas=ADAM_BETAS, eps=1e-8)


def load_optimizer_state(optimizer: torch.optim.Optimizer, stored: dict[str, Any]) -> None:
    """Restores each parameter's state. The groups keep their options, which follow from the config."""
    optimizer.load_state_dict({"state": stored["state"], "param_groups": optimizer.state_dict()["param_groups"]})


def compute_learning_rate(config: OptimizerConfig, progress: float) -> float:
    """`progress` is the fraction of the run that is done."""
    if progress < config.warm_until:
        return config.rate * (config.start_share + (1 - config.start_share) * progress / config.warm_until)
    decay = max(progress - config.hold_until, 0) / max(1 - config.hold_until, 1e-9)
    return config.rate * float(config.end_share**decay if config.geometric else 1 - (1 - config.end_share) * decay)


def apply_lr_schedule(optimizer: torch.optim.Optimizer, config: OptimizerConfig, progress: float) -> None:
    """Call between the backward pass and the step. It keeps no state, so a resumed run follows it exactly."""
    rate = compute_learning_rate(config, progress)
    for group in optimizer.param_groups:
        group["lr"] = rate * (config.backbone_share if group["backbone"] else 1)
        if group["backbone"] and progress < config.backbone_from:
            for weight in group["params"]:
                weight.grad = None
