"""YouTube-BoundingBoxes: one CSV file, and the frames that its user could still download."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.datasets.targets import group_rows
from siam_tracker_training.data.readers.files import NumberedFrames
from siam_tracker_training.data.tracks import AnnotatedTrack

# The CSV file's columns, without the class's name. Video ids have 11 characters; "present" is cut to its "p".
_ROW = np.dtype(
    [("video", "S16"), ("ms", "i4"), ("category", "i2"), ("object", "i2"), ("presence", "S1"), ("edges", "f4", (2, 2))]
)
_COLUMNS = (0, 1, 2, 4, 5, 6, 7, 8, 9)

logger = logging.getLogger(__name__)


def read_youtube_bb(root: Path) -> Iterator[AnnotatedTrack]:
    """Frames are `<class id>/<video>_<ms>_<class id>_<object id>.jpg`. Many videos are gone, so any may be missing."""
    path = root / "yt_bb_detection_train.csv"
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    try:
        table = np.loadtxt(path, _ROW, delimiter=",", usecols=_COLUMNS, comments=None, ndmin=1, encoding="utf-8-sig")
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    present, found_count = (table["presence"] == b"p") & np.isfinite(table["edges"]).all((1, 2)), 0
    for category in np.unique(table["category"]).tolist():
        for track in _create_tracks(root / str(category), table[present & (table["category"] == category)]):
            found_count += len(track.images)
            yield track
    if found_count < present.sum():
        logger.warning("%s has frames for %d of its %d boxes; leaving out the others", root, found_count, present.sum())


def _create_tracks(directory: Path, table: NDArray[Any]) -> Iterator[AnnotatedTrack]:
    category, stored = directory.name, set(os.listdir(directory)) if directory.is_dir() else set()
    top_left, bottom_right = table["edges"].transpose(2, 0, 1)  # xmin, xmax, ymin, ymax
    boxes = np.hstack([top_left, bottom_right - top_left])
    times, videos, objects = table["ms"], table["video"], table["object"]
    for rows in group_rows(times, objects, videos):
        prefix, suffix = f"{videos[rows[0]].decode()}_", f"_{category}_{objects[rows[0]]}.jpg"
        kept = rows[[f"{prefix}{ms}{suffix}" in stored for ms in times[rows].tolist()]]
        if len(kept):
            frames = NumberedFrames(f"{directory}{os.sep}{prefix}", times[kept], 1, suffix)
            yield AnnotatedTrack(frames, boxes[kept], relative=True, category=category)
