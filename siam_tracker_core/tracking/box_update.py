"""How the track's box follows the network's prediction."""

from __future__ import annotations

from siam_tracker_core.common.geometry import Box, compute_center

MIN_SIDE_PX = 6.0
EDGE_FRACTION = 0.08  # a box that ends within this fraction of its side from the frame's edge is truncated by it


def update_box(old: Box, predicted: Box, size_rate: float, frame_size: tuple[int, int]) -> Box:
    """The box at the predicted position, with its size changed by `size_rate` of the difference.

    The network sees only what is in the frame. A target that is leaving keeps its aspect ratio and extends past the
    edge, or it would shrink to nothing and be searched for at that size.
    """
    edges = [_find_truncating_edge(predicted[axis], predicted[2 + axis], frame_size[axis]) for axis in (0, 1)]
    starts, sizes = [], []
    for axis, (center, limit) in enumerate(zip(compute_center(predicted), frame_size, strict=True)):
        size = full_size = predicted[2 + axis]
        if edges[axis]:
            growth = 1.0 if edges[1 - axis] else predicted[3 - axis] / old[3 - axis]
            full_size = max(size, old[2 + axis] * growth)
        smoothed = min(max(old[2 + axis] + (full_size - old[2 + axis]) * size_rate, MIN_SIDE_PX), limit)
        start = center + edges[axis] * max(smoothed - size, 0) / 2 - smoothed / 2
        starts.append(min(max(start, 1 - smoothed), limit - 1))
        sizes.append(smoothed)
    return starts[0], starts[1], sizes[0], sizes[1]


def move_into_frame(box: Box, frame_size: tuple[int, int]) -> Box:
    """The nearest box of the same size that lies inside the frame, which is where a target that left comes back."""
    x, y, width, height = box
    return max(min(x, frame_size[0] - width), 0.0), max(min(y, frame_size[1] - height), 0.0), width, height


def _find_truncating_edge(start: float, size: float, limit: int) -> int:
    """-1 or 1 for the one edge of the frame that the span reaches, else 0."""
    return (start + size > limit - EDGE_FRACTION * size) - (start < EDGE_FRACTION * size)
