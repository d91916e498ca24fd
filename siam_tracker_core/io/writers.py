"""Writes results as CSV and as masks, and checks that no output replaces what a user needs."""

from __future__ import annotations

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from siam_tracker_core.common.geometry import Box
from siam_tracker_core.io.bags import BAG_SUFFIXES
from siam_tracker_core.io.box_files import RESULT_COLUMNS, read_box_table
from siam_tracker_core.io.frame_source import SourceFrame
from siam_tracker_core.io.images import IMAGE_SUFFIXES, format_frame_name, write_mask
from siam_tracker_core.io.playback import Results

FrameWriter = Callable[[SourceFrame, Results], None]

_INPUT_SUFFIXES = (*BAG_SUFFIXES, *IMAGE_SUFFIXES, ".json", ".xml", ".yaml")


class CsvWriter:
    def __init__(self, stream: TextIO, has_timestamps: bool = False, is_live: bool = False) -> None:
        """`is_live` flushes after each frame, for a program that reads the other end of a pipe."""
        self._stream, self._has_timestamps, self._is_live = stream, has_timestamps, is_live
        self._writer = csv.writer(stream, lineterminator="\n")
        self._writer.writerow([*RESULT_COLUMNS, "time"] if has_timestamps else RESULT_COLUMNS)

    def write_frame(self, frame: SourceFrame, results: Results) -> None:
        time_cells = [format_time(frame.time_s)] if self._has_timestamps else []
        for target_id, result in results.items():
            self._writer.writerow(
                [frame.number, target_id, *format_result(result.box, result.score, result.found), *time_cells]
            )
        if self._is_live:
            self._stream.flush()


class MaskWriter:
    """Writes `ID/FRAME.png` for each row of the CSV; all black where the target is lost."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def write_frame(self, frame: SourceFrame, results: Results) -> None:
        for target_id, result in results.items():
            path = self._directory / str(target_id) / format_frame_name(frame.number, ".png")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_mask(path, np.zeros(frame.image.shape[:2], bool) if result.mask is None else result.mask)


def format_result(box: Box, score: float, is_found: bool) -> list[str]:
    """The cells of RESULT_COLUMNS from `x` on."""
    return [*(f"{value:.2f}" for value in box), f"{score:.3f}", str(int(is_found))]


def format_time(time_s: float | None) -> str:
    return "" if time_s is None else f"{time_s:.6f}"


def check_outputs(source: Path | None, files: Sequence[Path], mask_directory: Path | None = None) -> None:
    """Rejects, before any work, an output that cannot be written, or would replace user data or another output."""
    outputs = [*files, mask_directory] if mask_directory else files
    for index, output in enumerate(outputs):
        if not output.parent.is_dir():
            raise FileNotFoundError(f"cannot write {output}: there is no directory {output.parent}")
        if any(output.resolve() == other.resolve() for other in outputs[:index]):
            raise ValueError(f"{output} is named for two outputs")
    for output in files:
        if output.is_dir():
            raise IsADirectoryError(f"cannot write {output}: it is a directory")
        if output.is_file() and source and source.exists() and output.samefile(source):
            raise ValueError(f"{output} is the input: choose another name for the output")
        if output.is_file() and output.stat().st_size and _is_user_data(output):
            raise ValueError(f"{output} holds labels or input data: choose another name for the output, or delete it")
    if mask_directory and mask_directory.exists() and (mask_directory.is_file() or any(mask_directory.iterdir())):
        raise ValueError(f"{mask_directory} is not an empty directory: choose a new one for the masks")


def _is_user_data(path: Path) -> bool:
    """Whether the file is an image, a bag or annotations, as opposed to the output of an earlier run."""
    stem = path.stem.lower()
    if path.name.lower().endswith(_INPUT_SUFFIXES) or stem.startswith("groundtruth") or stem == "gt":
        return True
    with path.open("rb") as file:
        if file.read(64).startswith(",".join(RESULT_COLUMNS).encode()):
            return False
    try:
        read_box_table(path)
    except ValueError:
        return False
    return True
