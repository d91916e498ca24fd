"""Draws results on a frame."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Image
from siam_tracker_core.common.geometry import clip_box
from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.common.result import Result, State

Color = tuple[int, int, int]  # BGR

COLORS = {State.TRACKING: (80, 230, 60), State.DOUBTFUL: (0, 200, 255), State.LOST: (60, 60, 255)}
MASK_OPACITY = 0.4


def draw_results(frame: Image, results: Mapping[Any, Result]) -> None:
    """Draws masks, boxes and scores on the BGR frame in place. A lost target gets a line in the corner, and no box."""
    thickness_px = max(round(len(frame) / 360), 1)
    line_height_px, lost_count = 18 * thickness_px, 0
    for result in results.values():  # first, so that no mask covers a box
        if result.found and result.mask_patch:
            _draw_mask_patch(frame, result.mask_patch, COLORS[result.state])
    for target_id, result in results.items():
        color = COLORS[result.state]
        if result.found:
            x, y, width, height = map(round, result.box)
            cv2.rectangle(frame, (x, y, width, height), color, thickness_px + 1)
            text, origin = f"{target_id}: {result.score:.2f}", (max(x, 0), max(y - 5 * thickness_px, line_height_px))
        else:
            lost_count += 1
            text, origin = f"{target_id}: lost", (6 * thickness_px, lost_count * line_height_px)
        draw_text(frame, text, origin, color, thickness_px)


def draw_text(image: Image, text: str, origin: tuple[int, int], color: Color, thickness_px: int = 1) -> None:
    """With a shadow, to be legible on any background. `origin` is the left end of the baseline."""
    font_scale = 0.5 * thickness_px
    for layer_color, offset_px in (((0, 0, 0), thickness_px), (color, 0)):
        position = (origin[0] + offset_px, origin[1] + offset_px)
        cv2.putText(image, text, position, cv2.FONT_HERSHEY_SIMPLEX, font_scale, layer_color, thickness_px, cv2.LINE_AA)


def draw_mask(image: Image, mask: BoolArray, color: Color) -> None:
    """Tints the image in place where `mask`, which has its size, is true."""
    tint = np.column_stack([np.eye(3) * (1 - MASK_OPACITY), np.multiply(color, MASK_OPACITY)])
    cv2.copyTo(cv2.transform(image, tint), mask.view(np.uint8), image)


def _draw_mask_patch(frame: Image, patch: MaskPatch, color: Color) -> None:
    """Only the patch's area is sampled, so the cost follows the target's size and not the frame's."""
    x, y, width, height = clip_box(patch.box, frame.shape[1], frame.shape[0])
    left, top, right, bottom = math.floor(x), math.floor(y), math.ceil(x + width), math.ceil(y + height)
    if width and height:
        mask = patch.sample((left, top, right - left, bottom - top), right - left, bottom - top)
        draw_mask(frame[top:bottom, left:right], mask, color)
