"""What the dataset readers share: finding sequence directories and reading per-frame labels."""

import os
from pathlib import Path

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.files import sort_naturally
from siam_tracker_core.io.text_files import read_numbers, read_text


def list_subdirectories(directory: Path) -> list[Path]:
    """In natural order, without what archivers and file managers leave behind."""
    names = [entry.name for entry in os.scandir(directory) if entry.is_dir() and not entry.name.startswith((".", "__"))]
    return [directory / name for name in sort_naturally(names)]


def read_names(list_file: Path) -> list[str]:
    names = [line.strip() for line in read_text(list_file).splitlines() if line.strip()]
    if not names:
        raise ValueError(f"{list_file} names no sequence")
    return names


def list_sequence_directories(directory: Path) -> list[Path]:
    """The sequence directories that `list.txt` names, or without one, all that hold a `groundtruth.txt`."""
    if (directory / "list.txt").is_file():
        return [directory / name for name in read_names(directory / "list.txt")]
    found = [child for child in list_subdirectories(directory) if (child / "groundtruth.txt").is_file()]
    if not found:
        raise ValueError(f"{directory} has neither a list.txt nor directories with a groundtruth.txt")
    return found


def read_labels(path: Path, frame_count: int) -> Float64Array:
    """One number for each frame."""
    labels = read_numbers(path)
    if len(labels) != frame_count:
        raise ValueError(f"{path} has {len(labels)} values, expected {frame_count}")
    return labels
