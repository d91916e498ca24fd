"""Search regions that cover the whole frame, from a position outward."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from siam_tracker_core.imaging.crops import CropRegion

STRIDE = 0.7  # in region sides: the network finds a target anywhere in this central fraction of its region
NEAREST_COUNT = 9


def generate_sliding_windows(x: float, y: float, side: float, frame_size: tuple[int, int]) -> Iterator[CropRegion]:
    """Endless passes over the frame. A long pass repeats the regions nearest to (x, y)."""
    nearest = itertools.cycle(itertools.islice(generate_grid(x, y, side, frame_size), NEAREST_COUNT))
    while True:
        for index, region in enumerate(generate_grid(x, y, side, frame_size)):
            yield region
            if index >= 3 * NEAREST_COUNT and index % 3 == 0:
                yield next(nearest)


def generate_grid(x: float, y: float, side: float, frame_size: tuple[int, int]) -> Iterator[CropRegion]:
    """One pass, ring by ring. It is lazy, as a tiny target in a large frame needs thousands of regions."""
    width, height = frame_size
    column_count, row_count = (math.ceil(length / (side * STRIDE)) for length in frame_size)
    start_column = min(max(int(x / width * column_count), 0), column_count - 1)
    start_row = min(max(int(y / height * row_count), 0), row_count - 1)
    for ring in range(max(column_count, row_count)):
        for row in range(max(start_row - ring, 0), min(start_row + ring + 1, row_count)):
            step = 1 if abs(row - start_row) == ring else 2 * ring
            for column in range(start_column - ring, start_column + ring + 1, step):
                if 0 <= column < column_count:
                    yield CropRegion.around(
                        (column + 0.5) * width / column_count, (row + 0.5) * height / row_count, side
                    )
