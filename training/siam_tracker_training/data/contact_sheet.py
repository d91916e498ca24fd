"""Shows what a network is trained on."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, create_centered_box
from siam_tracker_training.data.identities import IdentitySample
from siam_tracker_training.data.pair_generator import Pair

COLUMN_COUNT = 5
GAP_PX = 8
WHITE = 255


def create_contact_sheet(samples: Sequence[Pair | IdentitySample]) -> Image:
    """A grid of samples. A pair is its template beside its search crop, which has no box if the target is absent."""
    tiles = [_draw_pair(sample) if isinstance(sample, Pair) else np.hstack(sample.crops) for sample in samples]
    height, width = (max(tile.shape[axis] for tile in tiles) + GAP_PX for axis in (0, 1))
    sheet = np.full((-(-len(tiles) // COLUMN_COUNT) * height, COLUMN_COUNT * width, 3), WHITE, np.uint8)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, COLUMN_COUNT)
        sheet[row * height :, column * width :][: tile.shape[0], : tile.shape[1]] = tile
    return sheet


def _draw_pair(pair: Pair) -> Image:
    template_px, search_px = len(pair.template), len(pair.search)
    tile = np.full((search_px, template_px + 2 + search_px, 3), WHITE, np.uint8)
    template_box = create_centered_box(template_px / 2, template_px / 2, *pair.template_size)
    tile[:template_px, :template_px] = _draw_box(pair.template, template_box)
    tile[:, -search_px:] = _draw_box(pair.search, pair.box)
    return tile


def _draw_box(crop: Image, box: Box | None) -> Image:
    crop = crop.copy()
    if box:
        cv2.rectangle(crop, [round(value) for value in box], (0, 255, 0))
    return crop
