"""Everything that defines a training run. A file may begin from a shipped config with `extends: NAME`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

import yaml
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from siam_tracker_core.common.errors import format_error
from siam_tracker_core.common.files import get_cache_directory
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.nn.labels import SHAPE_NORMS
from siam_tracker_core.nn.losses import LOSS_NAMES

SHIPPED_CONFIGS = {path.stem: path for path in sorted(Path(__file__).with_name("configs").glob("*.yaml"))}


def _number(default: float | None, low: float = 0, high: float = 1e9) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def _fraction(default: float | None) -> Any:
    return _number(default, 0, 1)


def _choice(default: str | None, *choices: str) -> Any:
    return field(default=default, metadata={"choices": choices})


@dataclass
class SourceConfig:
    format: str = MISSING  # a name in data.readers.READERS
    path: str = MISSING
    weight: float = _number(1.0)  # its sampling weight, whatever its size
    max_gap: int = _number(100)  # the maximum number of images between a pair's template and its search crop
    paste: float | None = _fraction(None)  # overrides augment.paste; video teaches more on its own background


@dataclass
class AugmentConfig:
    """Probabilities for each pair, unless stated otherwise. Data that is all real video needs less of each."""

    absent: float = _fraction(0.22)  # no target in the search crop
    distractor: float = _fraction(0.0)  # the search crop is centered on another object, of the same clip if possible
    paste: float = _fraction(0.8)  # an object that has a mask moves to another background
    part: float = _fraction(0.12)  # the target is a part of a still's object
    load: float = _fraction(0.0)  # the target carries another object, which belongs in its box
    clutter: float = _fraction(0.7)  # other objects are pasted nearby
    occlusion: float = _fraction(0.2)
    blend: float = _fraction(0.0)  # the template is blended with a later view, as template adjustment does
    drift: float = _fraction(0.0)  # the search crop, and mostly a blended view too, follow a box of the wrong size
    calm: float = _fraction(0.0)  # the target hardly changes, so its box should be the template's
    warp: float = _number(1.0, 0, 10)  # a factor on all rotation, stretching and elastic deformation
    scale: float = _number(0.15, 0, 10)  # standard deviation of the target's log size


@dataclass
class DataConfig:
    root: str = "data"  # for configs to refer to, as ${data.root}
    sources: dict[str, SourceConfig] = field(default_factory=dict)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    cache: str | None = None  # a directory for decoded patches, or "default" for the user's cache directory
    workers: int | None = _number(None, 0, 1024)  # loader processes for each trainer; default: 0, or up to 8 on a GPU


@dataclass
class ObjectiveConfig:
    labels: str = _choice("shapes", "shapes", "anchors")  # anchors are assigned by IoU
    inner_shape: str = _choice("rhombus", *SHAPE_NORMS)
    inner_radius: float = _number(0.3)  # in box sides
    outer_shape: str = _choice("rhombus", *SHAPE_NORMS)
    outer_radius: float = _number(0.6)
    positive_overlap: float = _fraction(0.6)
    negative_overlap: float = _fraction(0.3)
    classification: str = _choice("focal", "focal", "balanced")  # balanced: cross-entropy, half from each class
    classification_weight: float = _number(1.0)
    ranking_weight: float = _number(0.5)  # a softmax over the candidates and one "absent" class
    box_loss: str = _choice("diou", *LOSS_NAMES)
    box_weight: float = _number(4.0)
    regress_ignored: bool = True  # also regress boxes between the two shapes
    overlap_weight: float = _number(1.0)  # for networks that predict their own IoU


@dataclass
class OptimizerConfig:
    name: str = _choice("muon", "muon", "adamw", "sgd")
    rate: float = _number(3e-3)  # the peak learning rate
    backbone_share: float = _number(0.33)  # the ratio of the backbone's learning rate to `rate`
    backbone_from: float = _fraction(0.0)  # the fraction of the run after which the backbone learns
    frozen: list[str] | None = None  # names of modules that never learn; default: the backbone's first layers
    weight_decay: float = _number(0.03)
    gradient_limit: float = _number(10.0, 1e-9, math.inf)  # the gradient's norm is clipped to this
    # The schedule, in fractions of the run and ratios to `rate`: a warm-up, a plateau, a decay.
    warm_until: float = _fraction(0.005)
    start_share: float = _number(0.05)
    hold_until: float = _fraction(0.3)
    end_share: float = _number(0.01)
    geometric: bool = False  # decay exponentially, not linearly


@dataclass
class TrainConfig:
    task: str = _choice("tracker", "tracker", "appearance")  # which of a bundle's two networks learns
    network: dict[str, Any] = field(default_factory=lambda: {"architecture": "light"})
    tracking: dict[str, Any] = field(default_factory=dict)  # TrackingSettings for the bundle
    start_from: str | None = None  # a bundle to fine-tune; it brings its own network and tracking settings
    grow_from: str | None = None  # a bundle whose weights initialize those parts of `network` that it has too
    distill_from: str | None = None  # a bundle with a light network, which that network's slim form learns to reproduce
    pretrained: bool = True  # ImageNet weights for a new backbone, from huggingface.co
    data: DataConfig = field(default_factory=DataConfig)
    objective: ObjectiveConfig = field(default_factory=ObjectiveConfig)  # of the tracker
    optimiser: OptimizerConfig = field(default_factory=OptimizerConfig)
    steps: int = _number(8500, 1)
    batch: int = _number(32, 1, 100_000)  # pairs a step for each process
    seed: int = _number(0, 0, 2**63 - 1)
    mixed_precision: str | None = _choice(None, "no", "fp16", "bf16")  # default: the GPU's best, "no" on a CPU
    int8: bool = True  # light, accurate and the embedding also get an int8 graph, which CPUs run faster
    checkpoint_every: int = _number(250, 1)
    validation: str | None = None  # a directory of clips to track
    validate_every: int = _number(2000, 1)


def load_config(name_or_file: str, overrides: Sequence[str] = (), data_root: Path | None = None) -> TrainConfig:
    """A YAML file or the name of a shipped config, with overrides such as `optimiser.rate=1e-3`."""
    path = SHIPPED_CONFIGS.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise FileNotFoundError(f"no config file {name_or_file}; the shipped ones are {', '.join(SHIPPED_CONFIGS)}")
    for override in overrides:
        if "=" not in override:
            raise ValueError(f"override {override!r} must have the form name=value")
    try:
        merged = OmegaConf.merge(_read_file(path), OmegaConf.from_dotlist(list(overrides)))
        if data_root:
            merged.data.root = str(data_root).replace("${", "\\${")  # a path is not an interpolation
        config = OmegaConf.to_object(merged)
        assert isinstance(config, TrainConfig)
        if config.data.cache == "default":
            config.data.cache = str(get_cache_directory() / "patches")
        if config.mixed_precision == "False":  # YAML reads an unquoted `no` as a boolean
            config.mixed_precision = "no"
        _validate_fields(config, "")
        TrackingSettings().override(config.tracking)
    except (OmegaConfBaseException, yaml.YAMLError, TypeError, ValueError, OSError) as error:
        raise ValueError(f"config {path}: {format_error(error)}") from None
    return config


def add_missing_defaults(stored: dict[str, Any]) -> Any:
    """A checkpoint's config, with the keys that have been added since it was written."""
    return OmegaConf.to_container(_merge_with_defaults(stored))


