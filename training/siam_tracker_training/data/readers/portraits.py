"""Sets that show each individual several times. The others of a set are its distractors."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from siam_tracker_core.io.images import list_images
from siam_tracker_training.data.readers.files import require_files, walk_directories
from siam_tracker_training.data.tracks import AnnotatedTrack

# Where the person or face stands in these sets' aligned images, as fractions of the sides.
MARKET_BOX = (0.14, 0.02, 0.72, 0.96)
LFW_BOX = (0.31, 0.25, 0.38, 0.5)


def read_market1501(root: Path) -> Iterator[AnnotatedTrack]:
    """`bounding_box_*/<person>_<camera>_*.jpg`; one track for each person in each camera."""
    for directory in (each for each in walk_directories(root) if each.name.startswith("bounding_box_")):
        for (person, *_), images in groupby(list_images(directory), lambda image: image.name.split("_")[:2]):
            if person not in ("-1", "0000"):  # false detections
                yield from _create_aligned_track(list(images), MARKET_BOX, identity=person)


def read_lfw(root: Path) -> Iterator[AnnotatedTrack]:
    """`<name>/<name>_0001.jpg`."""
    for directory in walk_directories(root):
        if directory != root:
            yield from _create_aligned_track(list_images(directory), LFW_BOX)


def read_eth80(root: Path) -> Iterator[AnnotatedTrack]:
    """`<object>/apple1-000-000.png` with `<object>/maps/apple1-000-000-map.png`."""
    for maps in walk_directories(root):
        if maps.name == "maps" and (images := list_images(maps.parent)):
            names = [f"{image.stem}-map.png" for image in images]
            require_files(maps, names)
            masks = [str(maps / name) for name in names]
            category = images[0].name.partition("-")[0].rstrip("0123456789")
            yield AnnotatedTrack([str(image) for image in images], masks=masks, category=category, portraits=True)


def _create_aligned_track(images: list[Path], box: tuple[float, ...], identity: str = "") -> Iterator[AnnotatedTrack]:
    if len(images) > 1:
        boxes = np.tile(box, (len(images), 1))
        yield AnnotatedTrack([str(image) for image in images], boxes, relative=True, portraits=True, identity=identity)
