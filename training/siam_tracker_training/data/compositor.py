"""Draws backgrounds, objects and occluders on a crop, under one lighting."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Float32Array, Float64Array, Image
from siam_tracker_core.common.geometry import Box, compute_center, compute_context_size
from siam_tracker_training.data import photometric, sprites
from siam_tracker_training.data.box_jitter import sample_offset
from siam_tracker_training.data.patches import ObjectPatch
from siam_tracker_training.data.sampling import SampledObject, WeightedSampler
from siam_tracker_training.data.sprites import Sprite, sample_pose


class SceneStyle(NamedTuple):
    """What the objects of one scene have in common."""

    pose: Float64Array
    is_grayscale: bool
    is_pasted: bool  # the target is cut out, so other objects can be behind it
    shadow_transform: Float64Array | None
    haze: float


class Neighbor(NamedTuple):
    """A distractor that touches the target."""

    sprite: Sprite
    offset: Float64Array  # from the target, in its sides
    is_in_front: bool


@dataclass
class Compositor:
    """An `occlusion` argument is a map of the canvas that accumulates the opacity of what covers the target."""

    sampler: WeightedSampler
    target: SampledObject
    style: SceneStyle
    template_px: int
    search_px: int
    rng: np.random.Generator

    def crop_background(self, background: Image, viewport: Float64Array, side_px: int) -> Image:
        """A square of `background`; `viewport` holds x, y and zoom, each from 0 to 1."""
        height, width = background.shape[:2]
        step = min(height, width) / self.search_px * (0.15 + 0.85 * viewport[2] ** 2)
        origin = (0.2 + 0.6 * viewport[:2]) * (width, height) - step * side_px / 2
        return sprites.resample_background(background, origin, step, (side_px, side_px))

    def draw_object(
        self, canvas: Image, sprite: Sprite, matrix: Float64Array, occlusion: Float32Array | None = None
    ) -> Box:
        """Pastes an object under the scene's lighting, so that its edge is no easier to find than a real one's."""
        if self.style.shadow_transform is not None:
            sprites.cast_shadow(canvas, sprite, matrix, self.style.shadow_transform)
        if self.style.haze:
            sprite = photometric.add_haze(sprite, cv2.mean(canvas)[:3], self.style.haze)
        return sprites.paste_sprite(canvas, sprite, matrix, occlusion)

    def draw_with_neighbors(
        self,
        canvas: Image,
        sprite: Sprite,
        pose: Float64Array,
        center: Float64Array,
        context_px: float,
        neighbors: list[Neighbor],
        occlusion: Float32Array | None = None,
    ) -> Box:
        size = sprites.compute_posed_size(sprite, pose)
        size *= context_px / max(compute_context_size(*size), 1)
        for each in neighbors:
            if not each.is_in_front:
                self._draw_distractor(canvas, each.sprite, center + each.offset * size, context_px, 0.1)
        box = self.draw_object(canvas, sprite, sprites.compute_placement(sprite, pose, context_px, center))
        for each in neighbors:
            if each.is_in_front:
                self._draw_distractor(canvas, each.sprite, center + each.offset * size, context_px, 0.1, occlusion)
        return box

    def sample_duplicate(self) -> Neighbor:
        """A deformed copy of the target, which only its position tells apart."""
        rng = self.rng
        sprite = sprites.cut_out_object(self.target.first if rng.random() < 0.5 else self.target.later)
        sprite = photometric.shade_sprite(sprites.deform_elastically(sprite, rng.uniform(0.04, 0.13), rng), 0.15, rng)
        return Neighbor(sprite, sample_offset(0.5, 1.2, rng), not self.style.is_pasted or rng.random() < 0.4)

    def sample_clutter(self) -> Sprite | None:
        """Another object, sometimes in the target's colors, or the target in other colors."""
        rng, later = self.rng, self.target.later
        if rng.random() < 0.17 and not self.style.is_grayscale:
            return photometric.randomize_colors(sprites.cut_out_object(later), rng)
        if not (patch := self.sampler.sample_clutter(self.target, rng, is_similar=rng.random() < 0.6)):
            return None
        sprite = sprites.cut_out_object(patch)
        return photometric.match_mean_color(sprite, sprites.cut_out_object(later)) if rng.random() < 0.2 else sprite

    def draw_clutter(
        self, canvas: Image, center: Float64Array, context_px: float, occlusion: Float32Array | None = None
    ) -> None:
        if sprite := self.sample_clutter():
            self._draw_distractor(canvas, sprite, center, context_px, 0.2, occlusion)

    def sample_nearby_position(self, center: Float64Array) -> Float64Array:
        position: Float64Array = (center + sample_offset(0.32, 0.85, self.rng) * self.template_px) % self.search_px
        return position

    def occlude_partly(self, canvas: Image, box: Box, occlusion: Float32Array) -> None:
        """A texture in the shape of a pole, a wall or a bush, in front of the target or a part of it."""
        rng, is_irregular = self.rng, self.rng.random() < 0.5
        if is_irregular:
            sides = rng.uniform(0.9, 2.2, 2)
        else:
            sides = rng.permutation([rng.uniform(0.15, 1.1), rng.uniform(0.7, 3)])
        center = compute_center(box) + rng.uniform(-0.6, 0.6, 2) * box[2:]
        self.draw_texture(canvas, center, sides * box[2:], 0.25, occlusion, is_irregular)

    def occlude_fully(self, canvas: Image, box: Box) -> None:
        size = np.multiply(box[2:], self.rng.uniform(1.15, 1.7, 2)) + 6
        self.draw_texture(canvas, np.array(compute_center(box)), size, 0.0, None)

    def draw_texture(
        self,
        canvas: Image,
        center: Float64Array,
        size: Float64Array,
        rotation_deviation: float,
        occlusion: Float32Array | None,
        is_irregular: bool = False,
    ) -> None:
        rng, side = self.rng, self.template_px
        texture = self.crop_background(self.sampler.sample_background(self.target, rng), rng.random(3), side)
        if rng.random() < 0.5:  # in the scene's colors, as most real occluders are
            texture = np.asarray(cv2.addWeighted(texture, 0.4, np.full_like(texture, canvas[4, 4]), 0.6, 0), np.uint8)
        if is_irregular:
            sprite = sprites.create_irregular_sprite(texture, rng)
        else:
            sprite = sprites.keep_surroundings(ObjectPatch(texture, (0, 0, side, side)))
        linear = sample_pose(rng, rotation_deviation, 0) @ np.diag(size / side)
        sprites.paste_sprite(canvas, sprite, np.column_stack([linear, center - linear.sum(1) * side / 2]), occlusion)

    def sample_frame_box(self, box: Box, side_px: int, max_truncation: float) -> Box:
        """The part of the crop inside a frame that ends near `box`, or cuts up to that fraction off it."""
        corners, axis = [0.0, 0.0, float(side_px), float(side_px)], int(self.rng.integers(2))
        truncation_px = self.rng.uniform(-0.9, max_truncation) * box[2 + axis]
        if self.rng.random() < 0.5:
            corners[axis] = min(max(box[axis] + truncation_px, 0), side_px * 0.7)
        else:
            corners[2 + axis] = max(min(box[axis] + box[2 + axis] - truncation_px, side_px), side_px * 0.3)
        return corners[0], corners[1], corners[2] - corners[0], corners[3] - corners[1]

    def _draw_distractor(
        self,
        canvas: Image,
        sprite: Sprite,
        center: Float64Array,
        context_px: float,
        log_size_deviation: float,
        occlusion: Float32Array | None = None,
    ) -> None:
        context_px *= self.rng.lognormal(0, log_size_deviation)
        pose = sample_pose(self.rng, 0.15, 0.14) @ self.style.pose
        self.draw_object(canvas, sprite, sprites.compute_placement(sprite, pose, context_px, center), occlusion)
