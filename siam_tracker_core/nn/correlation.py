"""The papers' networks: depthwise correlation on each level of a backbone, then a weighted fusion of the levels."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from siam_tracker_core.nn.levels import BACKBONES, STRIDE
from siam_tracker_core.nn.light import compute_cell_centers
from siam_tracker_core.nn.network import Candidates, SiameseNetwork

# Width and height for a template of 127 pixels: the ratios 1/3, 1/2, 1, 2 and 3, rounded as SiamRPN++ rounds them.
ANCHORS_PX = ((104, 32), (88, 40), (64, 64), (40, 80), (32, 96))
MIN_TEMPLATE_PX = 48


def correlate(maps: Tensor, kernels: Tensor) -> Tensor:
    """Slides each channel of (N, C, k, k) kernels over the same channel of (N, C, side, side) maps."""
    if torch.compiler.is_exporting():
        return correlate_by_shifts(maps, kernels)
    filters = kernels.flatten(0, 1)[:, None]
    responses = functional.conv2d(maps.flatten(0, 1)[None], filters, groups=len(filters))
    return responses.reshape(*maps.shape[:2], *responses.shape[2:])


def correlate_by_shifts(maps: Tensor, kernels: Tensor) -> Tensor:
    """The same as a sum of products. It trains slowly, but TensorRT takes no grouped Conv with a dynamic batch."""
    taps = range(kernels.shape[-1])
    side = maps.shape[-1] - len(taps) + 1
    weights = iter(kernels.flatten(2)[..., None].split(1, 2))
    rows = (maps[:, :, y : y + side] for y in taps)
    first, *others = (row[..., x : x + side] * next(weights) for row in rows for x in taps)
    total: Tensor = sum(others, first)
    return total


class Level(nn.Module):
    """One level's layers. The first half of the correlated channels serves the scores, the second the boxes."""

    def __init__(self, channels: int, width: int, priors_per_cell: int, box_bias: float) -> None:
        super().__init__()
        self.neck = nn.Sequential(*_create_conv_norm(channels, width, 1))
        self.kernel = nn.Sequential(*_create_conv_norm(width, 2 * width, 3), nn.ReLU(inplace=True))
        self.search = nn.Sequential(*_create_conv_norm(width, 2 * width, 3), nn.ReLU(inplace=True))
        self.score = _create_head(width, priors_per_cell, 0.0)
        self.box = _create_head(width, 4 * priors_per_cell, box_bias)


