"""One image that shows a target's labels over time, to check them by eye."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import compute_center
from siam_tracker_core.common.result import State
from siam_tracker_core.imaging.drawing import COLORS, draw_mask, draw_text
from siam_tracker_core.io.images import read_image
from siam_tracker_core.labeling.clip_directory import ClipDirectory
from siam_tracker_core.labeling.passes import Label
from siam_tracker_core.labeling.propagation import Labels

TILE_PX = 160
COLUMN_COUNT = 10
THREAD_COUNT = 4
MAX_TILE_COUNT = 200
CONTEXT_RATIO = 1.8  # a tile's side over the box's longer side

_CAPTIONS = {State.TRACKING: "", State.DOUBTFUL: " unsure", State.LOST: " absent"}


def draw_contact_sheet(clip: ClipDirectory, labels: Labels) -> Image:
    """Evenly spaced frames, each with its number in the source."""
    numbers = sorted(labels)[:: math.ceil(len(labels) / MAX_TILE_COUNT)]
    column_count = min(len(numbers), COLUMN_COUNT)
    sheet = np.zeros((math.ceil(len(numbers) / column_count) * TILE_PX, column_count * TILE_PX, 3), np.uint8)
    with ThreadPoolExecutor(THREAD_COUNT) as executor:  # each tile decodes a whole frame
        tiles = executor.map(lambda number: _draw_tile(clip.read_frame(number), number, labels[number]), numbers)
        for index, tile in enumerate(tiles):
            top, left = (position * TILE_PX for position in divmod(index, column_count))
            sheet[top : top + TILE_PX, left : left + TILE_PX] = tile
    return sheet


def _draw_tile(image: Image, number: int, label: Label) -> Image:
    """An absent target's tile shows the whole frame, so that one can see whether it is there after all."""
    is_absent, color = label.state is State.LOST, COLORS[label.state]
    box = (0, 0, image.shape[1], image.shape[0]) if is_absent else label.box
    scale = TILE_PX / max(*box[2:], 1) / (1 if is_absent else CONTEXT_RATIO)
    offset = TILE_PX / 2 - np.multiply(compute_center(box), scale)
    transform = np.column_stack([np.eye(2) * scale, offset + (scale - 1) / 2])
    tile = np.asarray(cv2.warpAffine(image, transform, (TILE_PX, TILE_PX)), np.uint8)
    if not is_absent:
        if label.mask_path:
            mask = cv2.warpAffine(read_image(label.mask_path), transform, (TILE_PX, TILE_PX))[..., 0] > 127
            draw_mask(tile, mask, color)
        x, y, width, height = (np.multiply(box, scale) + np.pad(offset, (0, 2))).round().astype(int).tolist()
        cv2.rectangle(tile, (x, y, width, height), color)
    cv2.rectangle(tile, (0, 0, TILE_PX, TILE_PX), (0, 0, 0))
    draw_text(tile, f"{number}{_CAPTIONS[label.state]}", (4, 15), color)
    return tile
