"""Declares the node's parameters, and keeps their current values."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from siam_tracker_core import TrackingSettings
from siam_tracker_core.common.settings import REMOVED_SETTINGS
from siam_tracker_ros.parameter_values import PARAMETER_FIELDS, TRACKING_PREFIX, NodeValues, convert_value
from siam_tracker_ros.rclpy_internals.node_access import get_override_names

_READ_WHEN_CONFIGURING = ("model", "backend", "threads")

logger = logging.getLogger(__name__)


class Parameters:
    """`tracking` exists while a model is loaded, since its bundle gives the defaults."""

    def __init__(self, node: Node, on_change: Callable[[], None]) -> None:
        self._node, self._on_change = node, on_change
        self.tracking: TrackingSettings | None = None
        self._check_override_names()
        self.values = NodeValues(**self._declare_fields(NodeValues(), ""))
        node.add_on_set_parameters_callback(self._apply_changes)

    def declare_tracking(self, defaults: TrackingSettings) -> None:
        try:
            self.tracking = defaults.override(self._declare_fields(defaults, TRACKING_PREFIX))
        except ValueError:
            self.undeclare_tracking()
            raise

    def undeclare_tracking(self) -> None:
        self.tracking = None
        for name in self._node.get_parameters_by_prefix(TRACKING_PREFIX.rstrip(".")):
            self._node.undeclare_parameter(TRACKING_PREFIX + name)

    def _declare_fields(self, defaults: Any, prefix: str) -> dict[str, Any]:
        values = {}
        for each in fields(defaults):
            name, metadata = prefix + each.name, each.metadata
            # Dynamic typing lets `convert_value` accept 1 for 1.0, which rclpy would reject.
            descriptor = ParameterDescriptor(
                description=metadata["meaning"], read_only=metadata.get("read_only", False), dynamic_typing=True
            )
            if each.type == "int":
                limits = IntegerRange(from_value=int(metadata["low"]), to_value=int(metadata["high"]))
                descriptor.integer_range = [limits]
            elif each.type == "float":
                limits = FloatingPointRange(from_value=float(metadata["low"]), to_value=float(metadata["high"]))
                descriptor.floating_point_range = [limits]
            try:
                value = self._node.declare_parameter(name, getattr(defaults, each.name), descriptor).value
            except ParameterException as error:
                raise ValueError(f"invalid parameter {name}: {error.args[0]}") from None
            values[each.name] = convert_value(name, value)
        return values

    def _check_override_names(self) -> None:
        """ROS ignores a misspelled name. One that resembles none of ours may be for another node, under `/**`."""
        for name in get_override_names(self._node):
            if name in PARAMETER_FIELDS or self._node.has_parameter(name):
                continue
            similar = get_close_matches(name, PARAMETER_FIELDS, 1, cutoff=0.8) or get_close_matches(
                TRACKING_PREFIX + name, PARAMETER_FIELDS, 1, cutoff=0.9
            )
            is_removed = name.removeprefix(TRACKING_PREFIX) in REMOVED_SETTINGS
            if (similar or name.startswith(TRACKING_PREFIX)) and not is_removed:
                raise ValueError(f"unknown parameter {name}" + (f": did you mean {similar[0]}?" if similar else ""))
            logger.warning("ignoring the unknown parameter %s", name)

    def _apply_changes(self, changes: Sequence[Parameter]) -> SetParametersResult:
        """Validates and applies in one callback, since Humble has no later one."""
        try:
            values = {
                each.name: convert_value(each.name, each.value) for each in changes if each.name in PARAMETER_FIELDS
            }
            own = {name: value for name, value in values.items() if not name.startswith(TRACKING_PREFIX)}
            tracking = {name.removeprefix(TRACKING_PREFIX): value for name, value in values.items() if name not in own}
            for name in _READ_WHEN_CONFIGURING:
                if self.tracking and name in own and own[name] != getattr(self.values, name):
                    raise ValueError(f"{name} can change only while the node is unconfigured")
            self.values, self.tracking = replace(self.values, **own), self.tracking and self.tracking.override(tracking)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._on_change()
        return SetParametersResult(successful=True)
