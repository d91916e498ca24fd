"""A run's resumable state, in one file that holds only tensors and plain values."""

from __future__ import annotations

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from siam_tracker_core.common.files import write_atomically

CHECKPOINT_NAME = "checkpoint.pt"
FORMAT_VERSION = 2
CLASS_CENTERS_KEY = "class_centers"  # among the weights of an appearance run; only training uses it


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch reports a failed write as a RuntimeError without its cause
    torch.save({"format_version": FORMAT_VERSION, **state}, buffer)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """The stored state, migrated to `FORMAT_VERSION`."""
    with path.open("rb") as stream:
        try:
            if entry := zipfile.ZipFile(stream).testzip():  # torch stores checksums, but does not verify them
                raise zipfile.BadZipFile(entry)
            stream.seek(0)
            state = torch.load(stream, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, OSError, ValueError):
            raise ValueError(f"{path} is corrupt or is not a training checkpoint") from None
    if not isinstance(state, dict) or state.get("format_version") not in (1, FORMAT_VERSION) or "step" not in state:
        raise ValueError(f"{path} is not a training checkpoint of format 1 or {FORMAT_VERSION}")
    if state.pop("format_version") == 1:
        _migrate_muon_state(state["optimiser"]["state"])
    return state


def _migrate_muon_state(parameter_states: dict[int, dict[str, Any]]) -> None:
    """Format 1 holds the same moving average as timm's Muon, under the key `momentum`."""
    for index, parameter_state in parameter_states.items():
        if "momentum" in parameter_state:
            parameter_states[index] = {"momentum_buffer": parameter_state["momentum"]}
