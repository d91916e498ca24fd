"""VOT's overlap of rotated boxes: pixels are counted, with corners rounded and edges included."""

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Float64Array

_Integers = NDArray[np.int64]


def compute_corners(boxes: Float64Array, polygons: Float64Array | None = None) -> Float64Array:
    """(N, 4, 2) corners: the polygon's where a frame has one, else the box's."""
    left, top, width, height = boxes.T
    right, bottom = left + width, top + height
    corners = np.stack([left, top, right, top, right, bottom, left, bottom], axis=1).reshape(-1, 4, 2)
    return corners if polygons is None else np.where(np.isnan(polygons), corners, polygons)


def compute_pixel_iou(first: Float64Array, second: Float64Array, size: tuple[int, int]) -> Float64Array:
    """IoU of (N, 4, 2) convex polygons within an image of (width, height); 0 where either is NaN.

    A convex polygon covers one span of each pixel row, so the spans of all frames are compared at once and no mask
    is drawn.
    """
    width, height = size
    known = ~np.isnan((first + second).reshape(-1, 8) @ np.ones(8))
    overlaps = np.zeros(len(first))
    if not known.any():
        return overlaps
    # (polygon, axis, corner, frame): with the frames innermost, NumPy's loops are long.
    pair = np.ascontiguousarray(np.rint([first[known], second[known]]).transpose(0, 3, 2, 1))
    top = pair[:, 1].min(axis=(0, 1)).clip(0, height - 1).astype(np.int64)
    rows = pair[:, 1].max(axis=(0, 1)).clip(0, height - 1).astype(np.int64) - top + 1
    starts = rows.cumsum() - rows
    (left, right), (other_left, other_right) = (_compute_spans(x, y - top, rows, starts, width) for x, y in pair)

    def count_pixels(begin: NDArray[np.int32], end: NDArray[np.int32]) -> _Integers:
        return np.add.reduceat(np.maximum(end - begin, 0), starts, dtype=np.int64)

    intersection = count_pixels(np.maximum(left, other_left), np.minimum(right, other_right))
    overlaps[known] = intersection / np.maximum(
        count_pixels(left, right) + count_pixels(other_left, other_right) - intersection, 1
    )
    return overlaps


def _compute_spans(
    x: Float64Array, y: Float64Array, rows: _Integers, starts: _Integers, width: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each row's first column in the polygon, and the one after its last. `y` counts from the frame's first row."""
    # Start from the bounding box, which is all there is to do for an upright box.
    above, below = y.min(axis=0).clip(0, rows), (y.max(axis=0) + 1).clip(0, rows)
    run_lengths = np.stack([above, below - above, rows - below], axis=1).astype(np.int64).ravel()
    bounds = np.zeros((2, len(rows), 3), np.int32)
    bounds[0, :, 1], bounds[1, :, 1] = x.min(axis=0).clip(0, width), (x.max(axis=0) + 1).clip(0, width)
    left, right = bounds[0].ravel().repeat(run_lengths), bounds[1].ravel().repeat(run_lengths)

    # Then each slanted edge cuts the rows that it crosses.
    edge_dx, edge_dy = x[[1, 2, 3, 0]] - x, y[[1, 2, 3, 0]] - y
    orientation = np.where((x * edge_dy - y * edge_dx).sum(axis=0) < 0, -1, 1)  # Corners may be clockwise or not.
    for side, direction, end_offset in ((left, -1, 0), (right, 1, 1)):
        corner, frame = np.nonzero((edge_dx != 0) & (edge_dy * orientation * direction > 0))
        x0, y0, dx, dy = (values[corner, frame] for values in (x, y, edge_dx, edge_dy))
        begin = np.minimum(y0, y0 + dy).clip(0, rows[frame]).astype(np.int64)
        counts = (np.maximum(y0, y0 + dy) + 1).clip(0, rows[frame]).astype(np.int64) - begin
        step = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        # The small term keeps a crossing at an integer column from being rounded down to the one before.
        columns = (x0 + (begin - y0) * dx / dy + end_offset + 1e-9).repeat(counts) + step * (dx / dy).repeat(counts)
        side[(starts[frame] + begin).repeat(counts) + step] = columns.clip(0, width)
    return left, right
