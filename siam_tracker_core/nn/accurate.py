"""The light network with a second branch on ResNet-50, whose features change less with pose and light."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from siam_tracker_core.nn.deep_backbone import DeepBackbone
from siam_tracker_core.nn.flip_ensemble import ensemble_candidates, flip_horizontally
from siam_tracker_core.nn.light import GEOMETRY_CHANNELS, STRIDE, LightNetwork
from siam_tracker_core.nn.matching import (
    MixBlock,
    TemplateAttention,
    compute_match_features,
    compute_template_rows,
    create_conv_norm,
)
from siam_tracker_core.nn.network import Candidates


class AccurateNetwork(LightNetwork):
    """The added layers start with zero output, so given a light network's weights it starts equal to that network.

    With `second_opinion` it also keeps a frozen copy of it (`mirror`) for a horizontal-flip ensemble at inference.
    """

    def __init__(
        self,
        template_px: int = 80,
        search_px: int = 128,
        width: int = 96,
        depth: int = 4,
        deep_width: int = 160,
        second_opinion: bool = False,
        slim: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__(template_px, search_px, width, depth, slim, pretrained)
        self.deep_width = deep_width
        self.resnet = DeepBackbone(pretrained)
        fine_channels, coarse_channels = self.resnet.channels
        self.deep_fine = nn.Sequential(
            create_conv_norm(fine_channels, width, 1), nn.ReLU(), create_conv_norm(width, deep_width, 2)
        )
        self.deep_coarse = create_conv_norm(coarse_channels, deep_width, 1)
        # These estimate which template cells are foreground, as a narrow target fills little of its box.
        self.study = nn.Sequential(
            create_conv_norm(deep_width + GEOMETRY_CHANNELS, deep_width, 1), *_create_blocks(deep_width, 2)
        )
        self.deep_describe = nn.Conv2d(deep_width, 3 * deep_width + 1, 1)
        self.deep_sharpness = nn.Parameter(torch.tensor(10.0))
        self.deep_join = create_conv_norm((template_px // STRIDE) ** 2 + 3 * deep_width, deep_width, 1)
        self.deep_before, self.deep_after = _create_blocks(deep_width, 2), _create_blocks(deep_width, 1)
        self.deep_attention = TemplateAttention(deep_width)
        self.hints = create_conv_norm(deep_width, 2 * width, 1)
        self.last = _create_blocks(width, 2)
        for name in ("hints.1", "last.0.project", "last.1.project"):
            for parameter in self.get_submodule(name).parameters():
                nn.init.zeros_(parameter)
        self.mirror = (
            LightNetwork(template_px, search_px, width, depth, slim).requires_grad_(False) if second_opinion else None
        )

    def merge_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        copies = {f"mirror.{name}": values for name, values in weights.items()} if self.mirror else {}
        return super().merge_weights({**weights, **copies})

    def embed(self, crops: Tensor, sizes: Tensor) -> Tensor:
        templates = super().embed(crops, sizes)
        if self.training or not self.mirror:
            return templates
        return torch.cat([templates, self.mirror.embed(flip_horizontally(crops), sizes)], 1)

    def match(self, crops: Tensor, templates: Tensor) -> Candidates:
        if self.training or not self.mirror:
            return super().match(crops, templates)
        own, flipped = templates.split([5 * (self.width + self.deep_width), 5 * self.width], 1)
        second = self.mirror.match(flip_horizontally(crops), flipped)
        return ensemble_candidates(super().match(crops, own), second, self.search_px)

    def scale_boxes(self, factor: float) -> None:
        super().scale_boxes(factor)
        if self.mirror:
            self.mirror.scale_boxes(factor)

    def _compute_template_rows(self, crops: Tensor, geometry: Tensor, inside: Tensor) -> list[Tensor]:
        features = self._extract_deep_features(crops)
        encoded = self.deep_describe(self.study(torch.cat([features, geometry], 1)))
        described, foreground_logits = encoded.split([3 * self.deep_width, 1], 1)
        deep_rows = compute_template_rows(features, described, inside * foreground_logits.flatten(2).sigmoid())
        return [*super()._compute_template_rows(crops, geometry, inside), *deep_rows]

    def _compute_head_input(self, crops: Tensor, templates: Tensor) -> Tensor:
        light, units, read_out, keys, values, mean = templates.split([5 * self.width] + [self.deep_width] * 5, 1)
        cells = self.deep_join(
            compute_match_features(self._extract_deep_features(crops), self.deep_sharpness, units, read_out, mean)
        )
        cells = self.deep_after(self.deep_attention(self.deep_before(cells), keys, values))
        early, late = self.hints(cells).split([self.width] * 2, 1)
        compared: Tensor = self.last(self._compare_with_template(crops, light, early) + late)
        return compared

    def _extract_deep_features(self, crops: Tensor) -> Tensor:
        fine, coarse = self.resnet(crops)
        features: Tensor = self.deep_fine(fine) + self.deep_coarse(coarse)
        return features


def _create_blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(MixBlock(width, 2) for _ in range(count)))
