"""The appearance embedding: maps a box's crop to a unit vector, so that a dot product compares two identities."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from siam_tracker_core.nn.mobile_backbone import MobileBackbone

PART_COUNT = 4
PART_CHANNELS = 64
NORMALIZED_MEAN_LEVEL = 110.0


class AppearanceNetwork(nn.Module):
    """The light network's backbone, then attention pooling into parts that start as horizontal stripes."""

    def __init__(
        self,
        width_px: int = 48,
        height_px: int = 96,
        dimension: int = 128,
        slim: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        stride = MobileBackbone.stride
        if min(width_px, height_px) < stride or width_px % stride or height_px % stride:
            raise ValueError(f"width_px and height_px must be multiples of {stride}, got {width_px} and {height_px}")
        self.crop_size, self.dimension, self.slim = (width_px, height_px), dimension, slim
        self.backbone = MobileBackbone(pretrained, slim)
        channels = PART_COUNT * PART_CHANNELS
        self.neck = nn.Sequential(
            nn.Conv2d(sum(self.backbone.channels), channels, 1, bias=False), nn.BatchNorm2d(channels), nn.ReLU()
        )
        self.attention = nn.Conv2d(channels, PART_COUNT, 1, bias=False)
        nn.init.zeros_(self.attention.weight)
        self.position_bias = nn.Parameter(_create_stripe_logits(height_px // stride, width_px // stride))
        self.head = nn.Sequential(nn.Conv2d(channels, dimension, 1, bias=False), nn.BatchNorm2d(dimension))

    def forward(self, crops: Tensor) -> Tensor:
        """(N, 3, height, width) float BGR from 0 to 255, to (N, dimension) unit vectors."""
        fine, coarse = self.backbone(normalize_exposure(crops))
        features = self.neck(torch.cat([functional.avg_pool2d(fine, 2), coarse], 1))
        weights = (self.attention(features) + self.position_bias).flatten(2).softmax(2)
        parts = (features.reshape(-1, PART_COUNT, PART_CHANNELS, weights.shape[2]) * weights[:, :, None]).sum(3)
        embeddings = self.head(parts.reshape(-1, PART_COUNT * PART_CHANNELS, 1, 1)).flatten(1)
        return functional.normalize(embeddings, dim=1, eps=1e-3)


class AppearanceGraph(nn.Module):
    """The function that `appearance.onnx` holds. `crops` is (N, height, width, 3) uint8."""

    def __init__(self, network: AppearanceNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> Tensor:
        embeddings: Tensor = self.network(crops.to(self.network.position_bias.dtype).permute(0, 3, 1, 2))
        return embeddings


def normalize_exposure(crops: Tensor) -> Tensor:
    """Dividing by each crop's mean level makes an embedding invariant to exposure, short of clipping and noise."""
    return crops * (NORMALIZED_MEAN_LEVEL / (crops.mean((1, 2, 3), keepdim=True) + 1))


def _create_stripe_logits(row_count: int, column_count: int) -> Tensor:
    """(PART_COUNT, rows, columns): one part covers the whole box, and each other one a stripe; all favor the center."""
    y, x = ((torch.arange(count) + 0.5) / count for count in (row_count, column_count))
    centers = (torch.arange(PART_COUNT - 1) + 0.5) / (PART_COUNT - 1)
    row_logits = torch.cat([torch.zeros(1, row_count), -15 * (y - centers[:, None]).square()])
    return row_logits[:, :, None] - 5 * (x - 0.5).square()
