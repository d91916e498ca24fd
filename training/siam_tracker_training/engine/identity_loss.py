"""The training loss of the appearance embedding."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from siam_tracker_training.data.identities import NO_IDENTITY

CONTRASTIVE_SCALE = 12.0  # the inverse of the softmax temperature
CLASSIFICATION_SCALE = 20.0
CLASSIFICATION_MARGIN = 0.1
CLASSIFICATION_WEIGHT = 0.5
_MASKED_LOGIT = -1e4


def compute_identity_losses(embeddings: Tensor, labels: Tensor, class_centers: Tensor) -> dict[str, Tensor]:
    """`loss`, its terms, and `accuracy`: the fraction of positive pairs that are more similar than every negative.

    `embeddings` is (N, D) unit vectors. `class_centers` is (C, D), for the labels from 0 to C - 1.
    """
    embeddings = embeddings.float()
    is_anchor = labels != NO_IDENTITY
    logits = CONTRASTIVE_SCALE * embeddings @ embeddings.T
    is_same = labels[:, None] == labels
    rows, columns = (is_same & is_anchor).fill_diagonal_(False).nonzero(as_tuple=True)
    positives, negatives = logits[rows, columns], logits.masked_fill(is_same, _MASKED_LOGIT)
    anchor_negatives = negatives.logsumexp(1)
    # The tracker has one threshold for all targets, so a positive must also beat the other anchors' negatives.
    batch_negatives = anchor_negatives[is_anchor].logsumexp(0) - math.log(int(is_anchor.sum()))
    terms = {
        "contrastive": 0.5 * functional.softplus(anchor_negatives[rows] - positives).mean(),
        "threshold": 0.5 * functional.softplus(batch_negatives - positives).mean(),
        "classification": CLASSIFICATION_WEIGHT * _compute_cosface_loss(embeddings, labels, class_centers),
    }
    accuracy = (positives > negatives.amax(1)[rows]).float().mean()
    return {"loss": torch.stack(list(terms.values())).sum(), **terms, "accuracy": accuracy}


def _compute_cosface_loss(embeddings: Tensor, labels: Tensor, class_centers: Tensor) -> Tensor:
    """CosFace (Wang et al., 2018), which compares each crop with far more individuals than a batch holds."""
    has_class = (labels != NO_IDENTITY) & (labels < len(class_centers))
    similarities = embeddings[has_class] @ functional.normalize(class_centers, dim=1).T
    is_own_class = labels[has_class, None] == torch.arange(len(class_centers), device=labels.device)
    logits = CLASSIFICATION_SCALE * (similarities - CLASSIFICATION_MARGIN * is_own_class)
    return (logits.logsumexp(1) - logits[is_own_class]).sum() / len(labels)
