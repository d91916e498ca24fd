"""What every Siamese network offers to training and export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Candidates(NamedTuple):
    """K candidates for each of N search crops."""

    logits: Tensor  # (N, K): is the target here?
    boxes: Tensor  # (N, K, 4): corners, in crop pixels
    overlap_logits: Tensor | None = None  # (N, K): predicted IoU of each box, where the network has it
    factors: Tensor | None = None  # (N, K): the horizontal-flip ensemble's factor on each score

    def compute_scores(self) -> Tensor:
        presence = self.logits.sigmoid()
        scores = presence if self.overlap_logits is None else presence * self.overlap_logits.sigmoid()
        return scores if self.factors is None else scores * self.factors


class SiameseNetwork(nn.Module, ABC):
    """Crops are (N, 3, side, side) float BGR from 0 to 255. The ImageNet-trained part is named `backbone`."""

    template_px: int
    search_px: int
    priors: Tensor  # (K, 4) corners of each candidate's anchor; a point is an anchor of no size

    @abstractmethod
    def embed(self, crops: Tensor, sizes: Tensor) -> Tensor:
        """One template for each crop, given its centered box's (N, 2) width and height. Templates blend linearly."""

    @abstractmethod
    def match(self, crops: Tensor, templates: Tensor) -> Candidates:
        """Searches for each template in its search crop."""

    def merge_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Its state, with a smaller network's weights in the parts that both have."""
        return {**self.state_dict(), **weights}

    def forward(
        self, template_crops: Tensor, sizes: Tensor, search_crops: Tensor, blends: Tensor | None = None
    ) -> Candidates:
        """With (N, M) `blends`, each search crop's template is that blend of the M template crops'."""
        templates = self.embed(template_crops, sizes)
        return self.match(search_crops, templates if blends is None else torch.tensordot(blends, templates, 1))
