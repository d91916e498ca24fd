"""The node's own parameters, with their defaults, ranges and descriptions. The launch file reads them too."""

from __future__ import annotations

from dataclasses import Field, dataclass, field, fields
from typing import Any

from siam_tracker_core import TrackingSettings
from siam_tracker_core.backends import BACKEND_NAMES
from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.inference.model import MAX_THREAD_COUNT
from siam_tracker_core.streaming.options import StreamOptions
from siam_tracker_core.tracking.tracker import MAX_TARGET_COUNT

TRACKING_PREFIX = "tracking."


def _parameter(default: Any, meaning: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"meaning": meaning, **metadata})


@dataclass(frozen=True)
class NodeValues:
    autostart: bool = _parameter(True, "Configure and activate at start-up.", read_only=True)
    fast_paths: bool = _parameter(True, "Use rclpy's private interfaces where they pass a check.", read_only=True)
    model: str = _parameter(DEFAULT_MODEL, "A shipped model's name or a bundle's directory.")
    backend: str = _parameter("auto", f"One of {', '.join(BACKEND_NAMES)}. Only auto falls back.")
    threads: int = _parameter(1, "Threads for the network on the CPU.", low=1, high=MAX_THREAD_COUNT)
    max_targets: int = _parameter(
        StreamOptions.max_targets, "Further targets are rejected.", low=1, high=MAX_TARGET_COUNT
    )
    history_mb: int = _parameter(StreamOptions.history_mb, "Memory for frames kept for late boxes.", low=0, high=65_536)
    answer_early: bool = _parameter(
        StreamOptions.answer_early, "Publish ~/tracks before the network runs, from a cross-correlation."
    )
    image_timeout_s: float = _parameter(5.0, "Log a warning after this long without an image.", low=0.1, high=3600)
    rectified: bool = _parameter(False, "The images are undistorted already: use CameraInfo's P, not K and D.")
    pose_target: str = _parameter("", "The id for ~/pose; empty means the target that an init box started last.")
    target_height_m: float = _parameter(
        0.0, "The targets' height, which gives their range where no depth images arrive; 0 is off.", low=0, high=1000
    )
    detection_min_score: float = _parameter(
        StreamOptions.detection_min_score, "The minimum score to start or move a track.", low=0, high=1
    )
    detection_classes: str = _parameter("", "The detector's classes to use, separated by commas; empty means all.")
    detection_timeout_s: float = _parameter(
        StreamOptions.detection_timeout_s, "Remove a detector's target that it omits this long.", low=0, high=10**6
    )
    forget_after_frames: int = _parameter(
        StreamOptions.forget_after_frames, "Remove a detector's target once it is lost this long.", low=1, high=10**6
    )

    def __post_init__(self) -> None:
        if self.backend not in BACKEND_NAMES:
            raise ValueError(f"parameter backend must be one of {', '.join(BACKEND_NAMES)}, got {self.backend!r}")

    @property
    def stream(self) -> StreamOptions:
        return StreamOptions(**{each.name: getattr(self, each.name) for each in fields(StreamOptions)})


PARAMETER_FIELDS: dict[str, Field[Any]] = {
    **{each.name: each for each in fields(NodeValues)},
    **{TRACKING_PREFIX + each.name: each for each in fields(TrackingSettings)},
}


def convert_value(name: str, value: Any) -> Any:
    """The value in the parameter's type, or a ValueError. YAML reads `1` as an integer, also for a float or a name."""
    type_name, metadata = PARAMETER_FIELDS[name].type, PARAMETER_FIELDS[name].metadata
    is_number = type(value) in (int, float)
    if type_name == "str":
        if name == "detection_classes" and hasattr(value, "__iter__") and not isinstance(value, str):
            return ",".join(map(str, value))
        if isinstance(value, str) or type(value) is int:
            return str(value)
        expected = "a string"
    elif type_name == "bool":
        if isinstance(value, bool):
            return value
        expected = "true or false"
    else:
        low, high, is_integer = metadata["low"], metadata["high"], type_name == "int"
        if is_number and low <= value <= high and not (is_integer and value % 1):
            return int(value) if is_integer else float(value)
        expected = f"{'an integer' if is_integer else 'a number'} from {low} to {high}"
    raise ValueError(f"parameter {name} must be {expected}, got {value!r}")
