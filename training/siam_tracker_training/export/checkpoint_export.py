"""Bundles from checkpoints and from other bundles, with weight averaging and box scaling."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from siam_tracker_core.bundle import Bundle, load_bundle
from siam_tracker_core.common.settings import REMOVED_SETTINGS, TrackingSettings
from siam_tracker_core.nn import SiameseNetwork, build_network
from siam_tracker_core.nn.appearance import AppearanceNetwork
from siam_tracker_core.nn.architectures import build_appearance_network
from siam_tracker_core.nn.graphs import load_network
from siam_tracker_core.nn.light import LightNetwork
from siam_tracker_training.config import add_missing_defaults
from siam_tracker_training.engine.checkpoints import CHECKPOINT_NAME, CLASS_CENTERS_KEY, load_checkpoint
from siam_tracker_training.export.bundle_export import export_appearance_bundle, export_bundle

BOX_SCALE_RANGE = (0.5, 2.0)


@dataclass(frozen=True)
class TrainedModel:
    network: SiameseNetwork | AppearanceNetwork
    description: Mapping[str, Any]
    tracking: Mapping[str, Any]  # settings that replace the defaults, or for an embedding those of `parent`
    origin: Mapping[str, Any]
    calibration: Sequence[Tensor] | None
    parent: Bundle | None  # supplies the network that was not trained: the embedding, or the tracker

    def export(self, output_directory: Path, compact: bool = False) -> Bundle:
        network, origin, calibration = self.network, self.origin, self.calibration
        if isinstance(network, AppearanceNetwork):
            parent = self.parent or load_bundle()
            parent = replace(parent, tracking=parent.tracking.override(self.tracking))
            return export_appearance_bundle(network, output_directory, parent, origin, compact, calibration)
        settings = TrackingSettings().override(self.tracking)
        return export_bundle(
            network, output_directory, self.description, settings, origin, compact, calibration, self.parent
        )


def export_sources(
    sources: Sequence[Path],
    output_directory: Path,
    compact: bool = False,
    weights: Sequence[float] | None = None,
    box_scale: float = 1.0,
) -> Bundle:
    """Each source is a checkpoint, a run's directory or a bundle. Several are averaged, by default equally."""
    weights = weights or [1.0] * len(sources)
    if len(weights) != len(sources) or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(f"give one positive --weight for each of the {len(sources)} sources, got {list(weights)}")
    if not BOX_SCALE_RANGE[0] <= box_scale <= BOX_SCALE_RANGE[1]:
        raise ValueError(f"--box-scale must be from {BOX_SCALE_RANGE[0]} to {BOX_SCALE_RANGE[1]}, got {box_scale}")
    models = [load_trained_model(source) for source in sources]
    inputs = [*sources, *(model.parent.directory for model in models if model.parent)]
    if output_directory.resolve() in (path.resolve() for path in inputs):
        raise ValueError(f"{output_directory} is an input: choose another directory for the output")
    model = average_models(models, weights) if len(models) > 1 else models[0]
    if box_scale != 1:
        if not isinstance(model.network, LightNetwork):
            raise ValueError("--box-scale applies only to the light and accurate tracker networks")
        model.network.scale_boxes(box_scale)
        model = replace(model, origin={**model.origin, "box_scale": box_scale * model.origin.get("box_scale", 1)})
    return model.export(output_directory, compact)


def load_trained_model(source: Path) -> TrainedModel:
    path = source / CHECKPOINT_NAME if source.is_dir() else source
    if path.is_file() or source.suffix == ".pt":
        return restore_trained_model(load_checkpoint(path))
    bundle = load_bundle(str(source) if not source.exists() else source)  # only a string can name a shipped model
    return TrainedModel(load_network(bundle), bundle.network, asdict(bundle.tracking), bundle.origin, None, bundle)


def restore_trained_model(state: Mapping[str, Any]) -> TrainedModel:
    """From the content of a checkpoint."""
    config = add_missing_defaults(state["config"])
    is_appearance, is_distilled = config["task"] == "appearance", bool(config["distill_from"])
    network = build_appearance_network(config["network"]) if is_appearance else build_network(config["network"])
    network.load_state_dict({name: tensor for name, tensor in state["weights"].items() if name != CLASS_CENTERS_KEY})
    origin = {
        "pairs": state["step"] * config["batch"] * state["processes"],
        "data": {name: source["weight"] for name, source in config["data"]["sources"].items() if source["weight"] > 0},
        **({} if is_appearance or is_distilled else {"objective": config["objective"]}),
        **({"distilled": True} if is_distilled else {}),
        "optimiser": config["optimiser"],
        "seed": config["seed"],
        "started_from": state["started_from"] or ("ImageNet backbone" if config["pretrained"] else "random weights"),
    }
    tracking = {name: value for name, value in config["tracking"].items() if name not in REMOVED_SETTINGS}
    parent = load_bundle(state["parent"]) if state.get("parent") else None
    return TrainedModel(network, config["network"], tracking, origin, state["calibration"], parent)


def average_models(models: Sequence[TrainedModel], weights: Sequence[float]) -> TrainedModel:
    """The first model with the weighted mean of all parameters, which suits only runs from the same initial weights."""
    states = [model.network.state_dict() for model in models]
    shapes = [{name: tensor.shape for name, tensor in state.items()} for state in states]
    if mismatches := [index for index, each in enumerate(shapes) if each != shapes[0]]:
        raise ValueError(f"cannot average: source {mismatches[0] + 1} has another network than source 1")
    fractions = torch.tensor(weights) / sum(weights)
    for name, tensor in states[0].items():
        if tensor.is_floating_point():
            tensor.copy_(torch.tensordot(fractions, torch.stack([state[name] for state in states]), 1))
    origins = [{"weight": weight, **model.origin} for model, weight in zip(models, weights, strict=True)]
    calibration = next((model.calibration for model in models if model.calibration), None)
    return replace(models[0], origin={"mean_of": origins}, calibration=calibration)
