"""The training splits of the large tracking benchmarks."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.datasets.got10k import load_got10k
from siam_tracker_core.datasets.lasot import load_lasot
from siam_tracker_core.io.box_files import read_boxes
from siam_tracker_training.data.readers.files import create_numbered_frames, list_file_names
from siam_tracker_training.data.tracks import AnnotatedTrack

logger = logging.getLogger(__name__)


def read_got10k(root: Path) -> Iterator[AnnotatedTrack]:
    for sequence in load_got10k(root, "train"):
        if sequence.withheld:
            raise ValueError(f"{sequence.box_file} has only a first box, as in the test split: give the train split")
        yield from _create_track(sequence.frames_path, sequence.boxes, first=1, digits=8)


def read_lasot(root: Path) -> Iterator[AnnotatedTrack]:
    if not (root / "testing_set.txt").is_file():
        logger.warning("%s has no testing_set.txt, so any test sequences in it are trained on too", root)
    for sequence in load_lasot(root, "train"):
        yield from _create_track(sequence.frames_path, sequence.boxes, 1, 8, category=sequence.name.rpartition("-")[0])


def read_trackingnet(root: Path) -> Iterator[AnnotatedTrack]:
    """The chunks `TRAIN_0` to `TRAIN_11` that are there, or one chunk's own directory."""
    for box_files in sorted(root.glob("TRAIN_*/anno")) or root.glob("anno"):
        for name in list_file_names(box_files, ".txt"):
            frames = box_files.parent / "frames" / name[: -len(".txt")]
            yield from _create_track(frames, read_boxes(box_files / name), first=0, digits=1)


def _create_track(
    directory: Path, boxes: Float64Array, first: int, digits: int, category: str = ""
) -> Iterator[AnnotatedTrack]:
    visible = np.flatnonzero(~np.isnan(boxes[:, 0]))
    if len(visible):
        frames = create_numbered_frames(directory, visible + first, digits, ".jpg")
        yield AnnotatedTrack(frames, boxes[visible].astype(np.float32), category=category)
