"""The inputs and outputs of a bundle's graphs, and inputs that stress them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from siam_tracker_core.bundle import APPEARANCE_GRAPH, SEARCH_GRAPH, SEGMENT_GRAPH, TEMPLATE_GRAPH, Bundle
from siam_tracker_core.common.arrays import Float32Array, Image

# The input whose rows a GPU keeps in a pool. A row is one array or, for a model with masks, a tuple of views.
TEMPLATES = "templates"
NO_PROMPT = (0, 0, -1, -1)

Batch = Sequence[Any]  # one array, or one template, for each of N rows
RunGraph = Callable[[str, Sequence[Batch]], list[Float32Array]]


class Signature(NamedTuple):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


# The first axis of every input and output is the batch, of any size N. Crops are (N, height, width, 3) uint8 BGR, and
# all else is float32. Coordinates are in crop pixels, and boxes are corners.
SIGNATURES = {
    # sizes (N, 2) of the centered boxes -> templates (N, ...)
    TEMPLATE_GRAPH: Signature(("crops", "sizes"), (TEMPLATES,)),
    # -> scores (N, K), boxes (N, K, 4)
    SEARCH_GRAPH: Signature(("crops", TEMPLATES), ("scores", "boxes")),
    # prompts (N, 4): a box, a point as a box of size 0, or NO_PROMPT; templates (N, *memory_shape), ignored beside a
    # prompt -> scores (N, 1), boxes (N, 1, 4), mask logits (N, rows, columns), new views (N, *memory_shape[1:])
    SEGMENT_GRAPH: Signature(("crops", "prompts", TEMPLATES), ("scores", "boxes", "masks", "views")),
    # -> unit vectors (N, D)
    APPEARANCE_GRAPH: Signature(("crops",), ("embeddings",)),
}


def find_graphs(bundle: Bundle) -> dict[str, Bundle]:
    """The bundle that holds each of the model's graphs. A graph comes after the one that makes its inputs."""
    graphs = dict.fromkeys([SEGMENT_GRAPH] if bundle.memory_shape else [TEMPLATE_GRAPH, SEARCH_GRAPH], bundle)
    if (appearance_bundle := bundle.find_appearance_bundle()).appearance:
        graphs[APPEARANCE_GRAPH] = appearance_bundle
    return graphs


def create_stress_inputs(
    bundle: Bundle, graph: str, run_graph: RunGraph | None = None, row_count: int = 3
) -> list[Batch]:
    """Inputs that drive activations to their extremes. The search graph needs `run_graph`, for its templates."""
    if graph == APPEARANCE_GRAPH:
        return [list(create_stress_crops(*bundle.appearance_size, row_count))]
    side_px = bundle.template_px if graph == TEMPLATE_GRAPH else bundle.search_px
    crops = list(create_stress_crops(side_px, side_px, row_count))
    if graph == TEMPLATE_GRAPH:
        return [crops, [np.full(2, side_px / 2, np.float32)] * row_count]
    if bundle.memory_shape:
        prompts = np.array([NO_PROMPT, (0.25, 0.25, 0.75, 0.75), (0.5, 0.5, 0.5, 0.5)], np.float32) * side_px
        memory = tuple(np.random.default_rng(0).standard_normal(bundle.memory_shape, np.float32))
        return [crops, list(np.resize(prompts, (row_count, 4))), [memory] * row_count]
    assert run_graph
    (templates,) = run_graph(TEMPLATE_GRAPH, create_stress_inputs(bundle, TEMPLATE_GRAPH, run_graph, row_count))
    return [crops, list(templates)]


def create_stress_crops(width_px: int, height_px: int, count: int = 3) -> Image:
    """In turn: bands of fine and coarse tiles in saturated colors, black, and white."""
    tiles = np.random.default_rng(0).integers(0, 2, (64, 64, 3), np.uint8) * np.uint8(255)
    y, x = np.ogrid[:height_px, :width_px]
    tile_px = np.where(y // 48 % 2, 2, 16)
    bands = tiles[y // tile_px % len(tiles), x // tile_px % len(tiles)]
    return np.resize([bands, np.zeros_like(bands), np.full_like(bands, 255)], (count, *bands.shape))
