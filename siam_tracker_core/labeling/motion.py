"""Finds the regions that move differently from the background, also while the camera moves."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Image
from siam_tracker_core.common.geometry import Box

FLOW_SIDE_PX = 384  # the longer side of the images on which the flow is computed
MIN_MOTION_PX = 1.0  # at that size, relative to the background
MIN_DIFFERENCE = 5.0  # gray levels after aligning the background; flow spreads into areas without texture
AREA_FRACTION_RANGE = (0.001, 0.4)

_GRID_STEP_PX = 8
_MAX_GAP_PX = 49
_DIFFERENCE_WINDOW_PX = (9, 9)
_MIN_FLOW_SIDE_PX = 32


class MovingRegion(NamedTuple):
    mask: BoolArray  # of the whole frame, at the flow's size
    box: Box  # in the frame's pixels
    point: tuple[float, float]  # the one farthest from the region's outline, in the frame's pixels


def find_moving_regions(image: Image, other_image: Image) -> list[MovingRegion]:
    """The regions of `image` that a homography to a nearby frame does not explain, the most salient first."""
    frame_size = np.array(image.shape[1::-1])
    width, height = np.maximum(frame_size * FLOW_SIDE_PX // frame_size.max(), _MIN_FLOW_SIDE_PX).tolist()
    first, second = (
        cv2.cvtColor(cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY)
        for each in (image, other_image)
    )
    points = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)  # type: ignore[attr-defined]
    moved_points = points + estimator.calc(first, second, None)
    grid = np.s_[::_GRID_STEP_PX, ::_GRID_STEP_PX]
    homography = cv2.findHomography(points[grid].reshape(-1, 2), moved_points[grid].reshape(-1, 2), cv2.RANSAC, 1.0)[0]
    if homography is None:
        return []
    background_points = cv2.perspectiveTransform(points, homography)
    motion = np.linalg.norm(moved_points - background_points, axis=2)
    aligned = cv2.remap(second, background_points[..., 0], background_points[..., 1], cv2.INTER_LINEAR)
    difference = cv2.absdiff(first, aligned)
    # Parallax raises the median, and with it the threshold.
    is_moving = motion > max(MIN_MOTION_PX, 3 * float(np.median(motion)))
    is_moving &= ((background_points >= 0) & (background_points <= (width - 1, height - 1))).all(axis=2)
    is_changed = (cv2.blur(difference, _DIFFERENCE_WINDOW_PX) >= MIN_DIFFERENCE).view(np.uint8)
    # A uniform object changes only at its leading and trailing edges, so the gap between them is closed.
    is_moving &= cv2.morphologyEx(is_changed, cv2.MORPH_CLOSE, np.ones((_MAX_GAP_PX, _MAX_GAP_PX), np.uint8)) > 0
    opened = cv2.morphologyEx(is_moving.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    count, components, statistics, _ = cv2.connectedComponentsWithStats(opened)

    regions, scale = [], frame_size / (width, height)
    for index in range(1, count):
        area_fraction = statistics[index, cv2.CC_STAT_AREA] / (width * height)
        if AREA_FRACTION_RANGE[0] <= area_fraction <= AREA_FRACTION_RANGE[1]:
            mask = components == index
            depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
            x, y = ((np.array(np.unravel_index(depth.argmax(), depth.shape))[::-1] + 0.5) * scale).tolist()
            box = tuple((statistics[index, :4] * np.tile(scale, 2)).tolist())
            regions.append((int(difference[mask].sum()), MovingRegion(mask, box, (x, y))))
    return [region for _, region in sorted(regions, key=lambda each: -each[0])]
