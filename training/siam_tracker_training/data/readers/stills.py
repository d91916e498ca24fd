"""What the readers of detection data share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from siam_tracker_training.data.tracks import AnnotatedTrack

MIN_SIDE_FRACTION = 0.045  # of the image's side; smaller objects in stills are too blurred to learn from


def create_still_tracks(
    directory: Path, names: Sequence[str], fractions: NDArray[np.floating], categories: Sequence[str]
) -> Iterator[AnnotatedTrack]:
    """A track for each object that is large enough. Boxes are x, y, w, h as fractions of the image's sides."""
    images = {name: (f"{directory}{os.sep}{name}",) for name in set(names)}  # shared by the objects of an image
    boxes = np.ascontiguousarray(fractions)[:, None]
    large = (fractions[:, 2] > 0) & (fractions[:, 2] * fractions[:, 3] >= MIN_SIDE_FRACTION**2)
    for row in np.flatnonzero(large).tolist():
        yield AnnotatedTrack(images[names[row]], boxes[row], relative=True, category=sys.intern(categories[row]))
