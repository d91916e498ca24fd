"""One annotated clip, whichever dataset it comes from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Float64Array, Image
from siam_tracker_core.datasets.provenance import LabelProvenance
from siam_tracker_core.io.images import ImageSequence, list_images
from siam_tracker_core.io.sources import open_frame_source


@dataclass(frozen=True, eq=False)
class AnnotatedSequence:
    """Ground truth and where its frames are. The frames are touched only when asked for: scoring needs none."""

    name: str
    boxes: Float64Array  # (N, 4) x, y, w, h counted from 0; NaN where absent, not scored or withheld
    box_file: Path
    frames_path: Path  # a directory of images, or a video file
    origin: int = 0  # what the dataset's own files call the first pixel; result files count likewise
    skipped_image_count: int = 0  # images before the first annotated one
    allows_extra_images: bool = False  # whether frames may follow the last annotated one
    size: tuple[int, int] | None = None  # width and height, for protocols that clip boxes to the image
    polygons: Float64Array | None = None  # (N, 4, 2) rotated boxes, NaN where the ground truth is an upright box
    attributes: tuple[str, ...] = ()
    withheld: bool = False  # only the first box is known, as in GOT-10k's test split
    unscored: BoolArray | None = None  # (N,) true where the ground truth is unknown; None if it is known throughout
    provenance: LabelProvenance | None = None  # set if a model produced the boxes
    target_id: str | None = None  # in an annotation file that can hold several targets

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def visible(self) -> BoolArray:
        return ~np.isnan(self.boxes[:, 0])

    @property
    def scored(self) -> BoolArray:
        """False for the frames that count neither as visible nor as absent."""
        return np.ones(len(self), bool) if self.unscored is None else ~self.unscored

    @property
    def absent(self) -> BoolArray:
        return self.scored & ~self.visible

    @property
    def video(self) -> Path | None:
        return self.frames_path if self.frames_path.is_file() else None

    @cached_property
    def images(self) -> list[Path]:
        """One image for each box; empty for a video."""
        if self.video:
            return []
        images = list_images(self.frames_path)
        if len(images) != len(self):  # Some copies of a dataset are already trimmed.
            images = images[self.skipped_image_count :]
        self.check_frame_count(len(images))
        return images[: len(self)]

    def read_frames(self) -> Iterator[Image]:
        """One BGR frame for each box."""
        if self.video is None:
            yield from ImageSequence(self.images)
            return
        count = 0
        for frame in open_frame_source(self.video).read_frames(end=len(self) - 1 if self.allows_extra_images else None):
            if frame.number != count:
                raise ValueError(f"{self.video} is corrupt: frame {count} is missing")
            count += 1
            if count <= len(self):
                yield frame.image
        self.check_frame_count(count)

    def check_frame_count(self, count: int) -> None:
        if count < len(self) or (count > len(self) and not self.allows_extra_images):
            raise ValueError(f"{self.box_file} has {len(self)} boxes, but {self.frames_path} has {count} frames")


def shift_boxes(boxes: Float64Array, pixels: float) -> Float64Array:
    """The boxes moved right and down, to go between files that count from 1 and arrays that count from 0."""
    return boxes + np.array([pixels, pixels, 0, 0], dtype=np.float64)
