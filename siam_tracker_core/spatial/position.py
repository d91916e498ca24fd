"""A target's 3D position and its covariance, from a depth image or from its known height."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.geometry import Box, compute_center
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.spatial.camera_model import CameraModel
from siam_tracker_core.spatial.depth import DepthImage

# The error model's standard deviations.
_CENTER_ERROR_FRACTION = 0.1  # of the box's width and height
_HEIGHT_ERROR_FRACTION = 0.1  # of the box's height, and so of a range that is derived from it
_STEREO_ERROR_PER_M = 0.005  # times the squared depth: 2 cm at 2 m
# A box this near to the top or bottom edge may be truncated. As a fraction of the frame's height.
_EDGE_MARGIN_FRACTION = 0.02
# Depth along the optical axis gives no range for a direction that is nearly perpendicular to it.
_MIN_AXIAL_COMPONENT = math.cos(math.radians(85))


class Position3D(NamedTuple):
    position_m: Float64Array  # (3,): the box's center on the visible surface, in the optical frame
    size_m: tuple[float, float]  # width and height
    covariance_m2: Float64Array  # (3, 3)


def estimate_position_from_depth(
    result: Result, frame_size: tuple[int, int], camera: CameraModel, depth: DepthImage
) -> Position3D | None:
    surface = depth.measure_surface(result.box, frame_size, result.mask_patch)
    directions = _compute_box_directions(result.box, frame_size, camera)
    if surface is None or not directions[:, 2].min() > _MIN_AXIAL_COMPONENT:
        return None
    center, left, right, top, bottom = directions * (surface.depth_m / directions[:, 2:])
    error_m = math.hypot(surface.deviation_m, _STEREO_ERROR_PER_M * surface.depth_m**2)
    return _create_position(center, (right[0] - left[0], bottom[1] - top[1]), error_m / surface.depth_m, camera)


def estimate_position_from_height(
    result: Result, frame_size: tuple[int, int], camera: CameraModel, height_m: float
) -> Position3D | None:
    """For a target that is parallel to the image's y axis.

    None where the box may not span the whole target, since a truncated box would overstate the range.
    """
    (_, y, _, height), margin_px = result.box, _EDGE_MARGIN_FRACTION * frame_size[1]
    if result.state is not State.TRACKING or y < margin_px or y + height > frame_size[1] - margin_px:
        return None
    directions = _compute_box_directions(result.box, frame_size, camera)
    # On the unit cylinder around the y axis, which a fisheye's directions beyond 90 degrees meet too.
    center, left, right, top, bottom = directions / np.hypot(directions[:, :1], directions[:, 2:])
    if not (np.isfinite(directions).all() and bottom[1] > top[1]):
        return None
    radius_m = height_m / (bottom[1] - top[1])
    width_m = radius_m * math.dist(left[::2], right[::2])
    return _create_position(center * radius_m, (width_m, height_m), _HEIGHT_ERROR_FRACTION, camera)


def _compute_box_directions(box: Box, frame_size: tuple[int, int], camera: CameraModel) -> Float64Array:
    """To the center and to the midpoints of the left, right, top and bottom edges."""
    (x, y), (left, top, width, height) = compute_center(box), box
    return camera.compute_directions([(x, y), (left, y), (left + width, y), (x, top), (x, top + height)], frame_size)


def _create_position(
    center_m: Float64Array, size_m: tuple[float, float], range_error_fraction: float, camera: CameraModel
) -> Position3D:
    """The range's error lies along the line of sight, and the center's error across it."""
    azimuth = math.atan2(center_m[0], center_m[2])
    width_error, height_error = (_CENTER_ERROR_FRACTION * side for side in size_m)
    errors = np.array(
        [
            center_m * range_error_fraction,
            (width_error * math.cos(azimuth), 0, -width_error * math.sin(azimuth)),
            (0, height_error, 0),
        ]
    )
    return Position3D(camera.transform_point(center_m), (float(size_m[0]), float(size_m[1])), errors.T @ errors)
