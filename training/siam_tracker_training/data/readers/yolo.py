"""YOLO labels: a text file for each image, with a line for each object, in fractions of the image's sides."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from siam_tracker_core.io.images import list_images
from siam_tracker_core.io.text_files import read_text
from siam_tracker_training.data.readers.files import list_file_names, walk_directories
from siam_tracker_training.data.readers.stills import create_still_tracks
from siam_tracker_training.data.tracks import AnnotatedTrack

MAX_FRACTION = 1.5  # boxes may reach a little past the edge; anything larger is in pixels
CLASS_LIST_FILES = ("classes.txt", "labels.txt")


def read_yolo(root: Path) -> Iterator[AnnotatedTrack]:
    """`labels/**/a.txt` for `images/**/a.jpg`, or without a `labels` directory, `a.txt` beside `a.jpg`."""
    directories = list(walk_directories(root))
    label_directories = [labels for labels in directories if labels.name == "labels"]
    for labels in label_directories:
        for directory in walk_directories(labels):
            if names := [name for name in list_file_names(directory, ".txt") if name not in CLASS_LIST_FILES]:
                yield from _create_tracks(directory, names, labels.with_name("images") / directory.relative_to(labels))
    for directory in () if label_directories else directories:
        stems = {image.stem for image in list_images(directory)}
        yield from _create_tracks(
            directory, [name for name in list_file_names(directory, ".txt") if name[:-4] in stems], directory
        )


def _create_tracks(labels: Path, label_names: list[str], images: Path) -> Iterator[AnnotatedTrack]:
    by_stem = {image.stem: image.name for image in list_images(images)} if images.is_dir() else {}
    names, boxes, categories = [], [], []
    for label_name in label_names:
        if label_name[:-4] not in by_stem:
            raise FileNotFoundError(f"{labels / label_name} has no image in {images}")
        for number, line in enumerate(read_text(f"{labels}/{label_name}").splitlines(), 1):
            if line.strip():
                try:
                    category, *values = map(float, line.split())
                    boxes.append(_convert_to_box(values))
                except ValueError as error:
                    raise ValueError(f"{labels / label_name}, line {number}: {error}") from None
                names.append(by_stem[label_name[:-4]])
                categories.append(str(category))
    yield from create_still_tracks(images, names, np.array(boxes).reshape(-1, 4), categories)


def _convert_to_box(values: list[float]) -> tuple[float, float, float, float]:
    """From a center and size, which a confidence or key points may follow, or from a polygon's points."""
    visibilities = set(values[6::3])
    has_key_points = len(values) % 3 == 1 and visibilities <= {0, 1, 2} and (2 in visibilities or len(values) % 2)
    is_box = len(values) in (4, 5) or has_key_points
    if len(values) < 4 or (len(values) % 2 and not is_box):
        raise ValueError(f"expected a class, then x, y, w, h or a polygon; got {len(values) + 1} numbers")
    if not all(abs(value) <= MAX_FRACTION for value in (values[:4] if is_box else values)):
        raise ValueError("coordinates must be fractions of the image's sides, not pixels")
    if is_box:
        x, y, width, height = values[:4]
        if min(width, height) < 0:
            raise ValueError(f"the box has a negative size, {width} by {height}")
        return x - width / 2, y - height / 2, width, height
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
