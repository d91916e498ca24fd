"""Renders augmented box crops of one object, and of what is not that object, for the appearance embedding."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Float64Array, Image
from siam_tracker_core.common.geometry import Box, compute_center
from siam_tracker_core.imaging.box_crops import extract_box_crop
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_training.config import AugmentConfig
from siam_tracker_training.data import photometric, sprites
from siam_tracker_training.data.box_jitter import sample_offset
from siam_tracker_training.data.patches import ObjectPatch
from siam_tracker_training.data.sprites import sample_pose

LIGHTING_CHANGE_PROBABILITY = 0.25
INDEPENDENT_AUGMENTATION_PROBABILITY = 0.35  # or resolution and tone would identify an object
GRAYSCALE_PROBABILITY = 0.1
LOOSE_BOX_PROBABILITY = 0.07
TRUNCATION_PROBABILITY = 0.1


@dataclass
class CropRenderer:
    """Renders the crops of one sample. They share lighting and backgrounds, so neither identifies an object."""

    config: AugmentConfig
    crop_size: tuple[int, int]
    photometric_augmentation: photometric.PhotometricAugmentation
    shared_pose: Float64Array
    backgrounds: list[Image]
    paste_probability: float
    rng: np.random.Generator

    def render_object(self, patch: ObjectPatch, is_still: bool, occluder: ObjectPatch | None) -> Image:
        """The object in a random pose and an inexact box, sometimes partly behind `occluder` or a texture."""
        canvas = self._render_canvas(patch, is_still, self._sample_box_error())
        if self.rng.random() < self.config.occlusion:
            self._occlude(canvas, occluder, sample_offset(0.6, 1.0, self.rng))
        return self._create_crop(canvas)

    def render_negative(self, patch: ObjectPatch, has_surroundings: bool) -> Image:
        """What a tracker drifts to: the object's surroundings, a background, or something that hides the object."""
        if has_surroundings and self.rng.random() < 0.65:
            direction = sample_offset(1, 1, self.rng)
            x, y = direction / np.abs(direction).max() * self.rng.uniform(0.8, 1.4)
            return self._create_crop(self._render_canvas(patch, False, (x, y, 1, 1), may_paste=False))
        canvas = self._render_canvas(patch, False, (0, 0, 1, 1))
        if self.rng.random() < 0.5:
            self._occlude(canvas, None, sample_offset(0, 0.2, self.rng), min_scale=1.1)
        else:
            canvas = self._sample_background(canvas.shape[1], canvas.shape[0])
        return self._create_crop(canvas)

    def _sample_box_error(self) -> Box:
        """The tracker's box, in fractions of the true one."""
        rng = self.rng
        left, top, right, bottom = rng.normal(0.025, 0.13 if rng.random() < 0.3 else 0.05, 4).clip(-0.22, 0.35)
        start, size = np.array([-left, -0.6 * top]), np.array([1 + left + right, 1 + 0.6 * (top + bottom)])
        if rng.random() < LOOSE_BOX_PROBABILITY:
            margins = rng.uniform(0.1, 0.35, 2)
            start, size = start - margins, size + 2 * margins
        elif rng.random() < TRUNCATION_PROBABILITY:  # by the frame's edge
            axis, fraction = int(rng.integers(2)), rng.uniform(0.15, 0.45)
            start[axis] += fraction * size[axis] * (rng.random() < (0.5, 0.25)[axis])
            size[axis] *= 1 - fraction
        return start[0], start[1], size[0], size[1]

    def _render_canvas(self, patch: ObjectPatch, is_still: bool, region: Box, may_paste: bool = True) -> Image:
        """`region` of the posed object's box, with the longer side at the crop's resolution."""
        rng, warp = self.rng, self.config.warp * (1 if is_still else 0.5)
        rotation = rng.choice([0.08 * warp, 0.4 * warp, 1.1 * self.config.warp], p=[0.68, 0.16, 0.16])
        pose = sample_pose(rng, rotation, 0.2 * warp) @ self.shared_pose
        if rng.random() < 0.35:
            pose[0] *= -1
        sprite = None
        if may_paste and patch.has_mask and rng.random() < self.paste_probability:
            sprite = sprites.cut_out_object(patch, margin=0.02)
            if is_still and rng.random() < 0.7 * warp:
                sprite = sprites.deform_elastically(sprite, rng.uniform(0.04, 0.15), rng)
        outline = sprite.outline if sprite else sprites.create_rounded_outline(patch.box)
        x, y, width, height = sprites.compute_subbox(sprites.compute_bounds(outline @ pose.T), region)
        scale = max(self.crop_size) / max(width, height, 1)
        size = max(round(width * scale), 4), max(round(height * scale), 4)
        matrix = np.column_stack([pose, (-x, -y)]) * scale
        if sprite is None:
            warped = cv2.warpAffine(patch.pixels, matrix, size, borderMode=cv2.BORDER_REPLICATE)
            return np.asarray(cv2.cvtColor(warped, cv2.COLOR_BGRA2BGR) if patch.has_mask else warped, np.uint8)
        canvas = self._sample_background(*size)
        sprites.paste_sprite(canvas, sprite, matrix)
        return canvas

    def _sample_background(self, width: int, height: int) -> Image:
        background = self.backgrounds[int(self.rng.integers(len(self.backgrounds)))]
        size = np.array(background.shape[1::-1])
        step = (size / (width, height)).min() * self.rng.uniform(0.7, 1)
        origin = self.rng.random(2) * (size - step * np.array([width, height]))
        return sprites.resample_background(background, origin, step, (width, height))

    def _occlude(
        self, canvas: Image, occluder: ObjectPatch | None, offset: Float64Array, min_scale: float = 0.8
    ) -> None:
        """Pastes `occluder`, or else a texture, at `offset` from the center, in sides of the canvas."""
        size = np.array(canvas.shape[1::-1])
        if occluder and self.rng.random() < 0.6:
            sprite = sprites.cut_out_object(occluder)
        else:
            sprite = sprites.keep_surroundings(ObjectPatch(self._sample_background(48, 48), (0, 0, 48, 48)))
        box = sprites.compute_bounds(sprite.outline)
        scale = size * self.rng.uniform(min_scale, 1.25, 2) / np.maximum(box[2:], 1)
        shift = size * (0.5 + offset) - scale * compute_center(box)
        sprites.paste_sprite(canvas, sprite, np.column_stack([np.diag(scale), shift]))

    def _create_crop(self, canvas: Image) -> Image:
        """Applies the photometric augmentation, then crops as the tracker does."""
        rng = self.rng
        if rng.random() < 0.35:
            canvas = photometric.apply_shading(canvas, rng.uniform(0.05, 0.3), rng)
        if rng.random() < LIGHTING_CHANGE_PROBABILITY:
            canvas = photometric.change_lighting(canvas, rng)
        augmentation = self.photometric_augmentation
        if rng.random() < INDEPENDENT_AUGMENTATION_PROBABILITY:
            independent = photometric.PhotometricAugmentation.sample(rng, has_detail=True)
            augmentation = replace(independent, is_grayscale=augmentation.is_grayscale)
        canvas = augmentation.apply(canvas, rng, blur_probability=0.1)
        if rng.random() < GRAYSCALE_PROBABILITY:
            canvas = photometric.convert_to_grayscale(canvas)
        return extract_box_crop(ArrayFrame(canvas), (0, 0, canvas.shape[1], canvas.shape[0]), self.crop_size)
