"""Box regression losses. Each takes (N, 4) corner boxes and gives N losses."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional


class BoxPair:
    """The terms that the IoU family is built from."""

    def __init__(self, predicted: Tensor, target: Tensor) -> None:
        self.predicted, self.target = _order_corners(predicted), _order_corners(target)
        self.predicted_size, self.target_size = _compute_size(self.predicted), _compute_size(self.target)

    @cached_property
    def intersection(self) -> Tensor:
        near = torch.maximum(self.predicted[..., :2], self.target[..., :2])
        far = torch.minimum(self.predicted[..., 2:], self.target[..., 2:])
        return _compute_area((far - near).clamp(min=0))

    @cached_property
    def union(self) -> Tensor:
        return _compute_area(self.predicted_size) + _compute_area(self.target_size) - self.intersection

    @cached_property
    def iou(self) -> Tensor:
        return _divide_safely(self.intersection, self.union)

    @cached_property
    def hull_size(self) -> Tensor:
        far = torch.maximum(self.predicted[..., 2:], self.target[..., 2:])
        return far - torch.minimum(self.predicted[..., :2], self.target[..., :2])

    @cached_property
    def angle(self) -> Tensor:
        """θ: the difference between the slopes of the two diagonals."""
        return _compute_slope(self.predicted_size) - _compute_slope(self.target_size)

    def compute_empty_fraction(self) -> Tensor:
        return _divide_safely(_compute_area(self.hull_size) - self.union, _compute_area(self.hull_size))

    def compute_center_distance(self) -> Tensor:
        shift = self.predicted - self.target
        return _divide_safely(((shift[..., :2] + shift[..., 2:]) / 2).square().sum(-1), self.hull_size.square().sum(-1))

    def compute_squared_aspect_penalty(self) -> Tensor:
        return self._compute_aspect_weight() * self._compute_upsilon()

    def compute_linear_aspect_penalty(self) -> Tensor:
        # The MIoU paper's δ is signed and in square pixels, so it has no lower bound. This δ is neither.
        area_fraction = _divide_safely(_compute_area(self.predicted_size), _compute_area(self.hull_size))
        return self._compute_aspect_weight() * 8 / math.pi**2 * self.angle.abs() * area_fraction

    def _compute_upsilon(self) -> Tensor:
        return 4 / math.pi**2 * self.angle.square()

    def _compute_aspect_weight(self) -> Tensor:
        return _divide_safely(self._compute_upsilon(), 1 - self.iou + self._compute_upsilon()).detach()


_PENALTIES: dict[str, tuple[Callable[[BoxPair], Tensor], ...]] = {
    "iou": (),
    "giou": (BoxPair.compute_empty_fraction,),
    "diou": (BoxPair.compute_center_distance,),
    "ciou": (BoxPair.compute_center_distance, BoxPair.compute_squared_aspect_penalty),
    "miou": (BoxPair.compute_center_distance, BoxPair.compute_linear_aspect_penalty),
    "iou_aspect": (BoxPair.compute_linear_aspect_penalty,),
}
LOSS_NAMES = ("smooth_l1", *_PENALTIES)


def compute_box_loss(name: str, predicted: Tensor, target: Tensor, anchors: Tensor | None = None) -> Tensor:
    """N losses for (N, 4) boxes given as corners (x1, y1, x2, y2).

    Only `smooth_l1` uses `anchors`: it measures center errors in their sides, or else in the target's.
    """
    if name not in LOSS_NAMES:
        raise ValueError(f"unknown box loss {name!r}: choose from {', '.join(LOSS_NAMES)}")
    if predicted.shape != target.shape or predicted.shape[-1:] != (4,):
        raise ValueError(f"boxes must both have shape (N, 4), got {tuple(predicted.shape)} and {tuple(target.shape)}")
    # Areas in pixels overflow FP16.
    dtype = torch.promote_types(predicted.dtype, torch.float32)
    pair = BoxPair(predicted.to(dtype), target.to(dtype))
    if name == "smooth_l1":
        return _compute_smooth_l1(pair, pair.target_size if anchors is None else _compute_size(anchors))
    return sum((penalty(pair) for penalty in _PENALTIES[name]), 1 - pair.iou)


def _compute_smooth_l1(pair: BoxPair, unit: Tensor) -> Tensor:
    """On the region proposal network's encoding: center offsets and log sizes."""
    shift = pair.predicted - pair.target
    offsets = _divide_safely((shift[..., :2] + shift[..., 2:]) / 2, unit)
    log_ratios = pair.predicted_size.clamp(min=_MIN_DIVISOR).log() - pair.target_size.clamp(min=_MIN_DIVISOR).log()
    errors = torch.cat([offsets, log_ratios], -1)
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none").sum(-1)


# A floor, not an added epsilon, so that the losses of real boxes do not change with scale.
_MIN_DIVISOR = 1e-12


def _divide_safely(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / torch.where(denominator > _MIN_DIVISOR, denominator, torch.ones_like(denominator))


def _order_corners(boxes: Tensor) -> Tensor:
    first, second = boxes[..., :2], boxes[..., 2:]
    return torch.cat([torch.minimum(first, second), torch.maximum(first, second)], -1)


def _compute_size(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _compute_area(size: Tensor) -> Tensor:
    return size[..., 0] * size[..., 1]


def _compute_slope(size: Tensor) -> Tensor:
    return torch.atan2(size[..., 0], size[..., 1].clamp(min=_MIN_DIVISOR))
