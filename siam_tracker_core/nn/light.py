"""Our light anchor-free network. It uses only convolutions and matrix products, so it exports anywhere."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from siam_tracker_core.nn.matching import (
    MixBlock,
    TemplateAttention,
    compute_match_features,
    compute_template_rows,
    create_conv_norm,
)
from siam_tracker_core.nn.mobile_backbone import MobileBackbone
from siam_tracker_core.nn.network import Candidates, SiameseNetwork

STRIDE = MobileBackbone.stride
GEOMETRY_CHANNELS = 3
# Strided, padded convolutions center a cell's receptive field this far up and left of the middle of its square.
CELL_SHIFT_PX = 5.5


class LightNetwork(SiameseNetwork):
    def __init__(
        self,
        template_px: int = 80,
        search_px: int = 128,
        width: int = 96,
        depth: int = 4,
        slim: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        if template_px % STRIDE or search_px % STRIDE:
            raise ValueError(f"crop sizes must be multiples of {STRIDE}, got {template_px} and {search_px}")
        self.template_px, self.search_px, self.width = template_px, search_px, width
        self.backbone = MobileBackbone(pretrained, slim)
        fine_channels, coarse_channels = self.backbone.channels
        self.fine = create_conv_norm(fine_channels, width, 2)
        self.coarse = create_conv_norm(coarse_channels, width, 1)
        template_cells = (template_px // STRIDE) ** 2
        self.describe = nn.Conv2d(width + GEOMETRY_CHANNELS, 3 * width, 1)
        self.sharpness = nn.Parameter(torch.tensor(8.0))
        self.join = create_conv_norm(template_cells + 3 * width, width, 1)
        self.before = nn.Sequential(*(MixBlock(width, 3) for _ in range(depth // 2)))
        self.attention = TemplateAttention(width)
        self.after = nn.Sequential(*(MixBlock(width, 3) for _ in range(depth - depth // 2)))
        self.score_head = _create_head(width, [-3.0])
        if slim:
            self.score_head[0] = nn.Identity()
        self.box_head = _create_head(width, [0.0] * 5)
        points = compute_cell_centers(search_px // STRIDE, STRIDE) + search_px / 2 - CELL_SHIFT_PX
        self.register_buffer("priors", points.repeat(1, 2), persistent=False)
        self.template_points: Tensor
        template_points = compute_cell_centers(template_px // STRIDE, STRIDE).T - CELL_SHIFT_PX
        self.register_buffer("template_points", template_points, persistent=False)

    def embed(self, crops: Tensor, sizes: Tensor) -> Tensor:
        """(N, rows, cells)."""
        half_sizes = sizes[:, :, None] / 2
        inside = ((half_sizes - self.template_points.abs()) / STRIDE + 0.5).clamp(0, 1)
        inside = inside[:, :1] * inside[:, 1:]
        offsets = (self.template_points / (half_sizes + 1)).clamp(-2, 2)
        side = self.template_px // STRIDE
        # Scaled up so that three channels of geometry are not negligible beside the features.
        geometry = torch.cat([4 * inside - 2, 2 * offsets], 1).reshape(-1, GEOMETRY_CHANNELS, side, side)
        return torch.cat(self._compute_template_rows(crops, geometry, inside), 1)

    def match(self, crops: Tensor, templates: Tensor) -> Candidates:
        cells = self._compute_head_input(crops, templates)
        offsets, log_sizes, overlap_logits = self.box_head(cells).flatten(2).transpose(1, 2).split([2, 2, 1], 2)
        centers = self.priors[:, :2] + offsets * STRIDE
        half_sizes = (log_sizes * 0.5).clamp(-4, 2).exp() * (self.template_px / 4)
        boxes = torch.cat([centers - half_sizes, centers + half_sizes], 2)
        return Candidates(self.score_head(cells).flatten(1), boxes, overlap_logits.flatten(1))

    @torch.no_grad()
    def scale_boxes(self, factor: float) -> None:
        """Multiplies the width and height of every predicted box by `factor`."""
        self.get_parameter("box_head.2.bias")[2:4] += 2 * math.log(factor)  # `match` halves these outputs

    def _compute_template_rows(self, crops: Tensor, geometry: Tensor, inside: Tensor) -> list[Tensor]:
        """Unit features, a read-out with attention keys and values, and the box's mean feature."""
        features = self._extract_features(crops)
        return compute_template_rows(features, self.describe(torch.cat([features, geometry], 1)), inside)

    def _compute_head_input(self, crops: Tensor, templates: Tensor) -> Tensor:
        """The map that the heads read."""
        return self._compare_with_template(crops, templates, None)

    def _compare_with_template(self, crops: Tensor, templates: Tensor, hints: Tensor | None) -> Tensor:
        """`hints` is added to what the comparison with the template gives."""
        units, read_out, keys, values, mean = templates.split([self.width] * 5, 1)
        cells = self.join(compute_match_features(self._extract_features(crops), self.sharpness, units, read_out, mean))
        cells = self.before(cells if hints is None else cells + hints)
        compared: Tensor = self.after(self.attention(cells, keys, values))
        return compared

    def _extract_features(self, crops: Tensor) -> Tensor:
        fine, coarse = self.backbone(crops)
        features: Tensor = self.fine(fine) + self.coarse(coarse)
        return features


def compute_cell_centers(cells: int, stride: int) -> Tensor:
    """(cells², 2) x and y of a square grid, row by row, relative to its middle."""
    steps = (torch.arange(cells) - (cells - 1) / 2) * stride
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).reshape(-1, 2)


def _create_head(width: int, biases: list[float]) -> nn.Sequential:
    output = nn.Conv2d(width, len(biases), 1)
    nn.init.normal_(output.weight, std=0.01)
    output.bias = nn.Parameter(torch.tensor(biases))
    return nn.Sequential(MixBlock(width, 2), nn.BatchNorm2d(width), output)
