"""Horizontal-flip ensemble: a second network sees the flipped crop, and so makes different errors."""

from __future__ import annotations

import torch
from torch import Tensor

from siam_tracker_core.nn.network import Candidates

FLIPPED_WEIGHT = 0.4  # of the second network in each box and score
MAX_EDGE_DISTANCE = 0.4  # in box sides: a box with an edge further away is on another object
HALF_SHIFT_SUPPORT = 0.05  # agreeing boxes with this summed score shift a box half as far
FULL_AGREEMENT = 0.33  # from this agreement on, a box's score has its full weight


def flip_horizontally(crops: Tensor) -> Tensor:
    return crops.flip(3)


def ensemble_candidates(primary: Candidates, flipped: Candidates, side_px: int) -> Candidates:
    """The `primary` candidates, each shifted and rescored by the `flipped` ones that are on the same object."""
    left, top, right, bottom = flipped.boxes.unbind(2)
    offsets, agreement = _compare_boxes(primary.boxes, torch.stack([side_px - right, top, side_px - left, bottom], 1))
    flipped_scores = flipped.compute_scores()[:, None]
    weights = (agreement * flipped_scores)[:, :, None]
    shifts = (weights * offsets).sum(3) / (weights.sum(3) + HALF_SHIFT_SUPPORT)
    # All candidates on one object get one factor, so the best of them stays the best.
    _, own_agreement = _compare_boxes(primary.boxes, primary.boxes.transpose(1, 2))
    own_scores = _compute_best_agreeing_score(own_agreement, primary.compute_scores()[:, None])
    ratios = _compute_best_agreeing_score(agreement, flipped_scores) / (own_scores + 1e-3)
    factors = 1 - FLIPPED_WEIGHT + FLIPPED_WEIGHT * ratios
    return primary._replace(boxes=primary.boxes + FLIPPED_WEIGHT * shifts, factors=factors)


def _compare_boxes(boxes: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """For (N, K, 4) `boxes` and (N, 4, J) `others`: (N, K, 4, J) edge offsets, and (N, K, J) agreement, 0 to 1."""
    offsets = others[:, None] - boxes[..., None]
    sides = boxes[..., 2:] - boxes[..., :2]
    max_offsets = MAX_EDGE_DISTANCE * torch.cat([sides, sides], 2)[..., None]
    return offsets, (1 - (offsets.abs() / max_offsets).amax(2)).relu()


def _compute_best_agreeing_score(agreement: Tensor, scores: Tensor) -> Tensor:
    return ((agreement / FULL_AGREEMENT).clamp(max=1) * scores).amax(2)
