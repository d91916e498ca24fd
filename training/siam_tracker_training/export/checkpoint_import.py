"""Bundles from the public checkpoints of SiamRPN++ (STVIR/pysot) and SiamBAN (hqucv/siamban)."""

from __future__ import annotations

import hashlib
import logging
import math
import pickle
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from siam_tracker_core.bundle import Bundle, check_destination
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.nn import SiameseNetwork, build_network
from siam_tracker_training.export.bundle_export import export_bundle

WIDTH, LEVEL_COUNT, KERNEL_CELL_COUNT = 256, 3, 25
NORM_TENSORS = ("weight", "bias", "running_mean", "running_var")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Family:
    name: str
    architecture: str
    head: str  # how the names of the head's tensors begin
    level: str
    # The authors' penalty_k, window_influence and lr, for their main checkpoint and for the one named `_otb`.
    constants: tuple[float, float, float]
    otb_constants: tuple[float, float, float]

    @property
    def network(self) -> dict[str, Any]:
        sizes = {"template_px": 127, "search_px": 255, "width": WIDTH}
        return {"architecture": self.architecture, "backbone": "resnet50", **sizes}


SIAMRPN = Family("SiamRPN++", "anchors", "rpn_head", "rpn", (0.05, 0.42, 0.38), (0.24, 0.5, 0.25))
SIAMBAN = Family("SiamBAN", "points", "head", "box", (0.08514, 0.46325, 0.44418), (0.02053, 0.38507, 0.47308))


def import_checkpoint(path: Path, output_directory: Path, otb: bool = False) -> Bundle:
    """`otb` takes the tracking constants that the authors give for their `_otb` checkpoints."""
    check_destination(output_directory)
    weights = read_weights(path)
    try:
        family, network = convert_weights(weights)
    except ValueError as error:
        raise ValueError(f"{path} is neither siamrpn_r50_l234_dwxcorr nor siamban_r50_l234: {error}") from None
    otb = otb or (family is SIAMRPN and "rpn_head.cls_weight" not in weights)  # only that one has no fusion weights
    origin = {
        "imported": family.name,
        "checkpoint": path.name,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "license": "that of the checkpoint; the authors' own are CC BY-SA 3.0",
    }
    tracking = convert_tracking_constants(*(family.otb_constants if otb else family.constants))
    return export_bundle(network, output_directory, family.network, tracking, origin)


def convert_tracking_constants(penalty_k: float, window_influence: float, lr: float) -> TrackingSettings:
    """Our nearest settings to pysot's constants.

    pysot adds its window to the score, and we multiply by ours. The two agree on how much better a candidate at the
    edge of the grid, 96 of 255 pixels out, must score to beat one in the middle.
    """
    margin = window_influence / (1 - window_influence)
    influence = min(margin / math.sin(96 / 255 * math.pi) ** 2, 1)
    # These scores are not calibrated, so they say nothing about a lost target.
    values = {"window_influence": influence, "change_penalty": penalty_k, "size_rate": lr}
    return TrackingSettings().override({**values, "sure_above": 0, "lost_below": 0, "brighten_to": 0, "adjust_rate": 0})


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a bare state dict or of a training snapshot. Code in the file is rejected, never run."""
    with path.open("rb") as stream:
        try:
            stored = torch.load(stream, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError, ValueError, struct.error):
            raise ValueError(f"{path} is truncated, is not a checkpoint, or holds code as well as weights") from None
    weights = stored.get("state_dict", stored) if isinstance(stored, dict) else None
    if not isinstance(weights, dict):
        raise ValueError(f"{path} holds no named weights")
    return {str(name).removeprefix("module."): each for name, each in weights.items() if isinstance(each, Tensor)}


def convert_weights(weights: dict[str, Tensor]) -> tuple[Family, SiameseNetwork]:
    """Our network with the same outputs as the authors' has with these weights."""
    families = [each for each in (SIAMRPN, SIAMBAN) if any(name.startswith(f"{each.head}.") for name in weights)]
    if len(families) != 1:
        raise ValueError("it does not have the head of either")
    family, source = families[0], _WeightReader(weights)
    network = build_network(family.network)
    state = network.state_dict()
    for name in state:
        if name.startswith("backbone.") and not name.endswith("num_batches_tracked"):
            state[name] = source.take(name, *state[name].shape)
    for fusion, source_name in (("score_fusion", "cls_weight"), ("box_fusion", "loc_weight")):
        if f"{family.head}.{source_name}" in weights:  # otherwise the levels keep equal weights
            state[fusion] = source.take(f"{family.head}.{source_name}", LEVEL_COUNT)
    for index in range(LEVEL_COUNT):
        level = _convert_level(source, family, index, state[f"levels.{index}.neck.0.weight"].shape[1])
        state |= {f"levels.{index}.{name}": tensor for name, tensor in level.items()}
    network.load_state_dict(state)
    if source.unused:
        logger.warning("ignoring %d tensors of the checkpoint, such as %s", len(source.unused), min(source.unused))
    return family, network.eval()


class _WeightReader:
    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = weights
        self.unused = {name for name in weights if not name.endswith("num_batches_tracked")}

    def take(self, name: str, *shape: int) -> Tensor:
        if name not in self._weights:
            raise ValueError(f"it lacks {name}")
        tensor = self._weights[name]
        if tensor.shape != shape:
            raise ValueError(f"{name} has shape {tuple(tensor.shape)}, not {shape}")
        if not tensor.isfinite().all():
            raise ValueError(f"{name} is not finite")
        self.unused.discard(name)
        return tensor.float()

    def take_conv_norm(self, prefix: str, channels: int, kernel: int) -> dict[str, Tensor]:
        norm = {f"1.{name}": self.take(f"{prefix}.1.{name}", WIDTH) for name in NORM_TENSORS}
        return {"0.weight": self.take(f"{prefix}.0.weight", WIDTH, channels, kernel, kernel), **norm}


def _convert_level(source: _WeightReader, family: Family, index: int, channels: int) -> dict[str, Tensor]:
    source_name = f"{family.head}.{family.level}{index + 2}"
    parts = {"neck": source.take_conv_norm(f"neck.downsample{index + 2}.downsample", channels, 1)}
    for part in ("kernel", "search"):  # we run the score and box branches as one convolution
        score, box = (
            source.take_conv_norm(f"{source_name}.{branch}.conv_{part}", WIDTH, 3) for branch in ("cls", "loc")
        )
        parts[part] = {name: torch.cat([score[name], box[name]]) for name in score}
    priors = 5 if family is SIAMRPN else 1
    for part, branch, outputs in (("score", "cls", 2 * priors), ("box", "loc", 4 * priors)):
        head = parts[part] = source.take_conv_norm(f"{source_name}.{branch}.head", WIDTH, 1)
        head["0.weight"] = head["0.weight"] * KERNEL_CELL_COUNT  # their correlation is a sum, ours a mean
        head["3.weight"] = source.take(f"{source_name}.{branch}.head.3.weight", outputs, WIDTH, 1, 1)
        head["3.bias"] = source.take(f"{source_name}.{branch}.head.3.bias", outputs)
    for name in ("3.weight", "3.bias"):
        background, target = parts["score"][name].chunk(2)
        parts["score"][name] = target - background  # a softmax over two classes is the sigmoid of their difference
        if family is SIAMBAN:
            parts["box"][name] = parts["box"][name] * source.take("head.loc_scale", LEVEL_COUNT)[index]
    return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}
