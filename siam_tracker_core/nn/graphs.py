"""A network as the functions that a bundle's graphs hold, and the way back from a bundle to torch."""

from __future__ import annotations

from collections.abc import Mapping

import safetensors.torch
from torch import Tensor, nn

from siam_tracker_core.bundle import (
    APPEARANCE_GRAPH,
    APPEARANCE_WEIGHTS,
    SEARCH_GRAPH,
    SEGMENT_GRAPH,
    TEMPLATE_GRAPH,
    WEIGHTS,
    Bundle,
)
from siam_tracker_core.nn.appearance import AppearanceGraph, AppearanceNetwork
from siam_tracker_core.nn.architectures import build_network
from siam_tracker_core.nn.network import SiameseNetwork


class TemplateGraph(nn.Module):
    def __init__(self, network: SiameseNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor, sizes: Tensor) -> Tensor:
        return self.network.embed(_convert_to_planes(crops, sizes), sizes)


class SearchGraph(TemplateGraph):
    def forward(self, crops: Tensor, templates: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        candidates = self.network.match(_convert_to_planes(crops, templates), templates)
        return candidates.compute_scores(), candidates.boxes


def _convert_to_planes(crops: Tensor, like: Tensor) -> Tensor:
    # TensorRT takes uint8 only as an input, so the cast comes before the transpose.
    return crops.to(like.dtype).permute(0, 3, 1, 2)


def load_graph_modules(bundles: Mapping[str, Bundle]) -> dict[str, nn.Module]:
    """The torch form of each graph, given the bundle that holds it. The result has the same keys in the same order."""
    bundle = next(iter(bundles.values()))
    modules = _load_sam2_modules(bundle) if bundle.memory_shape else _load_siamese_modules(bundle, bundles)
    return {graph: module.eval().requires_grad_(False) for graph, module in modules.items()}


def _load_siamese_modules(bundle: Bundle, bundles: Mapping[str, Bundle]) -> dict[str, nn.Module]:
    network = load_network(bundle)
    modules: dict[str, nn.Module] = {TEMPLATE_GRAPH: TemplateGraph(network), SEARCH_GRAPH: SearchGraph(network)}
    if (source := bundles.get(APPEARANCE_GRAPH)) and source.appearance:
        appearance_network = AppearanceNetwork(**source.appearance["network"])
        appearance_network.load_state_dict(safetensors.torch.load(source.read(APPEARANCE_WEIGHTS)))
        modules[APPEARANCE_GRAPH] = AppearanceGraph(appearance_network)
    return modules


def _load_sam2_modules(bundle: Bundle) -> dict[str, nn.Module]:
    # These import transformers, which other models do not need.
    from siam_tracker_core.nn.sam2 import SegmentGraph, build_sam2
    from siam_tracker_core.nn.sam2_appearance import Sam2AppearanceGraph

    sam = build_sam2(bundle.network["config"], bundle.read(WEIGHTS), bundle.search_px)
    return {SEGMENT_GRAPH: SegmentGraph(sam), APPEARANCE_GRAPH: Sam2AppearanceGraph(sam, *bundle.appearance_size)}


def check_trainable(bundle: Bundle) -> None:
    if bundle.memory_shape:
        raise ValueError(f"{bundle.directory} holds SAM 2.1, which can be neither trained nor exported again")


def load_network(bundle: Bundle) -> SiameseNetwork:
    check_trainable(bundle)
    network = build_network(bundle.network)
    load_weights(network, bundle)
    return network.eval()


def load_weights(network: SiameseNetwork, bundle: Bundle, allow_missing: bool = False) -> None:
    """With `allow_missing` the network may have more parts than the bundle, and those keep their weights."""
    weights = safetensors.torch.load(bundle.read(WEIGHTS))
    try:
        network.load_state_dict(network.merge_weights(weights) if allow_missing else weights)
    except RuntimeError:
        raise ValueError(f"the weights in {bundle.directory} do not fit the network") from None
