"""Keeps what is slow to derive from a dataset, outside the dataset's own directory."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.files import get_cache_directory, write_atomically

_SIZE_FILE = ".size"  # the total bytes of an entry's other files, which exposes one that is missing or truncated


def get_cached_directory(kind: str, sources: Sequence[str | Path], fill: Callable[[Path], None]) -> Path:
    """The directory that `fill` wrote for these files. It is written again if one of them changes, or it is corrupt."""
    states = [(os.path.basename(each), (state := os.stat(each)).st_size, state.st_mtime_ns) for each in sources]
    key = ascii((os.path.realpath(sources[0]), states))
    directory = get_cache_directory() / kind / hashlib.sha256(key.encode()).hexdigest()[:32]
    if not _is_intact(directory):
        try:
            with write_atomically(directory) as temporary_directory:
                temporary_directory.mkdir()
                fill(temporary_directory)
                (temporary_directory / _SIZE_FILE).write_bytes(_compute_size(temporary_directory))
                if _is_intact(directory):  # another process of this run was faster, and may be reading it
                    raise FileExistsError(directory)
        except OSError:
            if not _is_intact(directory):
                raise
    return directory


def get_cached_array(kind: str, sources: Sequence[str], derive: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    def fill(directory: Path) -> None:
        np.save(directory / "array.npy", derive())

    directory = get_cached_directory(kind, sources, fill)
    try:
        return np.asarray(np.load(directory / "array.npy"))
    except ValueError:
        shutil.rmtree(directory)
        return np.asarray(np.load(get_cached_directory(kind, sources, fill) / "array.npy"))


def _is_intact(directory: Path) -> bool:
    try:
        return (directory / _SIZE_FILE).read_bytes() == _compute_size(directory)
    except FileNotFoundError:
        return False


def _compute_size(directory: Path) -> bytes:
    return b"%d" % sum(entry.stat().st_size for entry in os.scandir(directory) if entry.name != _SIZE_FILE)
