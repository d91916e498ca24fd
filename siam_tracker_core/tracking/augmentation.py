"""Augmented views of a target: how it would look in grayscale, or after a roll of the camera."""

from __future__ import annotations

import math

import cv2
import numpy as np

from siam_tracker_core.common.geometry import Box, compute_center, create_centered_box
from siam_tracker_core.imaging.box_crops import SAMPLE_SIDE_PX
from siam_tracker_core.imaging.crops import ArrayFrame, CropRegion, Frame
from siam_tracker_core.inference.requests import AppearanceRequest

ROLL_ANGLES_DEGREES = (-90, -45, 45, 90)
PATCH_SCALE = 1.5  # of the box's longer side, so that the patch holds the box at any angle


def create_augmented_requests(frame: Frame, box: Box) -> list[AppearanceRequest]:
    side_px, scale = round(SAMPLE_SIDE_PX * PATCH_SCALE), SAMPLE_SIDE_PX / max(box[2:])
    patch = frame.sample(CropRegion.around(*compute_center(box), side_px / scale), side_px)
    center, width, height = (side_px / 2, side_px / 2), box[2] * scale, box[3] * scale
    views = [(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), width, height)]
    for angle in ROLL_ANGLES_DEGREES:
        matrix = cv2.getRotationMatrix2D(center, angle, 1)
        rotated = cv2.warpAffine(patch, matrix, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)
        cos, sin = matrix[0, :2]
        # The bounds of the box's inscribed ellipse, which fit an object better than those of its corners.
        views.append((rotated, math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)))
    return [
        AppearanceRequest(ArrayFrame(np.asarray(pixels, np.uint8)), create_centered_box(*center, *size))
        for pixels, *size in views
    ]
