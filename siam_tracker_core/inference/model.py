"""A bundle loaded into a backend, which any number of targets can share."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from siam_tracker_core.backends import open_backend
from siam_tracker_core.backends.graphs import NO_PROMPT, create_stress_inputs, find_graphs
from siam_tracker_core.bundle import APPEARANCE_GRAPH, DEFAULT_MODEL, INT8_APPEARANCE_GRAPH, Bundle, load_bundle
from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.errors import format_error
from siam_tracker_core.common.geometry import Box, compute_center, compute_context_size
from siam_tracker_core.imaging.box_crops import extract_box_crop
from siam_tracker_core.imaging.crops import CropRegion, extract_crop
from siam_tracker_core.inference.requests import (
    AppearanceRequest,
    PromptRequest,
    SearchRequest,
    SearchResponse,
    TemplateRequest,
)

MAX_THREAD_COUNT = 256


class Model:
    """Safe to use from several threads: a lock serializes the calls of a backend that is not thread-safe."""

    def __init__(
        self, model: str | os.PathLike[str] | Bundle = DEFAULT_MODEL, backend: str = "auto", threads: int = 1
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= MAX_THREAD_COUNT:
            raise ValueError(f"threads must be an integer from 1 to {MAX_THREAD_COUNT}, got {threads!r}")
        self.bundle = model if isinstance(model, Bundle) else load_bundle(model)
        self.backend = open_backend(backend, self.bundle, threads)
        self._appearance_bundle = self.bundle.find_appearance_bundle()
        self._lock = nullcontext() if self.backend.is_thread_safe else threading.Lock()
        self._warm_up()

    @property
    def has_masks(self) -> bool:
        return self.bundle.memory_shape is not None

    @property
    def file_digests(self) -> dict[str, str]:
        """The SHA-256 of each file that decides the results, a borrowed appearance embedding's included."""
        files = self._appearance_bundle.files
        return {
            name: files[name] for name in (APPEARANCE_GRAPH, INT8_APPEARANCE_GRAPH) if name in files
        } | self.bundle.files

    @property
    def handlers(self) -> dict[type, Callable[[Any], Sequence[Any]]]:
        """The method that answers a batch of each request type, in the order in which a frame needs them."""
        return {
            SearchRequest: self.run_search,
            AppearanceRequest: self.compute_embeddings,
            TemplateRequest: self.extract_templates,
            PromptRequest: self.run_prompts,
        }

    def compute_search_side(self, box: Box) -> float:
        """The side of the region that shows a box at the scale of its template."""
        return compute_context_size(*box[2:]) * self.bundle.search_px / self.bundle.template_px

    def compute_search_region(self, box: Box, zoom: float = 1.0) -> CropRegion:
        return CropRegion.around(*compute_center(box), self.compute_search_side(box) * zoom)

    def extract_templates(self, requests: Sequence[TemplateRequest]) -> list[Float32Array]:
        side_px, crops, sizes = self.bundle.template_px, [], []
        for frame, box, crop_options in requests:
            side = compute_context_size(*box[2:])
            crops.append(extract_crop(frame, CropRegion.around(*compute_center(box), side), side_px, crop_options))
            sizes.append(np.array(box[2:], np.float32) * (side_px / side))
        with self._lock:
            return list(self.backend.embed(crops, np.array(sizes)))

    def run_search(self, requests: Sequence[SearchRequest]) -> list[SearchResponse]:
        templates = [each.template for each in requests]
        if self.has_masks:
            return self._run_on_regions(
                requests, self.backend.segment, np.array([NO_PROMPT] * len(requests), np.float32), templates
            )
        return self._run_on_regions(requests, self.backend.search, templates)

    def run_prompts(self, requests: Sequence[PromptRequest]) -> list[SearchResponse]:
        boxes, regions = np.array([each.box for each in requests]), np.array([each.region for each in requests])
        starts = boxes[:, :2] - regions[:, :2]
        prompts = np.hstack([starts, starts + boxes[:, 2:]]) * (self.bundle.search_px / regions[:, 2:])
        return self._run_on_regions(
            requests, self.backend.segment, prompts.astype(np.float32), [self._empty_memory] * len(requests)
        )

    def compute_embeddings(self, requests: Sequence[AppearanceRequest]) -> list[Float32Array]:
        crops = [extract_box_crop(frame, box, self._appearance_bundle.appearance_size) for frame, box in requests]
        with self._lock:
            return list(self.backend.describe(crops))

    @cached_property
    def _empty_memory(self) -> tuple[Float32Array, ...]:
        return tuple(np.zeros(self.bundle.memory_shape or 0, np.float32))

    def _run_on_regions(
        self,
        requests: Sequence[SearchRequest | PromptRequest],
        run_graph: Callable[..., Sequence[Float32Array]],
        *inputs: Any,
    ) -> list[SearchResponse]:
        crops = [extract_crop(each.frame, each.region, self.bundle.search_px, each.crop_options) for each in requests]
        with self._lock:
            outputs = run_graph(crops, *inputs)
        return [
            SearchResponse(request.region, crop, request.frame.size, *rows)
            for request, crop, *rows in zip(requests, crops, *outputs, strict=True)
        ]

    def _warm_up(self) -> None:
        """Runtimes allocate on their first call, which must not be the user's first frame."""
        run_graph = self.backend.run_graph
        try:
            for graph, bundle in find_graphs(self.bundle).items():
                run_graph(graph, create_stress_inputs(bundle, graph, run_graph, row_count=1))
        except Exception as error:  # each runtime has exception types of its own
            raise ValueError(
                f"the graphs in {self.bundle.directory} do not run with its crop sizes: {format_error(error)}"
            ) from error
