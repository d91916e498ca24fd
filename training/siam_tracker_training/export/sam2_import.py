"""From a SAM 2.1 checkpoint in the layout of `transformers` to a bundle with masks."""

from __future__ import annotations

import json
import logging
import tempfile
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.quant_utils import add_pre_process_metadata
from torch import nn

from siam_tracker_core.backends.graphs import SIGNATURES, create_stress_inputs
from siam_tracker_core.bundle import (
    APPEARANCE_GRAPH,
    INT8_SEGMENT_GRAPH,
    SEGMENT_GRAPH,
    WEIGHTS,
    Bundle,
    check_destination,
)
from siam_tracker_core.common.errors import format_error
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.nn.sam2 import SegmentGraph, build_sam2, compute_memory_shape
from siam_tracker_core.nn.sam2_appearance import Sam2AppearanceGraph
from siam_tracker_training.export.onnx_export import export_graph

CONFIG_FILE, CHECKPOINT_FILE = "config.json", "model.safetensors"
CROP_SIDES_PX = range(128, 1025, 32)
APPEARANCE_CROP = {"width_px": 64, "height_px": 96}
TRACKING = {
    # There is one candidate.
    "window_influence": 0,
    "change_penalty": 0,
    "size_rate": 0.3,  # of the crop alone, so that an occlusion does not shrink it at once
    # A visible target scores 0.6 to 0.98, and an absent one mostly 0.
    "lost_below": 0.1,
    "sure_above": 0.5,
    "regain_above": 0.6,
    # SAM's memory keeps an identity better than the embedding, which would reject a target that turns. So the embedding
    # decides only in re-detection, where 95% of unrelated objects have a similarity below 0.85.
    "identity_above": 0,
    "sure_identity_above": 0,
    "distractor_margin": -1,
    "regain_identity_above": 0.87,
    "supersampling": 2,
    "adjust_above": 0.5,
    "adjust_every": 5,
}

logger = logging.getLogger(__name__)


def import_sam2(source: str, output_directory: Path, crop_px: int) -> Bundle:
    """`source` is a checkpoint's directory, or its name on the Hugging Face Hub."""
    if crop_px not in CROP_SIDES_PX:
        raise ValueError(f"crop_px must be a multiple of 32 from 128 to 1024, got {crop_px}")
    check_destination(output_directory)
    config = _read_config(_locate_file(source, CONFIG_FILE))
    weights = _locate_file(source, CHECKPOINT_FILE).read_bytes()
    try:
        sam = build_sam2(config, weights, crop_px)
    except ValueError as error:
        raise ValueError(f"cannot import {source}: {error}") from None
    bundle = Bundle(
        directory=output_directory,
        template_px=crop_px // 2,  # the search region is twice the context size
        search_px=crop_px,
        network={"architecture": "sam2", "config": config},
        tracking=TrackingSettings().override(TRACKING),
        origin={"imported": "SAM 2.1", "source": Path(source).resolve().name if Path(source).is_dir() else source},
        files={},
        appearance={"network": APPEARANCE_CROP},
        memory_shape=compute_memory_shape(sam),
    )
    logger.info("exporting SAM 2.1 for crops of %d px, which takes a minute or more", crop_px)
    contents = {
        WEIGHTS: weights,
        APPEARANCE_GRAPH: _export_module(Sam2AppearanceGraph(sam, **APPEARANCE_CROP), bundle, APPEARANCE_GRAPH),
        SEGMENT_GRAPH: _export_module(SegmentGraph(sam), bundle, SEGMENT_GRAPH),
    }
    return bundle.write({**contents, INT8_SEGMENT_GRAPH: _quantize_matrix_products(contents[SEGMENT_GRAPH])})


def _locate_file(source: str, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source) / name
    try:
        return Path(huggingface_hub.hf_hub_download(source, name))
    except Exception as error:  # the Hub's client passes on the errors of its HTTP library
        raise ValueError(
            f"{source} is not a file or a directory, and downloading its {name} failed: {format_error(error)}"
        ) from error


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a JSON object: {error}") from None
    if config.get("model_type") != "sam2_video":
        raise ValueError(f"{path} has model_type {config.get('model_type')!r}, and SAM 2.1 has 'sam2_video'")
    if not config.get("enable_temporal_pos_encoding_for_object_pointers", True):
        raise ValueError(f"{path} describes SAM 2.0: import a SAM 2.1 checkpoint, such as facebook/sam2.1-hiera-tiny")
    return config


def _export_module(module: nn.Module, bundle: Bundle, graph: str) -> bytes:
    names = SIGNATURES[graph]
    samples = create_stress_inputs(bundle, graph, row_count=2)
    inputs = {name: torch.tensor(np.array(rows)) for name, rows in zip(names.inputs, samples, strict=True)}
    return export_graph(module, inputs, names.outputs)


def _quantize_matrix_products(graph: bytes) -> bytes:
    """Weights become int8, and activations are quantized as the graph runs, so no calibration data is needed."""
    model = onnx.load_from_string(graph)
    add_pre_process_metadata(model)  # the exporter has inferred the shapes and optimized the graph
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / INT8_SEGMENT_GRAPH
        # 7 bits: without VNNI, x86 adds pairs of products in 16 bits, which full-range weights saturate.
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
        return path.read_bytes()
