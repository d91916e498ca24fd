"""The depth of a target's visible surface, from a depth image that is aligned with the camera's."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import BoolArray, Float64Array
from siam_tracker_core.common.geometry import Box, compute_center, create_centered_box
from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.imaging.messages import CompressedImage, ImageMessage, decompress, view_pixels
from siam_tracker_core.spatial.camera_model import compute_scale

# REP 118: integers are millimeters, and floats are meters.
_TYPE_CODES_AND_UNITS_M = {"16uc1": ("u2", 0.001), "mono16": ("u2", 0.001), "32fc1": ("f4", 1.0)}
_COMPRESSED_HEADER = struct.Struct("<iff")

# Depth is sampled on a fixed grid, so a large box costs no more than a small one. -1 and 1 are the box's edges.
_GRID_SIZE, _GRID_EXTENT = 36, 1.5
_GRID = ((np.arange(_GRID_SIZE) + 0.5) / _GRID_SIZE * 2 - 1) * _GRID_EXTENT
_IN_BOX = np.maximum.outer(abs(_GRID), abs(_GRID)) < 1
_BOX_WEIGHTS = np.exp(-np.add.outer(_GRID**2, _GRID**2) / 0.5) * _IN_BOX  # a box's corners mostly show background
_BOX_WEIGHTS /= _BOX_WEIGHTS.sum()
_SURFACE_RATIO = 1.06  # depths within this ratio count as one surface
_MIN_DISTINCTNESS = 0.1  # of a surface that also fills the surroundings, such as a poster on a wall
_MIN_BOX_SUPPORT = 0.05
_MIN_MASK_SUPPORT = 0.2  # more than the background that a mask's boundary takes in
_HOLE_KERNEL = np.ones((3, 3), np.uint8)
_MIN_HOLE_WEIGHT = 0.04  # of the interior; 60% of scattered holes give 0.01 by chance


class Surface(NamedTuple):
    depth_m: float  # along the optical axis
    deviation_m: float  # the standard deviation of its samples


class DepthImage:
    def __init__(self, message: ImageMessage) -> None:
        if hasattr(message, "format"):
            self._values, self._unit_m = _decompress_depth(cast(CompressedImage, message))
        elif message.encoding.lower() in _TYPE_CODES_AND_UNITS_M:
            type_code, self._unit_m = _TYPE_CODES_AND_UNITS_M[message.encoding.lower()]
            self._values = view_pixels(message, type_code, 1)[..., 0]
        else:
            raise ValueError(f"depth encoding {message.encoding!r:.60} is neither 16UC1 (mm) nor 32FC1 (m)")

    def measure_surface(self, box: Box, frame_size: tuple[int, int], mask: MaskPatch | None = None) -> Surface | None:
        """The surface that fills most of the mask or, without one, most of the box's middle and least around it.

        A median would give the wall behind a thin target, and a minimum whatever passes in front. None means that
        the target has no depth.
        """
        samples, in_image = self._sample_grid(box, frame_size)
        if mask is not None:
            grid_box = create_centered_box(*compute_center(box), box[2] * _GRID_EXTENT, box[3] * _GRID_EXTENT)
            on_mask = mask.sample(grid_box, _GRID_SIZE, _GRID_SIZE) & _IN_BOX & in_image
            if on_mask.any():
                return _select_surface(
                    samples, in_image, on_mask / on_mask.sum(), np.zeros_like(on_mask), _MIN_MASK_SUPPORT
                )
        return _select_surface(samples, in_image, _BOX_WEIGHTS, in_image & ~_IN_BOX, _MIN_BOX_SUPPORT)

    def _sample_grid(self, box: Box, frame_size: tuple[int, int]) -> tuple[Float64Array, BoolArray]:
        """Depths in meters, and which grid points lie inside the image."""
        height, width = self._values.shape
        scale_x, scale_y = compute_scale(frame_size, (width, height), "the depth image")
        x, y = compute_center(box)
        columns = np.floor((x + _GRID * box[2] / 2) * scale_x).astype(int)
        rows = np.floor((y + _GRID * box[3] / 2) * scale_y).astype(int)
        samples = self._values[rows.clip(0, height - 1)[:, None], columns.clip(0, width - 1)].astype(np.float64)
        return samples * self._unit_m, np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))


def _select_surface(
    samples: Float64Array, in_image: BoolArray, weights: Float64Array, surroundings: BoolArray, min_support: float
) -> Surface | None:
    """A surface's support is its weight, reduced by the fraction of the surroundings that it fills."""
    is_valid = np.isfinite(samples) & (samples > 0) & in_image
    is_candidate = is_valid & (weights > 0)
    if not is_candidate.any():
        return None
    order = np.argsort(samples[is_candidate])
    depths, cumulative_weights = samples[is_candidate][order], np.append(0, np.cumsum(weights[is_candidate][order]))
    limits = np.stack([depths / _SURFACE_RATIO, depths * _SURFACE_RATIO])
    starts, ends = np.searchsorted(depths, limits)
    outer_depths = np.sort(samples[is_valid & surroundings])
    outer_fractions = np.diff(np.searchsorted(outer_depths, limits), axis=0)[0] / max(len(outer_depths), 1)
    supports = (cumulative_weights[ends] - cumulative_weights[starts]) * (1 + _MIN_DISTINCTNESS - outer_fractions)

    best = supports.argmax()
    if supports[best] < max(min_support, _compute_hole_support(~is_valid & in_image, weights, surroundings)):
        return None
    surface = depths[starts[best] : ends[best]]
    return Surface(float(surface[len(surface) // 2]), float(surface.std()))


def _compute_hole_support(is_invalid: BoolArray, weights: Float64Array, surroundings: BoolArray) -> float:
    """A contiguous hole is a surface of unknown depth: an object that is too near, glossy or transparent.

    If that is the best supported surface, what has a depth in the box is background. Scattered holes are sensor noise.
    """
    interior = cv2.erode(is_invalid.view(np.uint8), _HOLE_KERNEL)
    if weights[interior > 0].sum() < _MIN_HOLE_WEIGHT:
        return 0.0
    is_hole = cv2.dilate(interior, _HOLE_KERNEL) > 0
    outer_fraction = is_hole[surroundings].mean() if surroundings.any() else 0
    return float(weights[is_hole].sum() * (1 + _MIN_DISTINCTNESS - outer_fraction))


def _decompress_depth(message: CompressedImage) -> tuple[NDArray[Any], float]:
    """compressed_depth_image_transport's format: a header, then a 16-bit PNG of millimeters or of inverse depth."""
    if "compressedDepth" not in message.format or "rvl" in message.format:
        raise ValueError(f"depth format {message.format!r:.60} is not compressedDepth png")
    values = decompress(message, _COMPRESSED_HEADER.size)[..., 0]
    if not message.format.upper().startswith("32FC1"):
        return values, 0.001
    _, gain, offset = _COMPRESSED_HEADER.unpack_from(message.data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, gain / (values.astype(np.float32) - offset), 0), 1.0
