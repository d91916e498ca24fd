"""What differs between training a tracker network and training an appearance embedding."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, Protocol

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from siam_tracker_core.bundle import APPEARANCE_WEIGHTS, Bundle, load_bundle
from siam_tracker_core.nn import build_network
from siam_tracker_core.nn.architectures import build_appearance_network
from siam_tracker_core.nn.correlation import AnchorNetwork
from siam_tracker_core.nn.graphs import check_trainable, load_network, load_weights
from siam_tracker_core.nn.light import LightNetwork
from siam_tracker_training.config import TrainConfig
from siam_tracker_training.data.identities import IdentityBatch, IdentityDataset, collate_identities
from siam_tracker_training.data.pairs import PairBatch, PairDataset, collate_pairs
from siam_tracker_training.engine.checkpoints import CLASS_CENTERS_KEY
from siam_tracker_training.engine.identity_loss import compute_identity_losses
from siam_tracker_training.engine.loss import compute_losses

CALIBRATION_PAIR_COUNT = 96
CALIBRATION_SAMPLE_COUNT = 32  # of up to seven crops each


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    @property
    def dataset(self) -> Dataset[Any]: ...

    @property
    def collate(self) -> Callable[[list[Any]], tuple[Tensor, ...]]:
        """Turns samples into a named tuple of tensors."""

    def compute_losses(self, model: nn.Module, batch: Any) -> dict[str, Tensor]:
        """`loss` and other metrics. `model` is `network`, wrapped for mixed precision and several processes."""

    def create_calibration_inputs(self) -> tuple[Tensor, ...] | None:
        """Typical inputs for int8 quantization, or None if the network is not quantized."""


class TrackerTask:
    def __init__(self, config: TrainConfig, parent: Bundle | None, pretrained: bool) -> None:
        self._objective = config.objective
        self.network = build_network(config.network, pretrained)
        # A point has an IoU of 0 with every box, so the first candidate would always be the positive one.
        if config.objective.labels == "anchors" and not isinstance(self.network, AnchorNetwork):
            raise ValueError("objective.labels=anchors needs network.architecture=anchors: set objective.labels=shapes")
        if parent:
            load_weights(self.network, parent, allow_missing=bool(config.grow_from))
        self.collate = collate_pairs
        self.dataset = PairDataset(config.data, self.network.template_px, self.network.search_px, config.seed)

    def run_model(self, model: nn.Module, batch: PairBatch) -> Any:
        templates, searches = _convert_to_planes(batch.templates), _convert_to_planes(batch.searches)
        return model(templates, batch.template_sizes, searches, batch.blends)

    def compute_losses(self, model: nn.Module, batch: PairBatch) -> dict[str, Tensor]:
        candidates = self.run_model(model, batch)
        return compute_losses(self._objective, candidates, self.network.priors, batch.boxes, batch.present)

    def create_calibration_inputs(self) -> tuple[Tensor, ...] | None:
        if not isinstance(self.network, LightNetwork):
            return None
        batch = collate_pairs(self.dataset.generate_pairs(CALIBRATION_PAIR_COUNT))
        return tuple(tensor[:CALIBRATION_PAIR_COUNT] for tensor in batch[:3])


class AppearanceTask:
    def __init__(self, config: TrainConfig, parent: Bundle | None, pretrained: bool) -> None:
        self.network = build_appearance_network(config.network, pretrained and not parent)
        if parent:
            self._load_parent_weights(parent, bool(config.grow_from))
        self.collate = collate_identities
        self.dataset = IdentityDataset(config.data, self.network.crop_size, config.seed)
        # The axis of size 1 keeps Muon from orthogonalizing this table, whose rows are independent.
        self._class_centers = nn.Parameter(0.01 * torch.randn(self.dataset.class_count, 1, self.network.dimension))
        self.network.register_parameter(CLASS_CENTERS_KEY, self._class_centers)

    def compute_losses(self, model: nn.Module, batch: IdentityBatch) -> dict[str, Tensor]:
        embeddings = model(_convert_to_planes(batch.crops))
        return compute_identity_losses(embeddings, batch.labels, self._class_centers[:, 0])

    def create_calibration_inputs(self) -> tuple[Tensor, ...]:
        return (collate_identities([self.dataset[index] for index in range(CALIBRATION_SAMPLE_COUNT)]).crops,)

    def _load_parent_weights(self, parent: Bundle, backbone_only: bool) -> None:
        if not backbone_only:
            weights = parent.find_appearance_bundle().read(APPEARANCE_WEIGHTS)
            self.network.load_state_dict(safetensors.torch.load(weights))
        elif isinstance(tracker := load_network(parent), LightNetwork):
            self.network.backbone.load_state_dict(tracker.backbone.state_dict())
        else:
            raise ValueError(f"grow_from must be a light or accurate model, and {parent.directory} is neither")


def resolve_parent(config: TrainConfig) -> tuple[TrainConfig, Bundle | None]:
    """The bundle of `start_from`, `grow_from` or `distill_from`, and the config with the values that it supplies."""
    names = [name for name in (config.start_from, config.grow_from, config.distill_from) if name]
    if len(names) > 1:
        raise ValueError("give only one of start_from, grow_from and distill_from")
    if not names:
        if config.network.get("second_opinion"):
            raise ValueError("network.second_opinion never learns: give grow_from a light model, or set it to false")
        if config.network.get("slim"):
            raise ValueError("network.slim has no ImageNet weights: train without it, then use distill_from")
        return config, None
    parent = load_bundle(names[0])
    check_trainable(parent)
    if config.grow_from:
        return inherit_slim(config, parent.network), parent
    if config.task == "appearance":
        config = replace(config, network=(parent.find_appearance_bundle().appearance or {})["network"])
    else:
        config = replace(config, network=parent.network, tracking=asdict(parent.tracking) | config.tracking)
    if not config.distill_from:
        return config, parent
    if config.network.get("slim") or config.network.get("architecture") != "light":
        raise ValueError(f"distill_from needs task=tracker and a light network that is not slim yet, got {names[0]}")
    return replace(config, network={**config.network, "slim": True}), parent


def inherit_slim(config: TrainConfig, source: Mapping[str, Any]) -> TrainConfig:
    """The config with `network.slim` as in `source`, which describes the network that supplies the weights."""
    network = {name: value for name, value in config.network.items() if name != "slim"}
    return replace(config, network=network | ({"slim": source["slim"]} if "slim" in source else {}))


def create_task(config: TrainConfig, parent: Bundle | None = None, pretrained: bool = False) -> Task:
    """`parent` comes from `resolve_parent`. `pretrained` downloads ImageNet weights."""
    torch.manual_seed(config.seed)
    if config.task == "appearance":
        return AppearanceTask(config, parent, pretrained)
    return TrackerTask(config, parent, pretrained)


def _convert_to_planes(crops: Tensor) -> Tensor:
    return crops.float().permute(0, 3, 1, 2)
