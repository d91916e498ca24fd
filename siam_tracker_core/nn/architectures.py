"""Builds a network from its description in a training config or a bundle."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from siam_tracker_core.nn.accurate import AccurateNetwork
from siam_tracker_core.nn.appearance import AppearanceNetwork
from siam_tracker_core.nn.correlation import AnchorNetwork, PointNetwork
from siam_tracker_core.nn.light import LightNetwork
from siam_tracker_core.nn.network import SiameseNetwork

ARCHITECTURES: dict[str, Callable[..., SiameseNetwork]] = {
    "light": LightNetwork,
    "accurate": AccurateNetwork,
    "anchors": AnchorNetwork,
    "points": PointNetwork,
}

NetworkT = TypeVar("NetworkT")


def build_network(description: Mapping[str, Any], pretrained: bool = False) -> SiameseNetwork:
    """`description` holds `architecture` and that class's arguments. `pretrained` downloads ImageNet weights."""
    arguments = dict(description)
    name = arguments.pop("architecture", None)
    if name not in ARCHITECTURES:
        raise ValueError(f"unknown network.architecture {name!r}: choose from {', '.join(ARCHITECTURES)}")
    return _construct_network(name, ARCHITECTURES[name], arguments, pretrained)


def build_appearance_network(description: Mapping[str, Any], pretrained: bool = False) -> AppearanceNetwork:
    """`description` holds the arguments of `AppearanceNetwork`; its `architecture` is the tracker's, and is ignored."""
    arguments = {name: value for name, value in description.items() if name != "architecture"}
    return _construct_network("appearance", AppearanceNetwork, arguments, pretrained)


def _construct_network(
    name: str, constructor: Callable[..., NetworkT], arguments: Mapping[str, Any], pretrained: bool
) -> NetworkT:
    signature = inspect.signature(constructor)
    try:
        signature.bind(**arguments, pretrained=pretrained)
    except TypeError as error:
        raise ValueError(f"network {name!r}: {error}") from None
    for key, value in arguments.items():
        default = signature.parameters[key].default
        minimum = 0 if key == "depth" else 1
        if type(default) is int and not (type(value) is int and value >= minimum):
            raise ValueError(f"network.{key} must be an integer of at least {minimum}, got {value!r}")
    return constructor(**arguments, pretrained=pretrained)
