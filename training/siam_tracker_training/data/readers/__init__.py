"""Datasets, read as their makers ship them. `docs/data.md` shows the layouts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from siam_tracker_training.data.readers import benchmarks, clips, coco, ilsvrc, masks, mot, portraits, yolo, youtube_bb
from siam_tracker_training.data.tracks import AnnotatedTrack

READERS: dict[str, Callable[[Path], Iterable[AnnotatedTrack]]] = {
    "clips": clips.read_clips,
    "got10k": benchmarks.read_got10k,
    "lasot": benchmarks.read_lasot,
    "trackingnet": benchmarks.read_trackingnet,
    "vid": ilsvrc.read_vid,
    "det": ilsvrc.read_det,
    "youtube_bb": youtube_bb.read_youtube_bb,
    "mot": mot.read_mot,
    "masks": masks.read_masks,
    "yolo": yolo.read_yolo,
    "coco": coco.read_coco,
    "market1501": portraits.read_market1501,
    "lfw": portraits.read_lfw,
    "eth80": portraits.read_eth80,
}


def read_tracks(format_name: str, directory: Path) -> list[AnnotatedTrack]:
    """Every object of a dataset. An annotation without its image fails here, not in the middle of a run."""
    if format_name not in READERS:
        raise ValueError(f"unknown data format {format_name!r}: choose from {', '.join(READERS)}")
    if not directory.is_dir():
        raise FileNotFoundError(f"no such data directory: {directory}")
    tracks = list(READERS[format_name](directory))
    if not tracks:
        raise ValueError(f"{directory} holds no objects in the {format_name!r} layout, which docs/data.md shows")
    return tracks
