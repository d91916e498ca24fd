"""The export "CVAT for images": `annotations.xml` beside `images/`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from siam_tracker_core.datasets.cvat import is_cvat_file, read_cvat_images
from siam_tracker_training.data.readers.files import find_image_names
from siam_tracker_training.data.readers.stills import create_still_tracks
from siam_tracker_training.data.tracks import AnnotatedTrack


def read_cvat_stills(root: Path) -> Iterator[AnnotatedTrack]:
    path = root / "annotations.xml"
    if path.is_file() and is_cvat_file(path) and (objects := read_cvat_images(path)):
        names, labels, boxes = zip(*objects, strict=True)
        yield from create_still_tracks(root, find_image_names(root, names), np.array(boxes), labels)
