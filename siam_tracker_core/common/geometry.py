"""Boxes are (x, y, w, h) in pixels, with the origin at the top-left corner of the top-left pixel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Box = tuple[float, float, float, float]
Point = tuple[float, float]


def compute_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of (..., 4) boxes that broadcast; 0 where either is empty or NaN."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    sides = np.maximum(sides, 0)
    intersection = sides[..., 0] * sides[..., 1]
    union = a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - intersection
    ratio: NDArray[np.float64] = np.divide(intersection, union, out=np.zeros_like(intersection), where=union > 0)
    return np.minimum(ratio, 1.0)


def compute_center(box: Box) -> tuple[float, float]:
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def create_centered_box(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, width, height


def translate_box(box: Box, dx: float, dy: float) -> Box:
    return box[0] + dx, box[1] + dy, box[2], box[3]


def scale_box(box: Box, x_scale: float, y_scale: float) -> Box:
    return box[0] * x_scale, box[1] * y_scale, box[2] * x_scale, box[3] * y_scale


def contains_center(box: Box, other: Box) -> bool:
    """Whether the center of `other` lies inside `box`."""
    return 0 < other[0] + other[2] / 2 - box[0] < box[2] and 0 < other[1] + other[3] / 2 - box[1] < box[3]


def compute_context_size(width: float, height: float) -> float:
    """Side of the square that a template covers: the box and a margin of a quarter of (w + h) all round."""
    margin = (width + height) / 2
    return math.sqrt((width + margin) * (height + margin))


def clip_box(box: Box, frame_width: float, frame_height: float) -> Box:
    """The part of the box inside the frame; a side is 0 where there is none."""
    x, y, width, height = box
    left, top = min(max(x, 0.0), frame_width), min(max(y, 0.0), frame_height)
    right, bottom = min(max(x + width, left), frame_width), min(max(y + height, top), frame_height)
    return left, top, right - left, bottom - top


def compute_fraction_inside(box: Box, frame_width: float, frame_height: float) -> float:
    _, _, width, height = clip_box(box, frame_width, frame_height)
    return width * height / (box[2] * box[3])


def validate_box(box: Sequence[float] | NDArray[np.generic] | None, frame_width: int, frame_height: int) -> Box:
    """The visible part of a user's box, or a ValueError that says what is wrong with it."""
    try:
        x, y, width, height = np.asarray(box, np.float64).tolist()
        finite = all(map(math.isfinite, (x, y, width, height)))
    except (TypeError, ValueError):
        raise ValueError(f"box must be four numbers (x, y, w, h), got {' '.join(repr(box).split())[:80]}") from None
    text = f"({x:g}, {y:g}, {width:g}, {height:g})"
    if not finite:
        raise ValueError(f"box {text} is not finite")
    if width <= 0 or height <= 0:
        raise ValueError(f"box {text} is empty: its width and height must be positive")
    visible = clip_box((x, y, width, height), frame_width, frame_height)
    if min(visible[2:]) <= 0:
        raise ValueError(f"box {text} lies outside the {frame_width}x{frame_height} frame")
    if max(visible[2:]) <= 1:
        raise ValueError(f"box {text} covers one pixel at most: give it in pixels, not as fractions of the frame")
    return visible


def validate_point(point: Sequence[float], frame_width: int, frame_height: int) -> Point:
    try:
        x, y = map(float, point)
    except (TypeError, ValueError):
        raise ValueError(f"point must be two numbers (x, y), got {' '.join(repr(point).split())[:80]}") from None
    if not (0 <= x < frame_width and 0 <= y < frame_height):
        raise ValueError(f"point ({x:g}, {y:g}) lies outside the {frame_width}x{frame_height} frame")
    return x, y
