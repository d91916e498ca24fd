"""A clip that the package draws: a rover crosses a yard, passes others, and drives under a roof and out again."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box

WIDTH, HEIGHT, FRAME_COUNT, FPS = 640, 360, 240, 30.0
_PAN_PX = 40
_ROOF_BOX = (370, 0, 150, HEIGHT + 2 * _PAN_PX)  # in the yard's pixels


def generate_demo_clip() -> Iterator[tuple[Image, Box | None]]:
    """BGR frames, each with the red rover's true box, or None while more than half of it is occluded."""
    yard = _draw_yard()
    for index in range(FRAME_COUNT):
        progress = index / FRAME_COUNT
        scene = yard.copy()
        _draw_rover(scene, 330 - 230 * progress, 130 + 60 * progress, 2.9, 0.9, (200, 120, 30))
        _draw_rover(scene, 120 + 150 * progress, 340 - 25 * progress, -0.1, 1.0, (40, 190, 220))
        heading = math.atan2(70 * 7 * math.cos(7 * progress), 520)
        x, y, width, height = _draw_rover(
            scene,
            90 + 520 * progress,
            220 + 70 * math.sin(7 * progress),
            heading * 0.7,
            0.9 + 0.4 * progress,
            (40, 40, 210),
        )
        roof = np.s_[:, _ROOF_BOX[0] : _ROOF_BOX[0] + _ROOF_BOX[2]]
        scene[roof] = yard[roof]
        left, top = round(_PAN_PX * (1 - math.cos(5 * progress))), round(_PAN_PX * (1 + math.sin(9 * progress) / 2))
        is_occluded = _ROOF_BOX[0] < x + width / 2 < _ROOF_BOX[0] + _ROOF_BOX[2]
        yield (
            scene[top : top + HEIGHT, left : left + WIDTH].copy(),
            None if is_occluded else (x - left, y - top, width, height),
        )


def _draw_yard() -> Image:
    rng = np.random.default_rng(3)
    size = (WIDTH + 2 * _PAN_PX, HEIGHT + 2 * _PAN_PX)
    ground = np.full((size[1], size[0], 3), (105, 135, 130), np.float32)
    for cell_count, sigma, channel_count in ((6, 9, 3), (24, 8, 1), (200, 6, 1)):
        noise = rng.normal(0, sigma, (cell_count, cell_count * 2, channel_count)).astype(np.float32)
        ground += np.atleast_3d(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC))
    yard: Image = np.clip(ground, 0, 255).astype(np.uint8)
    for x, y, radius, gray_level in rng.integers((0, 0, 3, 50), (*size, 14, 190), (70, 4)).tolist():
        color = (gray_level, gray_level, gray_level) if radius < 9 else (50, gray_level // 2 + 50, 60)
        cv2.ellipse(yard, (x, y), (radius, radius * 2 // 3), gray_level, 0, 360, color, cv2.FILLED, cv2.LINE_AA)
    cv2.rectangle(yard, _ROOF_BOX, (125, 115, 110), cv2.FILLED)
    for y in range(0, size[1], 14):
        cv2.rectangle(yard, (_ROOF_BOX[0], y, _ROOF_BOX[2], 3), (90, 82, 80), cv2.FILLED)
    return yard


def _draw_rover(
    scene: Image, x: float, y: float, heading: float, scale: float, body_color: tuple[int, int, int]
) -> Box:
    cos, sin = scale * math.cos(heading), scale * math.sin(heading)
    wheels = [(dx, dy, 8, 4, (25, 25, 25)) for dx in (-19, 19) for dy in (-17, 17)]
    body = [(0, 0, 29, 14, body_color), (12, 0, 5, 11, (235, 220, 200)), (-11, 0, 10, 8, (245, 245, 245))]
    corners = []
    for dx, dy, half_length, half_width, color in [*wheels, *body, (-11, 0, 4, 4, (60, 40, 30))]:
        square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (half_length, half_width) + (dx, dy)
        corners.append(square @ np.array([[cos, sin], [-sin, cos]]) + (x, y))
        cv2.fillConvexPoly(scene, ((corners[-1] - 0.5) * 16).round().astype(np.int32), color, cv2.LINE_AA, shift=4)
    (left, top), (right, bottom) = np.min(corners, (0, 1)).tolist(), np.max(corners, (0, 1)).tolist()
    return left, top, right - left, bottom - top
