"""The training loss of a tracker network."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from siam_tracker_core.nn import Candidates, compute_box_loss
from siam_tracker_core.nn.labels import IGNORED, NEGATIVE, POSITIVE, assign_anchor_labels, assign_shape_labels
from siam_tracker_core.nn.losses import BoxPair
from siam_tracker_training.config import ObjectiveConfig


def compute_losses(
    config: ObjectiveConfig, candidates: Candidates, priors: Tensor, boxes: Tensor, present: Tensor
) -> dict[str, Tensor]:
    """`loss`, its terms, and `iou`: the mean overlap of the best-scored box where there is a target."""
    logits = candidates.logits.float()
    labels = torch.where(present[:, None], _assign_labels(config, priors, boxes), NEGATIVE)
    positive = labels == POSITIVE
    pairs, cells = (labels != NEGATIVE if config.regress_ignored else positive).nonzero(as_tuple=True)
    # Each pair counts the same whatever its target's size, and its positives count double.
    weights = 1.0 + positive[pairs, cells]
    weights = weights / torch.zeros_like(logits[:, 0]).index_add_(0, pairs, weights)[pairs] / present.sum().clamp(min=1)
    predicted, targets = candidates.boxes[pairs, cells], boxes[pairs]
    anchors = priors[cells] if config.labels == "anchors" else None
    terms = {
        "classification": config.classification_weight
        * _compute_classification_loss(config.classification, logits, labels),
        "ranking": config.ranking_weight * _compute_ranking_loss(logits, labels, present),
        "box": config.box_weight * (weights * compute_box_loss(config.box_loss, predicted, targets, anchors)).sum(),
    }
    if candidates.overlap_logits is not None:
        errors = functional.binary_cross_entropy_with_logits(
            candidates.overlap_logits[pairs, cells].float(), BoxPair(predicted.detach(), targets).iou, reduction="none"
        )
        terms["overlap"] = config.overlap_weight * (weights * errors).sum()
    best = candidates.boxes.detach()[torch.arange(len(boxes)), candidates.compute_scores().argmax(1)]
    iou = (BoxPair(best, boxes).iou * present).sum() / present.sum().clamp(min=1)
    return {"loss": torch.stack(list(terms.values())).sum(), **terms, "iou": iou}


def _assign_labels(config: ObjectiveConfig, priors: Tensor, boxes: Tensor) -> Tensor:
    if config.labels == "anchors":
        return assign_anchor_labels(priors, boxes, config.positive_overlap, config.negative_overlap)
    inner, outer = (config.inner_shape, config.inner_radius), (config.outer_shape, config.outer_radius)
    return assign_shape_labels(priors, boxes, inner, outer)


def _compute_classification_loss(kind: str, logits: Tensor, labels: Tensor) -> Tensor:
    positive, negative = labels == POSITIVE, labels == NEGATIVE
    errors = functional.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
    if kind == "balanced":
        return torch.stack([(errors * side).sum() / side.sum().clamp(min=1) for side in (positive, negative)]).mean()
    focal_weights = (positive.float() - logits.sigmoid()).square()
    # A batch with no target at all must not weigh more than the others.
    return (errors * focal_weights * (labels != IGNORED)).sum() / positive.sum().clamp(min=len(logits))


def _compute_ranking_loss(logits: Tensor, labels: Tensor, present: Tensor) -> Tensor:
    """The target must outscore every other candidate, and the "absent" class, whose logit is 0."""
    logits = functional.pad(logits, (0, 1))
    labels = torch.cat([labels, torch.where(present, NEGATIVE, POSITIVE)[:, None]], 1)
    competing, correct = (logits.masked_fill(out, -1e4).logsumexp(1) for out in (labels == IGNORED, labels != POSITIVE))
    return (competing - correct).mean()
