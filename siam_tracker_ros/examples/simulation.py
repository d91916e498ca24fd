"""A round hall with walking people, and a differential robot with an RGB-D camera. It needs no ROS."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box

WIDTH, HEIGHT, FOCAL_LENGTH_PX = 400, 300, 240.0
CAMERA_HEIGHT_M, PERSON_HEIGHT_M = 0.9, 1.7
TARGET = "target"

_MIN_DEPTH_M = 0.4  # the sensor gives 0 for anything nearer
_HALL_RADIUS_M, _PATH_RADIUS_M = 10.0, 5.0
_TEXTURE_PX_PER_M = 25
_PERSON_WIDTH_M = 0.56
_ACCELERATION = 3.0  # m/s²
_SKIN = (130, 160, 205)

Color = tuple[int, int, int]


class _Clothes(NamedTuple):
    shirt: Color
    stripe: Color
    trousers: Color


_CLOTHES = {
    TARGET: _Clothes((40, 40, 200), (240, 240, 240), (110, 60, 30)),
    "ahead": _Clothes((60, 150, 50), (40, 100, 30), (50, 50, 50)),
    "beside": _Clothes((190, 130, 40), (190, 130, 40), (120, 150, 170)),
    "oncoming": _Clothes((50, 200, 230), (30, 30, 30), (80, 80, 90)),
    "crossing": _Clothes((140, 60, 120), (200, 170, 200), (40, 70, 100)),
}


class CameraView(NamedTuple):
    image: Image
    depth_mm: NDArray[np.uint16]
    boxes: dict[str, Box]  # of the people in front of the camera


class Simulation:
    """World coordinates are x and y on the floor, in meters."""

    def __init__(self) -> None:
        self.time_s = 0.0
        self.position_m, self.heading = np.array([_PATH_RADIUS_M, -2.0]), math.pi / 2
        self.speed = 0.0
        self.absent_names: set[str] = set()
        self._texture = _create_floor_texture()
        self._ray_slopes = ((np.arange(WIDTH) + 0.5 - WIDTH / 2) / FOCAL_LENGTH_PX).astype(np.float32)
        row_slopes = (np.arange(HEIGHT) + 0.5 - HEIGHT / 2) / FOCAL_LENGTH_PX
        self._floor_depths_m = (CAMERA_HEIGHT_M / np.maximum(row_slopes, 1e-6)).astype(np.float32)[:, None]

    def advance(self, duration_s: float, speed_command: float, turn_rate: float) -> None:
        max_change = _ACCELERATION * duration_s
        self.speed += min(max(speed_command - self.speed, -max_change), max_change)
        self.heading += turn_rate * duration_s
        self.position_m = self.position_m + self._compute_axes()[1] * self.speed * duration_s
        self.time_s += duration_s

    def locate_people(self) -> dict[str, tuple[float, float]]:
        """Each person's distance to the right of the camera and in front of it."""
        time_s = self.time_s
        arc_m = 0.35 * time_s - 0.7 * math.sin(time_s / 2)  # 0 to 0.7 m/s, with a halt every 12.6 s
        arcs_and_offsets_m = {
            TARGET: (arc_m, 0.0),
            "ahead": (arc_m + 1.0, 1.6 * math.cos(0.7 * time_s)),
            "beside": (arc_m + 0.3, 1.1 + 0.3 * math.sin(time_s)),
            "oncoming": (7.0 - 0.8 * time_s, -0.9),
            "crossing": (arc_m - 0.7, 4.0 * math.sin(time_s / 4 + math.pi) + 4.0 * math.exp(-time_s / 2)),
        }
        people = {}
        for name, (arc_m, offset_m) in arcs_and_offsets_m.items():
            angle = arc_m / _PATH_RADIUS_M
            position_m = (_PATH_RADIUS_M + offset_m) * np.array([math.cos(angle), math.sin(angle)])
            right_m, forward_m = (self._compute_axes() @ (position_m - self.position_m)).tolist()
            if name not in self.absent_names:
                people[name] = right_m, forward_m
        return people

    def render(self) -> CameraView:
        image, depth_m = self._render_hall()
        boxes = {}
        for name, (right_m, forward_m) in sorted(self.locate_people().items(), key=lambda entry: -entry[1][1]):
            if forward_m < 0.1:
                continue
            scale = FOCAL_LENGTH_PX / forward_m
            feet_px = np.array([WIDTH / 2 + right_m * scale, HEIGHT / 2 + CAMERA_HEIGHT_M * scale])
            for polygon_m, color in _create_person_polygons(_CLOTHES[name], self.time_s):
                polygon = ((feet_px - 0.5 + polygon_m * (scale, -scale)) * 16).round().astype(np.int32)
                cv2.fillConvexPoly(image, polygon, color, cv2.LINE_AA, shift=4)
                cv2.fillConvexPoly(depth_m, polygon, (forward_m * (forward_m >= _MIN_DEPTH_M),), shift=4)
            width, height = _PERSON_WIDTH_M * scale, PERSON_HEIGHT_M * scale
            boxes[name] = (float(feet_px[0]) - width / 2, float(feet_px[1]) - height, width, height)
        return CameraView(image, (depth_m * 1000).astype(np.uint16), boxes)

    def _compute_axes(self) -> NDArray[np.float64]:
        """The rows are the camera's right and forward directions."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return np.array([[sin, -cos], [cos, sin]])

    def _render_hall(self) -> tuple[Image, NDArray[np.float32]]:
        """Casts a ray through each pixel. The wall takes the color of the floor at its foot."""
        right, forward = self._compute_axes()
        rays = np.outer(self._ray_slopes, right) + forward
        lengths_squared, projections = (rays**2).sum(axis=1), rays @ self.position_m
        clearance = max(_HALL_RADIUS_M**2 - self.position_m @ self.position_m, 0)
        wall_depths_m = (np.sqrt(projections**2 + lengths_squared * clearance) - projections) / lengths_squared
        depth_m = np.minimum(self._floor_depths_m, wall_depths_m.astype(np.float32))
        map_x, map_y = (
            depth_m * (rays[:, axis] * _TEXTURE_PX_PER_M).astype(np.float32)
            + np.float32((self.position_m[axis] + _HALL_RADIUS_M) * _TEXTURE_PX_PER_M)
            for axis in (0, 1)
        )
        image = cv2.remap(self._texture, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(image, np.uint8), depth_m


def _create_floor_texture() -> Image:
    side_px = round(2 * _HALL_RADIUS_M * _TEXTURE_PX_PER_M)
    rng = np.random.default_rng(0)
    tiles = rng.normal(0, 12, (40, 40, 1)) + rng.normal((125, 130, 135), 4, (40, 40, 3))
    texture = cv2.resize(tiles.astype(np.uint8), (side_px, side_px), interpolation=cv2.INTER_NEAREST)
    wall = np.hypot(*np.indices((side_px, side_px)) - side_px / 2) > side_px / 2 - 3
    texture[wall] += 50
    return np.asarray(texture, np.uint8)


def _create_person_polygons(clothes: _Clothes, time_s: float) -> list[tuple[NDArray[np.float64], Color]]:
    """Convex polygons in meters to the right of the feet and above them, the rearmost first."""

    def create_limb(x: float, half_width: float, bottom: float, top: float, slant: float = 0) -> NDArray[np.float64]:
        left, right = x - half_width, x + half_width
        return np.array([(left, top), (right, top), (right + slant, bottom), (left + slant, bottom)])

    swing = 0.03 * math.sin(5 * time_s)
    angles = np.linspace(0, 2 * math.pi, 12, endpoint=False)
    head = np.column_stack([0.1 * np.cos(angles), 1.57 + 0.13 * np.sin(angles)])
    return [
        *((create_limb(side * 0.1, 0.085, 0, 0.9, side * swing), clothes.trousers) for side in (-1, 1)),
        *((create_limb(side * 0.23, 0.045, 0.8, 1.42, swing), clothes.shirt) for side in (-1, 1)),
        (create_limb(0, 0.19, 0.85, 1.45), clothes.shirt),
        (create_limb(0, 0.19, 1.12, 1.24), clothes.stripe),
        (head, _SKIN),
        (head[:7], (30, 45, 60)),
    ]
