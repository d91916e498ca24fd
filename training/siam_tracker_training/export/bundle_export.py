"""From torch networks to a bundle that robots load."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from siam_tracker_core.bundle import (
    APPEARANCE_GRAPH,
    APPEARANCE_WEIGHTS,
    INT8_APPEARANCE_GRAPH,
    INT8_SEARCH_GRAPH,
    SEARCH_GRAPH,
    TEMPLATE_GRAPH,
    WEIGHTS,
    Bundle,
    check_destination,
)
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.nn import SiameseNetwork
from siam_tracker_core.nn.appearance import AppearanceGraph, AppearanceNetwork
from siam_tracker_core.nn.graphs import SearchGraph, TemplateGraph
from siam_tracker_training.export.onnx_export import export_graph
from siam_tracker_training.export.quantization import quantize_appearance_graph, quantize_search_graph

APPEARANCE_FILES = (APPEARANCE_GRAPH, INT8_APPEARANCE_GRAPH, APPEARANCE_WEIGHTS)

NetworkT = TypeVar("NetworkT", bound=nn.Module)


def export_bundle(
    network: SiameseNetwork,
    directory: Path,
    description: Mapping[str, Any],
    tracking: TrackingSettings,
    origin: Mapping[str, Any],
    compact: bool = False,
    calibration: Sequence[Tensor] | None = None,
    appearance_bundle: Bundle | None = None,
) -> Bundle:
    """Writes nothing unless the graphs give torch's outputs. `compact` stores filters in FP16, at half the size.

    With `calibration` (typical template crops, their box sizes, and search crops) it adds an int8 graph for the CPU.
    The appearance embedding of `appearance_bundle`, if that has one, is copied.
    """
    check_destination(directory)
    network, weights = _prepare_network(network, compact)
    template_px, search_px = network.template_px, network.search_px
    template_inputs = {
        "crops": _create_example_crops(template_px, template_px),
        "sizes": torch.tensor([[0.5, 0.4], [0.3, 0.7]]) * template_px,
    }
    templates = TemplateGraph(network)(**template_inputs).contiguous()
    search_inputs = {"crops": _create_example_crops(search_px, search_px), "templates": templates}
    contents = {
        TEMPLATE_GRAPH: export_graph(TemplateGraph(network), template_inputs, ["templates"], compact),
        SEARCH_GRAPH: export_graph(SearchGraph(network), search_inputs, ["scores", "boxes"], compact),
        WEIGHTS: weights,
    }
    if calibration:
        crops, sizes, searches = calibration
        samples = {"crops": searches.numpy(), "templates": TemplateGraph(network)(crops, sizes).contiguous().numpy()}
        if int8_graph := quantize_search_graph(contents[SEARCH_GRAPH], samples, compact):
            contents[INT8_SEARCH_GRAPH] = int8_graph
    bundle = Bundle(directory, template_px, search_px, dict(description), tracking, dict(origin), {})
    if appearance_bundle:
        contents |= {name: appearance_bundle.read(name) for name in APPEARANCE_FILES if name in appearance_bundle.files}
        bundle = replace(bundle, appearance=appearance_bundle.appearance)
    return bundle.write(contents)


def export_appearance_bundle(
    network: AppearanceNetwork,
    directory: Path,
    tracker_bundle: Bundle,
    origin: Mapping[str, Any],
    compact: bool = False,
    calibration: Sequence[Tensor] | None = None,
) -> Bundle:
    """A copy of `tracker_bundle` with `network` as its appearance embedding. `calibration` holds typical crops."""
    check_destination(directory)
    contents = {name: tracker_bundle.read(name) for name in tracker_bundle.files if name not in APPEARANCE_FILES}
    network, contents[APPEARANCE_WEIGHTS] = _prepare_network(network, compact)
    inputs = {"crops": _create_example_crops(*network.crop_size)}
    contents[APPEARANCE_GRAPH] = graph = export_graph(AppearanceGraph(network), inputs, ["embeddings"], compact)
    if calibration and (int8_graph := quantize_appearance_graph(graph, {"crops": calibration[0].numpy()}, compact)):
        contents[INT8_APPEARANCE_GRAPH] = int8_graph
    width_px, height_px = network.crop_size
    description = {"width_px": width_px, "height_px": height_px, "dimension": network.dimension, "slim": network.slim}
    appearance = {"network": description, "origin": dict(origin)}
    return replace(tracker_bundle, directory=directory, appearance=appearance).write(contents)


def _prepare_network(network: NetworkT, compact: bool) -> tuple[NetworkT, bytes]:
    """A copy for inference that has exactly the stored weights, and those weights as safetensors."""
    network = copy.deepcopy(network).cpu().float().eval().requires_grad_(False)
    weights = {
        name: (tensor.half() if compact and tensor.ndim > 1 else tensor).clone(memory_format=torch.contiguous_format)
        for name, tensor in network.state_dict().items()
    }
    network.load_state_dict(weights)
    return network, safetensors.torch.save(weights)


def _create_example_crops(width_px: int, height_px: int) -> Tensor:
    noise = torch.rand(2, 3, 9, 9, generator=torch.Generator().manual_seed(0)) * 255
    crops = nn.functional.interpolate(noise, (height_px, width_px), mode="bilinear")
    return crops.permute(0, 2, 3, 1).contiguous().byte()
