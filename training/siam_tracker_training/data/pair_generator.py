"""Composes the two crops of a pair: the target in a new pose and position, among distractors and occluders."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.arrays import Float32Array, Float64Array, Image
from siam_tracker_core.common.geometry import Box, clip_box, compute_center, compute_context_size, create_centered_box
from siam_tracker_core.imaging.crops import pad_with_mean_color
from siam_tracker_training.config import AugmentConfig
from siam_tracker_training.data import photometric, sprites
from siam_tracker_training.data.box_jitter import BoxJitter, sample_offset
from siam_tracker_training.data.compositor import Compositor, Neighbor, SceneStyle
from siam_tracker_training.data.patches import ObjectPatch
from siam_tracker_training.data.sampling import SampledObject, WeightedSampler
from siam_tracker_training.data.sprites import Sprite, sample_pose

MIN_VISIBLE_FRACTION = 0.45  # a target with less of its box visible counts as absent
MAX_LOG_SCALE_CHANGE = 0.7  # of the target, from the template to the search crop


class TemplateUpdate(NamedTuple):
    """A second template crop."""

    crop: Image
    size: tuple[float, float]
    weight: float  # in the blended template


@dataclass(frozen=True)
class Pair:
    template: Image
    template_size: tuple[float, float]
    search: Image
    box: Box | None  # in the search crop; None where the target is absent
    update: TemplateUpdate | None = None


class PairGenerator:
    """The random choices that both crops of one pair share, and the rendering of each."""

    def __init__(
        self,
        sampler: WeightedSampler,
        config: AugmentConfig,
        template_px: int,
        search_px: int,
        rng: np.random.Generator,
    ) -> None:
        self.sampler, self.config, self.rng = sampler, config, rng
        self.template_px, self.search_px = template_px, search_px
        self.target = target = sampler.sample_target(rng)
        is_still, is_calm = target.first is target.later, self._sample_flag(config.calm)
        has_detail = compute_context_size(*target.first.box[2:]) > template_px
        self.photometric = photometric.PhotometricAugmentation.sample(rng, has_detail)
        self.is_part = is_still and has_detail and self._sample_flag(config.part)
        self.framing = self._sample_framing()
        self.warp = config.warp * (1 if is_still else 0.5) * (rng.uniform(0.1, 0.4) if is_calm else 1)
        self.template_pose, self.search_pose = self._sample_poses()
        self.template_background = background, viewport = sampler.sample_background(target, rng), rng.random(3)
        # The zoom varies, or the background's scale would reveal the scale of the target.
        self.search_background: tuple[Image, Float64Array] = (
            (background, np.abs(viewport + rng.normal(0, (0.04, 0.04, 0.25))))
            if is_calm or self._sample_flag(0.6)
            else (sampler.sample_background(target, rng), rng.random(3))
        )
        paste_probability = target.get_paste_probability(config.paste) * (0.4 if is_calm else 1)
        self.is_pasted = target.first.has_mask and self._sample_flag(paste_probability)
        self.compositor = Compositor(sampler, target, self._sample_style(), template_px, search_px, rng)
        self.is_separable = not self.is_part and target.first.has_mask
        has_attachment = self.is_separable and self._sample_flag(config.load)
        self.attachment = self.compositor.sample_clutter() if has_attachment else None
        self.attachment_center, self.attachment_size = sample_offset(0.3, 0.65, rng) + 0.5, rng.uniform(0.2, 1.0, 2)
        # Among duplicates only its position identifies the target, and the box must not grow over two of them.
        self.has_duplicates = self.is_separable and self._sample_flag(0.16 * config.clutter)

    def generate_pair(self) -> Pair:
        template, size = self._render_first_template()
        config, compositor, rng = self.config, self.compositor, self.rng
        distractor_search = self._render_distractor_search() if self._sample_flag(config.distractor) else None
        if not distractor_search and self._sample_flag(config.drift):
            drift, neighbors = self._sample_drift()
            update = self._render_update(drift, neighbors) if self._sample_flag(0.85) else None
            return Pair(template, size, *self._render_search(drift, neighbors), update)
        jitter = BoxJitter.sample(0.22 if self._sample_flag(0.25) else 0.09, rng)
        update = self._render_update(jitter, []) if self._sample_flag(config.blend) else None
        if distractor_search:
            return Pair(template, size, *distractor_search, update)
        duplicates = [compositor.sample_duplicate() for _ in range(self.has_duplicates * int(rng.integers(1, 3)))]
        return Pair(template, size, *self._render_search(None, duplicates), update)

    def _sample_poses(self) -> tuple[Float64Array, Float64Array]:
        """For the template and for the search crop."""
        rng, warp = self.rng, self.config.warp
        first = sample_pose(rng, math.pi if self._sample_flag(0.06 * warp) else 0.05, 0.12 * warp)
        if self._sample_flag(0.5):
            first[0] *= -1
        rotation = rng.choice([0.1, 0.4, 1.5], p=[0.72, 0.21, 0.07])
        second = sample_pose(rng, rotation * self.warp, 0.16 * self.warp) @ first
        if self._sample_flag(0.5):  # or rotation would make narrow targets wider on average
            first, second = second, first
        if self._sample_flag(0.2 * self.warp) and not self.is_part:
            second[0] *= -1
        return first, second

    def _sample_style(self) -> SceneStyle:
        has_shadows = self.is_pasted and self._sample_flag(0.2 * self.config.clutter)
        shadow_transform = sample_pose(self.rng, 1.5, 0.4) * 0.8 if has_shadows else None
        haze = self.rng.uniform(0.1, 0.45) if self.is_pasted and self._sample_flag(0.3) else 0.0
        return SceneStyle(self.template_pose, self.photometric.is_grayscale, self.is_pasted, shadow_transform, haze)

    def _sample_framing(self) -> Box:
        """Users box a head or a torso, tightly or loosely; the network must keep to what the template shows."""
        rng = self.rng
        if self.is_part:
            width, height = rng.uniform(0.3, 0.75, 2).tolist()
            return (1 - width) * rng.beta(2, 2), (1 - height) * rng.random() ** 2, width, height
        left, top, right, bottom = (rng.normal(-0.02, 0.08, 4).clip(-0.2, 0.2) * self._sample_flag(0.45)).tolist()
        return -left, -top, 1 + left + right, 1 + top + bottom

    def _sample_drift(self) -> tuple[BoxJitter, list[Neighbor]]:
        """A box that has grown over a neighbor or over the surroundings, or that has lost a part of the target."""
        rng = self.rng
        if self.is_separable and self._sample_flag(0.2 * self.config.clutter):
            neighbor = self.compositor.sample_duplicate()
            if other := self.compositor.sample_clutter() if self._sample_flag(0.5) else None:
                neighbor = neighbor._replace(sprite=other)
            # With a duplicate the box must stay nearer the target, or nothing tells them apart.
            return BoxJitter.from_overlap(neighbor.offset * rng.uniform(0.3, 1.0 if other else 0.75)), [neighbor]
        if self._sample_flag(0.4):
            return BoxJitter.sample(0.07, rng).compose(BoxJitter(np.zeros(2), np.full(2, rng.lognormal(0, 0.12)))), []
        is_union = self._sample_flag(0.8 if self.is_part else 0.15)
        return BoxJitter.from_overlap(sample_offset(0.1, 0.7 if is_union else 0.45, rng), is_union), []

    def _render_first_template(self) -> tuple[Image, tuple[float, float]]:
        sprite = self._create_target_sprite(self.target.first, self.is_pasted and self._sample_flag(0.8))
        canvas = self.compositor.crop_background(*self.template_background, self.template_px)
        if self._sample_flag(0.04):
            return self._render_truncated_template(canvas, sprite)
        jitter = BoxJitter.sample(0.04 if self._sample_flag(0.4) else 0, self.rng)
        has_duplicate = self.has_duplicates and self.is_pasted and self._sample_flag(0.4)
        neighbors = [self.compositor.sample_duplicate()] if has_duplicate else []
        return self._render_template(canvas, sprite, self.template_pose, jitter, neighbors)

    def _render_truncated_template(self, canvas: Image, sprite: Sprite) -> tuple[Image, tuple[float, float]]:
        """A template of the part that is in the frame. The box is to grow as the rest enters."""
        side, axis, is_cut_at_end = self.template_px, int(self._sample_flag(0.6)), self._sample_flag(0.65)
        x, y, width, height = sprites.compute_bounds(sprite.outline @ self.template_pose.T)
        start, size, truncation = np.array([x, y]), np.array([width, height]), self.rng.uniform(0.1, 0.45)
        start[axis] += 0 if is_cut_at_end else truncation * size[axis]
        size[axis] *= 1 - truncation
        scale = side / max(compute_context_size(*size), 1)
        matrix = np.column_stack([self.template_pose * scale, side / 2 - (start + size / 2) * scale])
        self.compositor.draw_object(canvas, sprite, matrix)
        canvas = self.photometric.apply(canvas, self.rng, blur_probability=0.04)
        frame_origin = [0.0, 0.0]
        frame_origin[axis] = (side - size[axis] * scale) / 2 * (-1 if is_cut_at_end else 1)
        pad_with_mean_color(canvas, (frame_origin[0], frame_origin[1], side, side))
        return canvas, (size[0] * scale, size[1] * scale)

    def _render_update(self, jitter: BoxJitter, neighbors: list[Neighbor]) -> TemplateUpdate:
        """The target near the search crop's pose and background, in the tracker's own box."""
        rng = self.rng
        patch = self.sampler.sample_intermediate_patch(self.target, rng)
        sprite = self._deform_sprite(self._create_target_sprite(patch, self.is_pasted))
        pose = sample_pose(rng, 0.1, 0.1) @ self.template_pose
        if self._sample_flag(0.7):
            pose = sample_pose(rng, 0.15 * self.warp, 0.1 * self.warp) @ self.search_pose
        background, viewport = self.search_background
        canvas = self.compositor.crop_background(background, viewport + rng.normal(0, 0.04, 3), self.template_px)
        crop, size = self._render_template(canvas, sprite, pose, jitter.compose(BoxJitter.sample(0.04, rng)), neighbors)
        return TemplateUpdate(crop, size, rng.uniform(0.25, 0.65))

    def _render_template(
        self, canvas: Image, sprite: Sprite, pose: Float64Array, jitter: BoxJitter, neighbors: list[Neighbor]
    ) -> tuple[Image, tuple[float, float]]:
        compositor, side, center = self.compositor, self.template_px, np.full(2, self.template_px / 2)
        if self._sample_flag(self.config.clutter * 0.3):
            compositor.draw_clutter(canvas, compositor.sample_nearby_position(center), side)
        center, context_px = jitter.locate_target(sprites.compute_posed_size(sprite, pose), center, side)
        box = compositor.draw_with_neighbors(canvas, sprite, pose, center, context_px, neighbors)
        canvas = self.photometric.apply(canvas, self.rng, blur_probability=0.04)
        if self._sample_flag(0.08):
            pad_with_mean_color(canvas, compositor.sample_frame_box(box, side, 0.0))
        return canvas, (box[2] * jitter.scale[0], box[3] * jitter.scale[1])

    def _render_search(self, drift: BoxJitter | None, neighbors: list[Neighbor]) -> tuple[Image, Box | None]:
        compositor, config, rng, side = self.compositor, self.config, self.rng, self.search_px
        canvas = compositor.crop_background(*self.search_background, side)
        is_absent = not (drift or neighbors) and self._sample_flag(config.absent)
        center, context_px = self._sample_placement(bool(drift), bool(neighbors))
        is_off_center = np.abs(center / side - 0.5).max() > 0.22
        sprite = None
        if not (is_absent and self.is_pasted):
            sprite = self._deform_sprite(self._create_target_sprite(self.target.later, self.is_pasted))
        if drift and sprite:
            size = sprites.compute_posed_size(sprite, self.search_pose)
            center, context_px = drift.locate_target(size, center, context_px)
        occlusion = np.zeros((side, side), np.float32)
        clutter_count = 1 + int(rng.binomial(2, 0.3)) if self._sample_flag(config.clutter) else 0
        behind_count = int(rng.binomial(clutter_count, 0.8)) if self.is_pasted else 0
        for _ in range(behind_count):
            compositor.draw_clutter(canvas, compositor.sample_nearby_position(center), context_px)
        if self.is_pasted and (is_absent or is_off_center):
            self._draw_decoy(canvas, center, context_px, is_absent)
        box = None
        if sprite and is_absent:
            self._draw_surroundings_only(canvas, sprite, center, context_px)
        elif sprite:
            pose = self.search_pose
            box = compositor.draw_with_neighbors(canvas, sprite, pose, center, context_px, neighbors, occlusion)
        for _ in range(clutter_count - behind_count):
            compositor.draw_clutter(canvas, compositor.sample_nearby_position(center), context_px, occlusion)
        if box and self._sample_flag(config.occlusion):
            compositor.occlude_partly(canvas, box, occlusion)
        return self._finish_search(canvas, box, center, occlusion)

    def _render_distractor_search(self) -> tuple[Image, Box | None] | None:
        """A search crop on another object, rendered as the target would be; None where the data offers none.

        If that object keeps its surroundings and the target is among them, the label is the target's true box.
        """
        neighbor = self.sampler.sample_neighbor(self.target, self.rng) if self._sample_flag(0.7) else None
        distractor = neighbor or self.sampler.sample_distractor(self.target, self.rng)
        if self.is_part or not distractor:
            return None
        is_pasted = self.is_pasted and distractor.later.has_mask
        sprite = self._create_sprite(distractor.later, is_pasted)
        center, context_px = self._sample_placement(is_drifted=False, has_neighbors=False)
        matrix = sprites.compute_placement(sprite, self.search_pose, context_px, center)
        occlusion = np.zeros((self.search_px, self.search_px), np.float32)
        box = None if is_pasted else self._locate_target_beside(distractor, matrix)
        if box and not _compute_visible_box(box, (0, 0, self.search_px, self.search_px), occlusion):
            box = None
        if box and abs(math.log(compute_context_size(*box[2:]) / self.template_px)) > MAX_LOG_SCALE_CHANGE:
            return None
        if box and not _contains_center(distractor.later, matrix, box):
            return None
        canvas = self.compositor.crop_background(*self.search_background, self.search_px)
        self.compositor.draw_object(canvas, sprite, matrix)
        return self._finish_search(canvas, box, center, occlusion)

    def _locate_target_beside(self, distractor: SampledObject, matrix: Float64Array) -> Box | None:
        """The target's box in a crop that `matrix` maps the distractor's later patch to."""
        if not (relative_box := distractor.locate_track(self.target.track)):
            return None
        box = sprites.compute_subbox(sprites.compute_subbox(distractor.later.box, relative_box), self.framing)
        return sprites.compute_bounds(sprites.create_rounded_outline(box) @ matrix[:, :2].T + matrix[:, 2])

    def _sample_placement(self, is_drifted: bool, has_neighbors: bool) -> tuple[Float64Array, float]:
        """The center and context size of an object in the search crop."""
        rng = self.rng
        # Most frames find the target close to its last position and size; re-detection and fast motion do not.
        is_near = is_drifted or has_neighbors or self._sample_flag(0.45)
        shift = rng.normal(0, 0.04 if has_neighbors else 0.07, 2) if is_near else rng.uniform(-0.36, 0.36, 2)
        deviation = self.config.scale * (2.2 if self._sample_flag(0.08 if is_near else 0.5) else 0.8)
        log_scale = np.clip(rng.normal(0, 0.07 if is_drifted else deviation), -MAX_LOG_SCALE_CHANGE, 0.6)
        return self.search_px * (0.5 + shift), self.template_px * math.exp(log_scale)

    def _draw_decoy(self, canvas: Image, center: Float64Array, context_px: float, is_absent: bool) -> None:
        """Something else where the target is expected, which is what a lost tracker settles on."""
        rng, clutter = self.rng, self.config.clutter
        if is_absent and self._sample_flag(0.25 * clutter):
            size = rng.uniform(0.5, 1.1, 2) * context_px
            self.compositor.draw_texture(canvas, center, size, 0.25, None, is_irregular=True)
        elif self._sample_flag(clutter * (1 if is_absent else 0.5)):
            position = center if is_absent else self.search_px * rng.normal(0.5, 0.03, 2)
            self.compositor.draw_clutter(canvas, position, context_px)

    def _draw_surroundings_only(self, canvas: Image, sprite: Sprite, center: Float64Array, context_px: float) -> None:
        """The target's own surroundings, with the target fully occluded or just outside the crop."""
        compositor, is_outside = self.compositor, self._sample_flag(0.4)
        if is_outside:
            direction = self.rng.normal(size=2)
            center = self.search_px / 2 + direction / np.abs(direction).max() * (self.search_px + context_px * 0.8) / 2
        matrix = sprites.compute_placement(sprite, self.search_pose, context_px, center)
        box = compositor.draw_object(canvas, sprite, matrix)
        if not is_outside:
            compositor.occlude_fully(canvas, box)
            if self._sample_flag(0.8 * self.config.clutter):
                compositor.draw_clutter(canvas, compute_center(box) + self.rng.normal(0, 4, 2), self.template_px)

    def _finish_search(
        self, canvas: Image, box: Box | None, center: Float64Array, occlusion: Float32Array
    ) -> tuple[Image, Box | None]:
        """Applies the photometric augmentation and sometimes a frame edge, and clips or drops the label."""
        canvas = self.photometric.apply(canvas, self.rng, blur_probability=0.15)
        frame_box = (0.0, 0.0, float(self.search_px), float(self.search_px))
        if self._sample_flag(0.2):
            frame_box = self.compositor.sample_frame_box(box or (center[0], center[1], 0, 0), self.search_px, 0.7)
            pad_with_mean_color(canvas, frame_box)
        return canvas, _compute_visible_box(box, frame_box, occlusion) if box else None

    def _deform_sprite(self, sprite: Sprite) -> Sprite:
        rng = self.rng
        if (self.is_pasted or not self.target.later.has_mask) and self._sample_flag(0.7 * self.warp):
            extent = max(sprites.compute_bounds(sprite.outline)[2:]) / max(sprite.pixels.shape)
            if extent > 0.3:
                sprite = sprites.deform_elastically(sprite, rng.uniform(0.03, 0.13) * extent, rng)
        if self._sample_flag(0.5 * self.config.warp):
            sprite = photometric.shade_sprite(sprite, rng.uniform(0.05, 0.45), rng)
        if self.is_pasted and self._sample_flag(0.1):
            sprite = replace(sprite, pixels=photometric.apply_motion_blur(sprite.pixels, rng.uniform(4, 16), rng))
        return sprite

    def _create_sprite(self, patch: ObjectPatch, is_pasted: bool) -> Sprite:
        fills_image = self.target.track.portraits and not patch.has_mask and patch.box[3] > 0.7 * len(patch.pixels)
        return sprites.cut_out_object(patch) if is_pasted or fills_image else sprites.keep_surroundings(patch)

    def _create_target_sprite(self, patch: ObjectPatch, is_pasted: bool) -> Sprite:
        sprite = self._create_sprite(patch, is_pasted)
        if self.attachment:
            subbox = create_centered_box(*self.attachment_center + self.rng.normal(0, 0.04, 2), *self.attachment_size)
            sprite = sprites.attach_sprite(sprite, self.attachment, subbox)
        return sprites.replace_box(sprite, self.framing, keep_shape=not self.is_part)

    def _sample_flag(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)


def _contains_center(patch: ObjectPatch, matrix: Float64Array, box: Box) -> bool:
    """Whether the center of `box` lies on `patch`, once `matrix` has mapped that to the crop."""
    position = np.linalg.solve(matrix[:, :2], compute_center(box) - matrix[:, 2])
    return bool((position > 0).all() and (position < patch.pixels.shape[1::-1]).all())


def _compute_visible_box(box: Box, frame_box: Box, occlusion: Float32Array) -> Box | None:
    """The box, clipped at the frame's edges but not at the crop's, if `MIN_VISIBLE_FRACTION` of it is visible."""
    side = len(occlusion)
    left, top = (edge if edge > 0 else -side for edge in frame_box[:2])
    right, bottom = (edge if edge < side else 2 * side for edge in np.add(frame_box[:2], frame_box[2:]).tolist())
    x, y, width, height = clip_box((box[0] - left, box[1] - top, box[2], box[3]), right - left, bottom - top)
    clipped_box = (x + left, y + top, width, height)
    x, y, width, height = map(round, clip_box(clipped_box, side, side))
    visible_area = width * height - occlusion[y : y + height, x : x + width].sum()
    return clipped_box if visible_area > max(MIN_VISIBLE_FRACTION * box[2] * box[3], 1) else None
