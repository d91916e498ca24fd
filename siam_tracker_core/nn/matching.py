"""The layers with which our own networks compare a search crop with a template."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_COUNT = 2


class MixBlock(nn.Module):
    """Depthwise mixing on the narrow map, then a wide pointwise layer: depthwise work is slow on CPUs."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(width, width, 5, padding=2, groups=width, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.expand = nn.Conv2d(width, width * expansion, 1)
        self.project = nn.Conv2d(width * expansion, width, 1)
        with torch.no_grad():
            self.spatial.weight[:, :, 2, 2] += 0.5  # the center tap dominates at first
            self.project.weight *= 0.25

    def forward(self, cells: Tensor) -> Tensor:
        mixed: Tensor = self.project(self.expand(self.norm(self.spatial(cells))).relu_())
        return cells + mixed


class TemplateAttention(nn.Module):
    """Residual cross-attention, with queries from the search cells and keys and values from the template cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width)
        self.query = nn.Conv2d(width, width, 1)
        self.project = nn.Conv2d(width, width, 1)

    def forward(self, cells: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        width, area = cells.shape[1], cells.shape[2] * cells.shape[3]
        by_head = (-1, HEAD_COUNT, width // HEAD_COUNT)
        queries = self.query(self.norm(cells)).reshape(*by_head, area)
        keys = keys * (width / HEAD_COUNT) ** -0.5
        keys, values = (each.reshape(*by_head, each.shape[-1]) for each in (keys, values))
        weights = (queries.transpose(2, 3) @ keys).softmax(-1)
        read = (values @ weights.transpose(2, 3)).reshape(-1, *cells.shape[1:])
        update: Tensor = self.project(read.contiguous(memory_format=torch.channels_last))
        return cells + update


def create_conv_norm(channels: int, width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels, width, kernel, stride=kernel, bias=False), nn.BatchNorm2d(width))


def compute_template_rows(features: Tensor, described: Tensor, weights: Tensor) -> list[Tensor]:
    """Each is (N, rows, cells): the unit features, their description, and their mean by (N, 1, cells) weights."""
    cells = features.flatten(2)
    mean = (cells * weights).sum(2, keepdim=True) / (weights.sum(2, keepdim=True) + 1e-3)
    return [_normalize_cells(cells), described.flatten(2), mean.expand_as(cells)]


def compute_match_features(
    features: Tensor, sharpness: Tensor, units: Tensor, read_out: Tensor, mean: Tensor
) -> Tensor:
    """Each search cell's features, their product with `mean`, its attention read-out, and its cosine similarities."""
    similarity = units.transpose(1, 2) @ _normalize_cells(features.flatten(2))
    read = read_out @ (similarity * sharpness).softmax(1)
    compared = [each.reshape(-1, each.shape[1], *features.shape[2:]) for each in (read, similarity * 4)]
    maps = torch.cat([features, features * mean[:, :, :1, None], *compared], 1)
    return maps.contiguous(memory_format=torch.channels_last)


def _normalize_cells(cells: Tensor) -> Tensor:
    return functional.normalize(cells, dim=1, eps=1e-3)