class CorrelationNetwork(SiameseNetwork):
    """Candidates are ordered by prior, then by row, then by column."""

    def __init__(
        self,
        backbone: str = "resnet50",
        template_px: int = 127,
        search_px: int = 255,
        width: int = 256,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        _check_sizes(backbone, template_px, search_px)
        self.template_px, self.search_px = template_px, search_px
        # Only the middle half of the template's map, where the target is, becomes the kernel.
        self._margin = (template_px // STRIDE + 1) // 4
        centers = (
            compute_cell_centers((search_px - template_px) // STRIDE + 2 * self._margin + 1, STRIDE) + search_px / 2
        )
        halves = self._get_prior_sizes()[:, None] / 2
        self.register_buffer("priors", torch.cat([centers - halves, centers + halves], 2).flatten(0, 1), False)
        self.backbone = BACKBONES[backbone](pretrained)
        levels = [Level(channels, width, len(halves), self._get_box_bias()) for channels in self.backbone.channels]
        self.levels = cast(Sequence[Level], nn.ModuleList(levels))
        self.score_fusion = nn.Parameter(torch.zeros(len(levels)))
        self.box_fusion = nn.Parameter(torch.zeros(len(levels)))

    def embed(self, crops: Tensor, sizes: Tensor) -> Tensor:
        """(N, levels * 2 * width, k, k): every level's kernels, so one blend adjusts the template level by level."""
        middle = slice(self._margin, -self._margin)
        pairs = zip(self.levels, self.backbone(crops), strict=True)
        kernels = torch.cat([level.kernel(level.neck(features)[:, :, middle, middle]) for level, features in pairs], 1)
        return kernels / kernels.shape[-1] ** 2  # a mean over the kernel stays further from FP16's limit than a sum

    def match(self, crops: Tensor, templates: Tensor) -> Candidates:
        pairs = zip(self.levels, self.backbone(crops), strict=True)
        maps = torch.cat([level.search(level.neck(features)) for level, features in pairs], 1)
        responses = correlate(maps, templates).contiguous(memory_format=torch.channels_last)
        halves = responses.chunk(2 * len(self.levels), 1)
        scores = [level.score(half) for level, half in zip(self.levels, halves[::2], strict=True)]
        boxes = [level.box(half) for level, half in zip(self.levels, halves[1::2], strict=True)]
        # Under mixed precision the priors stay in FP32, and so boxes are decoded in it.
        codes = torch.stack(boxes, -1).reshape(-1, 4, len(self.priors), len(boxes)).to(self.priors.dtype)
        logits = _fuse_levels(torch.stack(scores, -1), self.score_fusion).flatten(1)
        return Candidates(logits, self._decode_boxes(codes.transpose(1, 2)))

    @abstractmethod
    def _get_prior_sizes(self) -> Tensor:
        """(priors in a cell, 2) widths and heights."""

    @abstractmethod
    def _get_box_bias(self) -> float:
        """The box output of an untrained head."""

    @abstractmethod
    def _decode_boxes(self, codes: Tensor) -> Tensor:
        """From (N, K, 4, levels) outputs to (N, K, 4) corners."""


class AnchorNetwork(CorrelationNetwork):
    """SiamRPN's head (Li et al., 2018): a shift and a log scale for each of five anchors in each cell."""

    def _get_prior_sizes(self) -> Tensor:
        return torch.tensor(ANCHORS_PX) * (self.template_px / 127)

    def _get_box_bias(self) -> float:
        return 0.0

    def _decode_boxes(self, codes: Tensor) -> Tensor:
        shifts, log_scales = _fuse_levels(codes, self.box_fusion).split(2, -1)
        near, far = self.priors[:, :2], self.priors[:, 2:]
        centers = (near + far) / 2 + shifts * (far - near)
        halves = log_scales.clamp(max=4).exp() * ((far - near) / 2)  # the limit keeps FP16 finite
        return torch.cat([centers - halves, centers + halves], -1)


class PointNetwork(CorrelationNetwork):
    """The anchor-free head of SiamBAN (Chen et al., 2020) and TA-Siam: log distances from a cell to the four sides."""

    def _get_prior_sizes(self) -> Tensor:
        return torch.zeros(1, 2)

    def _get_box_bias(self) -> float:
        return math.log(self.template_px / 4)  # the half side of a square target

    def _decode_boxes(self, codes: Tensor) -> Tensor:
        distances = codes.clamp(max=8).exp()  # the limit keeps FP16 finite
        before, after = _fuse_levels(distances, self.box_fusion).split(2, -1)
        return self.priors + torch.cat([-before, after], -1)


def _check_sizes(backbone: str, template_px: int, search_px: int) -> None:
    if backbone not in BACKBONES:
        raise ValueError(f"unknown backbone {backbone!r}: choose from {', '.join(BACKBONES)}")
    step, remainder = BACKBONES[backbone].side_step, BACKBONES[backbone].side_remainder
    if not MIN_TEMPLATE_PX <= template_px < search_px or {template_px % step, search_px % step} != {remainder}:
        raise ValueError(
            f"the {backbone} backbone takes crop sides of {MIN_TEMPLATE_PX + remainder} plus a multiple of {step},"
            f" the search crop's the larger; got template_px={template_px} and search_px={search_px}"
        )


def _fuse_levels(by_level: Tensor, fusion: Tensor) -> Tensor:
    return (by_level * fusion.softmax(0)).sum(-1)


def _create_conv_norm(channels: int, width: int, kernel: int) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(channels, width, kernel, bias=False), nn.BatchNorm2d(width)


def _create_head(width: int, outputs: int, bias: float) -> nn.Sequential:
    output = nn.Conv2d(width, outputs, 1)
    nn.init.normal_(output.weight, std=0.01)
    output.bias = nn.Parameter(torch.full((outputs,), bias))
    return nn.Sequential(*_create_conv_norm(width, width, 1), nn.ReLU(inplace=True), output)