def _merge_with_defaults(stored: Any) -> Any:
    return OmegaConf.merge(OmegaConf.structured(TrainConfig), stored)


def _read_file(path: Path) -> Any:
    with path.open("rb") as stream:  # the YAML reader decodes by the byte order mark
        stored = OmegaConf.load(stream)
    if not isinstance(stored, DictConfig):
        raise ValueError("it must hold lines of the form `name: value`, not a list")
    if "extends" not in stored:
        merged = _merge_with_defaults(stored)
    elif (parent := stored.pop("extends")) in SHIPPED_CONFIGS:
        merged = OmegaConf.merge(_read_file(SHIPPED_CONFIGS[parent]), stored)
    else:
        raise ValueError(f"extends must be one of {', '.join(SHIPPED_CONFIGS)}, got {parent!r}")
    for key in stored:
        if OmegaConf.is_missing(stored, key):  # `???` marks a required key, but a merge replaces it by the default
            merged[key] = MISSING
    return merged


def _validate_fields(section: Any, prefix: str) -> None:
    for each in fields(section):
        key, value = prefix + each.name, getattr(section, each.name)
        if is_dataclass(value):
            _validate_fields(value, f"{key}.")
        elif key == "data.sources":
            for name, source in value.items():
                _validate_fields(source, f"{key}.{name}.")
        elif value is None:
            continue
        elif (limits := each.metadata.get("range")) and not limits[0] <= value <= limits[1]:
            raise ValueError(f"{key} must be from {limits[0]:g} to {limits[1]:g}, got {value}")
        elif (choices := each.metadata.get("choices")) and value not in choices:
            raise ValueError(f"{key} must be one of {', '.join(choices)}, got {value!r}")
