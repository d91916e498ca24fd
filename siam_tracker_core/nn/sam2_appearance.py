"""An appearance embedding from SAM 2.1's own first encoder block, so that its bundle needs no other weights."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from siam_tracker_core.nn.appearance import NORMALIZED_MEAN_LEVEL, normalize_exposure
from siam_tracker_core.nn.sam2 import MASK_STRIDE, PatchEncoder, register_constants

STRIPE_CENTERS = (0.2, 0.5, 0.8)  # fractions of the crop's height


class Sam2AppearanceGraph(nn.Module):
    """Pools the features in horizontal stripes. On pedestrians, deeper blocks told identities apart no better."""

    stripe_weights: Tensor
    gray_features: Tensor

    def __init__(self, sam: Any, width_px: int, height_px: int) -> None:
        super().__init__()
        self.patch_encoder = PatchEncoder(sam, width_px, height_px)
        self.block = sam.vision_encoder.backbone.blocks[0]
        y, x = ((torch.arange(side) + 0.5) / side for side in (height_px // MASK_STRIDE, width_px // MASK_STRIDE))
        logits = -30 * (y[:, None] - torch.tensor(STRIPE_CENTERS)[:, None, None]).square() - 12 * (x - 0.5).square()
        register_constants(self, stripe_weights=logits.flatten(1).softmax(1))
        # What all crops have in common, such as the position encoding, would otherwise dominate the similarity.
        gray = torch.full((1, height_px, width_px, 3), NORMALIZED_MEAN_LEVEL)
        register_constants(self, gray_features=self._pool_features(gray))

    def forward(self, crops: Tensor) -> Tensor:
        """(N, height, width, 3) uint8 BGR to (N, D) unit vectors."""
        pixels = normalize_exposure(crops.float())
        stripes = functional.normalize(self._pool_features(pixels) - self.gray_features, dim=2, eps=1e-3)
        return functional.normalize(stripes.flatten(1), dim=1, eps=1e-3)

    def _pool_features(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.block(self.patch_encoder(pixels))
        return self.stripe_weights @ features.flatten(1, 2)
