"""A model on disk: ONNX graphs, the weights, and a JSON manifest that ties them together."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.common.settings import REMOVED_SETTINGS, TrackingSettings

FORMAT_VERSION = 2  # format 1 is format 2 without `appearance` and `memory_shape`
MANIFEST = "bundle.json"
# backends/graphs.py lists each graph's inputs and outputs.
TEMPLATE_GRAPH = "template.onnx"
SEARCH_GRAPH = "search.onnx"
SEGMENT_GRAPH = "segment.onnx"  # replaces those two in a model with masks
APPEARANCE_GRAPH = "appearance.onnx"
INT8_SUFFIX = ".int8.onnx"  # of a graph's optional int8 form, which the CPU backend prefers
INT8_SEARCH_GRAPH = f"search{INT8_SUFFIX}"
INT8_SEGMENT_GRAPH = f"segment{INT8_SUFFIX}"
INT8_APPEARANCE_GRAPH = f"appearance{INT8_SUFFIX}"
WEIGHTS = "weights.safetensors"
APPEARANCE_WEIGHTS = "appearance.safetensors"

SHIPPED_DIRECTORY = Path(__file__).parent / "models"
CROP_SIDES_PX = range(16, 2049)
MEMORY_DIMENSIONS = (range(1, 9), range(1, 2**15), range(1, 1025))


class _ShippedName(str):
    """Always means the shipped model, whatever the working directory holds."""


DEFAULT_MODEL: str = _ShippedName("light")


@dataclass(frozen=True)
class Bundle:
    directory: Path
    template_px: int
    search_px: int
    network: dict[str, Any]  # for siam_tracker_core.nn.build_network
    tracking: TrackingSettings
    origin: dict[str, Any]  # where the weights came from
    files: dict[str, str]  # SHA-256 by file name
    # The `network` and the `origin` of the appearance embedding. Without it, the default model's is used.
    appearance: dict[str, Any] | None = None
    memory_shape: tuple[int, ...] | None = None  # a model with masks has a memory of (views, rows, channels)

    @property
    def appearance_size(self) -> tuple[int, int]:
        """Width and height of the appearance graph's crops."""
        if not self.appearance:
            raise ValueError(f"{self.directory} has no appearance embedding")
        return self.appearance["network"]["width_px"], self.appearance["network"]["height_px"]

    def read(self, name: str) -> bytes:
        """A file's content, checked, so that graphs and weights of different models are never mixed."""
        content = (self.directory / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.files.get(name):
            raise ValueError(f"{self.directory / name} is corrupt or belongs to another model: copy the bundle again")
        return content

    def in_fp32(self) -> Bundle:
        """Without its int8 graphs, so that the CPU computes what torch and GPUs do."""
        return replace(self, files={name: sha for name, sha in self.files.items() if not name.endswith(INT8_SUFFIX)})

    def find_appearance_bundle(self) -> Bundle:
        """The bundle whose appearance embedding this one uses. It is in FP32 if this one is."""
        if self.appearance:
            return self
        default = load_bundle()
        return default.in_fp32() if self == self.in_fp32() else default

    def write(self, contents: Mapping[str, bytes]) -> Bundle:
        """Atomically stores this description with these files in `directory`."""
        check_destination(self.directory)
        files = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        manifest = {"format_version": FORMAT_VERSION, "colour_order": "bgr", **asdict(self), "files": files}
        del manifest["directory"]
        with write_atomically(self.directory) as directory:
            directory.mkdir()
            for name, content in {**contents, MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n"}.items():
                (directory / name).write_bytes(content)
        return _read_manifest(self.directory)


def check_destination(directory: Path) -> None:
    """A new bundle may replace an older one, and nothing else."""
    names = set(os.listdir(directory)) if directory.exists() else set()
    if names and not (MANIFEST in names and names <= {MANIFEST, *_read_manifest(directory).files}):
        raise ValueError(f"{directory} holds other files than a model bundle: choose a new or empty directory")


def list_shipped_models() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED_DIRECTORY.glob(f"*/{MANIFEST}"))


def load_bundle(model: str | os.PathLike[str] = DEFAULT_MODEL) -> Bundle:
    """A shipped model by name, or any bundle by its directory."""
    directory, shipped_names = Path(model).expanduser(), list_shipped_models()
    is_bundle = (directory / MANIFEST).is_file()
    if model in shipped_names:
        shipped = SHIPPED_DIRECTORY / model
        if is_bundle and not isinstance(model, _ShippedName) and not directory.samefile(shipped):
            raise ValueError(
                f"model {model!r} is both a shipped model and a bundle in the working directory: "
                f"write ./{model} for the bundle, or {shipped} for the shipped model"
            )
        return _read_manifest(shipped)
    if not is_bundle:
        names = ", ".join(shipped_names)
        raise ValueError(f"model {os.fspath(model)!r} is neither a directory with a {MANIFEST} nor one of: {names}")
    return _read_manifest(directory)


def _read_manifest(directory: Path) -> Bundle:
    path = directory / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"it has format {version}, and this release reads formats 1 to {FORMAT_VERSION}")
        if manifest["colour_order"] != "bgr":
            raise ValueError(f"colour_order must be bgr, got {manifest['colour_order']!r}")
        settings = {name: value for name, value in dict(manifest["tracking"]).items() if name not in REMOVED_SETTINGS}
        return Bundle(
            directory,
            *_validate_sides(manifest, "template_px", "search_px"),
            dict(manifest["network"]),
            TrackingSettings().override(settings),
            dict(manifest["origin"]),
            dict(manifest["files"]),
            _parse_appearance(manifest.get("appearance")),
            _parse_memory_shape(manifest.get("memory_shape")),
        )
    except KeyError as name:
        raise ValueError(f"{path} lacks {name}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot use {path}: {error}") from None


def _parse_appearance(section: dict[str, Any] | None) -> dict[str, Any] | None:
    if section is not None:
        _validate_sides(section["network"], "width_px", "height_px")
    return section


def _parse_memory_shape(shape: list[int] | None) -> tuple[int, ...] | None:
    if shape is None:
        return None
    if len(shape) != len(MEMORY_DIMENSIONS):
        raise ValueError(f"memory_shape must be [views, rows, channels], got {shape!r}")
    return tuple(map(_validate_integer, (f"memory_shape[{i}]" for i in range(len(shape))), shape, MEMORY_DIMENSIONS))


def _validate_sides(section: Mapping[str, Any], first: str, second: str) -> tuple[int, int]:
    first_px, second_px = (_validate_integer(name, section[name], CROP_SIDES_PX) for name in (first, second))
    return first_px, second_px


def _validate_integer(name: str, value: object, allowed: range) -> int:
    if not isinstance(value, int) or value not in allowed:
        raise ValueError(f"{name} must be an integer from {allowed[0]} to {allowed[-1]}, got {value!r}")
    return value
