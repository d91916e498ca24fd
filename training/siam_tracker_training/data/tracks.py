"""The one form that every dataset is read into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class AnnotatedTrack:
    """One object in one or more images, in time order, with a box, a mask or both for each."""

    images: Sequence[str]
    boxes: NDArray[np.floating] | None = None  # (len(images), 4): x, y, w, h
    masks: Sequence[str] | None = None
    mask_value: int | None = None  # None: the mask is black and white, and its largest blob is the object
    relative: bool = False  # boxes are fractions of the image's sides
    category: str = ""  # tracks of one category serve as each other's distractors
    portraits: bool = False  # the images show little but the object, so they are pasted on a background
    identity: str = ""  # where set, the tracks of a dataset that share it show one individual

    def has_identity_of(self, other: AnnotatedTrack) -> bool:
        return self is other or (bool(self.identity) and self.identity == other.identity)
