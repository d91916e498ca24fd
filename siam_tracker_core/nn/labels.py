"""Which candidates count as the target, as background, or as neither."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from siam_tracker_core.nn.losses import BoxPair

POSITIVE, NEGATIVE, IGNORED = 1, 0, -1

# Each shape is a ball of one norm, in units of the box's width and height.
SHAPE_NORMS = {"rectangle": math.inf, "ellipse": 2.0, "rhombus": 1.0}


def assign_shape_labels(priors: Tensor, boxes: Tensor, inner: tuple[str, float], outer: tuple[str, float]) -> Tensor:
    """(N, K) labels for (K, 4) priors and (N, 4) true corners. A shape is its name and its radius.

    Positive inside the inner shape, negative outside the outer one. The nearest candidate is always positive,
    so that a target smaller than a cell still trains.
    """
    offsets = _compute_centers(priors) - _compute_centers(boxes)[:, None]
    relative = offsets / (boxes[:, None, 2:] - boxes[:, None, :2]).clamp(min=1e-3)
    distances = offsets.square().sum(-1)
    positive = _is_inside(relative, *inner) | (distances == distances.amin(1, keepdim=True))
    return _combine_labels(positive, ~_is_inside(relative, *outer))


def assign_anchor_labels(priors: Tensor, boxes: Tensor, positive_above: float, negative_below: float) -> Tensor:
    """(N, K) labels by each anchor's IoU with the true box. The best anchor is always positive."""
    overlaps = BoxPair(priors[None], boxes[:, None]).iou
    best = torch.zeros_like(overlaps, dtype=torch.bool).scatter_(1, overlaps.argmax(1, keepdim=True), True)
    return _combine_labels((overlaps > positive_above) | best, overlaps <= negative_below)


def _is_inside(relative: Tensor, shape: str, radius: float) -> Tensor:
    if shape not in SHAPE_NORMS:
        raise ValueError(f"unknown label shape {shape!r}: choose from {', '.join(SHAPE_NORMS)}")
    inside: Tensor = torch.linalg.vector_norm(relative, SHAPE_NORMS[shape], -1) < radius
    return inside


def _combine_labels(positive: Tensor, negative: Tensor) -> Tensor:
    return torch.where(positive, POSITIVE, torch.where(negative, NEGATIVE, IGNORED))


def _compute_centers(boxes: Tensor) -> Tensor:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
