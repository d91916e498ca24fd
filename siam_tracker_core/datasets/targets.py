"""What the readers of multi-target annotations share: from rows with frame numbers to sequences."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import BoolArray, Float64Array
from siam_tracker_core.datasets.sequence import AnnotatedSequence

MAX_FRAME_COUNT = 10_000_000  # 93 hours at 30 frames a second

logger = logging.getLogger(__name__)


class TargetRows(NamedTuple):
    """One target's annotated frames. Those that it does not list are unscored."""

    frame_indices: NDArray[Any]  # from 0
    boxes: Float64Array  # (N, 4); NaN where absent
    unscored: BoolArray


def create_sequences(
    name: str, targets: Mapping[str, TargetRows], box_file: Path, frames_path: Path, **fields: Any
) -> list[AnnotatedSequence]:
    """A sequence for each target that is visible in two frames or more; `name-ID` if there are several."""
    sequences = []
    for target_id, (indices, boxes, unscored) in targets.items():
        if not ((indices >= 0) & (indices < MAX_FRAME_COUNT) & (indices == np.floor(indices))).all():
            raise ValueError(f"{box_file}: target {target_id} has a frame number that is out of range or no integer")
        indices = indices.astype(np.intp)
        if len(np.unique(indices)) < len(indices):
            raise ValueError(f"{box_file}: target {target_id} has two boxes in one frame")
        if (~unscored & ~np.isnan(boxes[:, 0])).sum() < 2:
            continue
        all_boxes, all_unscored = np.full((indices.max() + 1, 4), np.nan), np.ones(indices.max() + 1, bool)
        all_boxes[indices[~unscored]], all_unscored[indices] = boxes[~unscored], unscored
        sequences.append(
            AnnotatedSequence(
                f"{name}-{target_id}" if len(targets) > 1 else name,
                all_boxes,
                box_file,
                frames_path,
                allows_extra_images=True,
                unscored=all_unscored,
                target_id=target_id,
                **fields,
            )
        )
    if 0 < len(sequences) < len(targets):
        logger.warning("%s: leaving out %d targets with fewer than two boxes", box_file, len(targets) - len(sequences))
    return sequences


def group_rows(times: NDArray[Any], *identity: NDArray[Any]) -> list[NDArray[np.intp]]:
    """Row indices in time order, for each distinct value of the `identity` columns."""
    order = np.lexsort((times, *identity))
    changes = np.any([column[order[1:]] != column[order[:-1]] for column in identity], 0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []


def find_image_indices(frame_numbers: NDArray[Any], image_numbers: list[int], box_file: Path) -> NDArray[np.intp]:
    """The index of each frame's image, where the images are named by the annotations' frame numbers."""
    indices = {number: index for index, number in enumerate(image_numbers)}
    try:
        return np.array([indices[number] for number in frame_numbers.tolist()], np.intp)
    except KeyError as error:
        raise FileNotFoundError(f"{box_file} has boxes for frame {error.args[0]:g}, which has no image") from None


def compute_rotated_bounds(boxes: Float64Array, degrees: Float64Array, pivot: float) -> Float64Array:
    """The bounding boxes after a clockwise rotation; `pivot` is 0 for the top-left corner and 0.5 for the center."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y, width, height = boxes.T
    offset_x, offset_y = (0.5 - pivot) * width, (0.5 - pivot) * height
    centers = np.column_stack(
        [x + pivot * width + cos * offset_x - sin * offset_y, y + pivot * height + sin * offset_x + cos * offset_y]
    )
    sizes = np.column_stack([abs(cos) * width + abs(sin) * height, abs(sin) * width + abs(cos) * height])
    return np.hstack([centers - sizes / 2, sizes])
