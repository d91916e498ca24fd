"""Objects as BGRA images that can be deformed and pasted, with an outline that follows them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Float32Array, Float64Array, Image
from siam_tracker_core.common.geometry import Box, compute_center, compute_context_size
from siam_tracker_training.data.patches import ObjectPatch

# A box alone says nothing of shape. A rounded rectangle grows under rotation about as real objects do.
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_ROUNDED_UNIT_BOX = (
    np.stack([np.sign(wave) * np.abs(wave) ** 0.7 for wave in (np.cos(_ANGLES), np.sin(_ANGLES))], 1) / 2
)
_CORNERS = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])


@dataclass(frozen=True)
class Sprite:
    pixels: Image  # BGRA
    outline: Float64Array  # (P, 2) points whose bounds are the object's box


def create_rounded_outline(box: Box) -> Float64Array:
    outline: Float64Array = _ROUNDED_UNIT_BOX * box[2:] + compute_center(box)
    return outline


def compute_bounds(points: Float64Array) -> Box:
    # NumPy's min and max take several times as long on so short an axis.
    (left, right, _, _), (top, bottom, _, _) = cv2.minMaxLoc(points[:, 0]), cv2.minMaxLoc(points[:, 1])
    return left, top, right - left, bottom - top


def keep_surroundings(patch: ObjectPatch) -> Sprite:
    """The object with all its surroundings."""
    pixels = patch.pixels.copy() if patch.has_mask else _add_alpha_channel(patch.pixels)
    outline = _compute_mask_outline(pixels, patch.box) if patch.has_mask else create_rounded_outline(patch.box)
    pixels[..., 3] = _create_feathered_alpha(pixels.shape[0], pixels.shape[1], 4)
    return Sprite(pixels, outline)


def cut_out_object(patch: ObjectPatch, margin: float = 0.15) -> Sprite:
    """The object alone: by its mask, or else its box and a margin, fading outwards."""
    x, y, width, height = patch.box
    left, top = max(int(x - margin * width), 0), max(int(y - margin * height), 0)
    pixels = patch.pixels[top : int(y + (1 + margin) * height) + 1, left : int(x + (1 + margin) * width) + 1]
    box = (x - left, y - top, width, height)
    if patch.has_mask:
        return Sprite(pixels, _compute_mask_outline(pixels, box))
    pixels = _add_alpha_channel(pixels)
    pixels[..., 3] = cv2.resize(_SOFT_OVAL, pixels.shape[1::-1])
    return Sprite(pixels, create_rounded_outline(box))


def create_irregular_sprite(texture: Image, rng: np.random.Generator) -> Sprite:
    """A square texture in the shape of a bush, with gaps at its rim."""
    side, pixels = len(texture), _add_alpha_channel(texture)
    size = (side, side)
    coarse, fine = (cv2.resize(rng.standard_normal((knots, knots), np.float32), size) for knots in (5, 24))
    density = cv2.resize(_RADIAL_DENSITY, size) + coarse * 0.2 + fine * float(rng.uniform(0.03, 0.35))
    pixels[..., 3] = np.minimum((density * 2000).clip(0, 255), _create_feathered_alpha(side, side, 4))
    return Sprite(pixels, create_rounded_outline((0, 0, side, side)))


def deform_elastically(sprite: Sprite, strength: float, rng: np.random.Generator) -> Sprite:
    """A smooth random warp that simulates a change of pose. `strength` is a fraction of the sprite's sides."""
    pad = round(max(sprite.pixels.shape) * strength)
    pixels = cv2.copyMakeBorder(sprite.pixels, pad, pad, pad, pad, cv2.BORDER_CONSTANT)
    height, width = pixels.shape[:2]
    knots = int(rng.integers(3, 6))
    coarse = rng.normal(0, strength * 3 / knots, (knots, knots, 2)) * sprite.pixels.shape[1::-1]
    field = cv2.resize(coarse.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    # The field says where each pixel comes from; a few fixed-point steps find where each point goes.
    start = moved = sprite.outline + pad
    for _ in range(4):
        columns, rows = np.clip(moved, 0, (width - 1, height - 1)).astype(int).T
        moved = start - field[rows, columns]
    source_x = field[..., 0] + np.arange(width, dtype=np.float32)
    source_y = field[..., 1] + np.arange(height, dtype=np.float32)[:, None]
    return Sprite(np.asarray(cv2.remap(pixels, source_x, source_y, cv2.INTER_LINEAR), np.uint8), moved)


def replace_box(sprite: Sprite, subbox: Box, keep_shape: bool) -> Sprite:
    """The same pixels with `subbox` as their box, given in fractions of the current one."""
    box = compute_bounds(sprite.outline)
    new_box = compute_subbox(box, subbox)
    outline = (sprite.outline - box[:2]) * subbox[2:] + new_box[:2] if keep_shape else create_rounded_outline(new_box)
    return replace(sprite, outline=outline)


def sample_pose(rng: np.random.Generator, rotation: float, stretch: float) -> Float64Array:
    """A random 2x2 map; the arguments are standard deviations, in radians and in log aspect."""
    angle, aspect, shear = (rng.standard_normal(3) * (rotation, stretch / 1.5, stretch / 1.5)).tolist()
    cos, sin = math.cos(angle), math.sin(angle)
    pose: Float64Array = np.array([[cos, -sin], [sin, cos]]) @ np.array(
        [[math.exp(aspect), shear], [0, math.exp(-aspect)]]
    )
    return pose


def attach_sprite(sprite: Sprite, attachment: Sprite, subbox: Box) -> Sprite:
    """The two as one object. `attachment` fills `subbox`, given in fractions of the sprite's box."""
    box = compute_bounds(sprite.outline)
    destination, pad = np.array(compute_subbox(box, subbox)), round(max(box[2:]) * 0.7)
    pixels = cv2.copyMakeBorder(sprite.pixels, pad, pad, pad, pad, cv2.BORDER_CONSTANT)
    attachment_box = np.array(compute_bounds(attachment.outline))
    scale = destination[2:] / np.maximum(attachment_box[2:], 1)
    shift = destination[:2] + pad - attachment_box[:2] * scale
    colors, alpha = np.array(pixels[..., :3], np.uint8), pixels[..., 3] * np.float32(1 / 255)
    paste_sprite(colors, attachment, np.column_stack([np.diag(scale), shift]), alpha)
    outline = np.concatenate([sprite.outline + pad, attachment.outline * scale + shift])
    return Sprite(np.dstack([colors, (alpha * 255).round().astype(np.uint8)]), outline)


def compute_posed_size(sprite: Sprite, pose: Float64Array) -> Float64Array:
    return np.array(compute_bounds(sprite.outline @ pose.T)[2:])


def compute_placement(sprite: Sprite, pose: Float64Array, side_px: float, center: Float64Array) -> Float64Array:
    """The 2x3 matrix that applies `pose`, then moves the box to `center`, with a context size of `side_px`."""
    box = compute_bounds(sprite.outline @ pose.T)
    scale = side_px / max(compute_context_size(*box[2:]), 1)
    shift = center - np.multiply(compute_center(box), scale)
    return np.concatenate([pose * scale, shift[:, None]], 1)


def paste_sprite(canvas: Image, sprite: Sprite, matrix: Float64Array, occlusion: Float32Array | None = None) -> Box:
    """Draws the sprite and returns its box. `occlusion` accumulates its opacity at each pixel."""
    linear, shift = matrix[:, :2], matrix[:, 2]
    height, width = sprite.pixels.shape[:2]
    x, y, w, h = compute_bounds(_CORNERS * (width, height) @ linear.T + shift)
    left, top = max(int(x), 0), max(int(y), 0)
    right, bottom = min(int(x + w) + 1, canvas.shape[1]), min(int(y + h) + 1, canvas.shape[0])
    if right > left and bottom > top:
        # OpenCV counts from pixel centers, boxes from pixel corners.
        local = matrix.copy()
        local[:, 2] = matrix @ (0.5, 0.5, 1) - (left + 0.5, top + 0.5)
        layer = cv2.warpAffine(sprite.pixels, local, (right - left, bottom - top))
        alpha = layer[..., 3] * np.float32(1 / 255)
        region = np.s_[top:bottom, left:right]
        canvas[region] = cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR), canvas[region], alpha, 1 - alpha)
        if occlusion is not None:
            np.maximum(occlusion[region], alpha, out=occlusion[region])
    return compute_bounds(sprite.outline @ linear.T + shift)


def resample_background(background: Image, origin: Float64Array, step: float, size: tuple[int, int]) -> Image:
    """An image of `size` (width, height) that starts at `origin` and advances `step` source pixels for each pixel."""
    matrix, flags = np.column_stack([np.eye(2) * step, origin]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(background, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT), np.uint8)


def cast_shadow(canvas: Image, sprite: Sprite, matrix: Float64Array, transform: Float64Array) -> None:
    """Darkens the canvas by the placed sprite's shape, mapped by the 2x2 `transform` about its foot."""
    x, y, width, height = compute_bounds(sprite.outline @ matrix[:, :2].T + matrix[:, 2])
    foot = np.array([x + width / 2, y + height])
    shadow_matrix = transform @ matrix
    shadow_matrix[:, 2] += foot - transform @ foot
    dark = np.asarray(cv2.multiply(sprite.pixels, (0, 0, 0, 0.55)), np.uint8)
    paste_sprite(canvas, replace(sprite, pixels=dark), shadow_matrix)


def compute_subbox(box: Box, subbox: Box) -> Box:
    """`subbox`, given in fractions of `box`, in the units of `box`."""
    x, y, width, height = box
    return x + subbox[0] * width, y + subbox[1] * height, subbox[2] * width, subbox[3] * height


def _compute_mask_outline(pixels: Image, box: Box) -> Float64Array:
    _, solid = cv2.threshold(cv2.extractChannel(pixels, 3), 100, 1, cv2.THRESH_BINARY)
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return create_rounded_outline(box)
    points = np.concatenate(contours)[:, 0].astype(np.float64)
    x, y, width, height = compute_bounds(points)
    if min(width, height) < 1:
        return create_rounded_outline(box)
    # Stretched to the box, which was measured before the mask was downscaled.
    outline: Float64Array = (points - (x, y)) * (box[2] / width, box[3] / height) + box[:2]
    return outline


def _add_alpha_channel(pixels: Image) -> Image:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA), np.uint8)


@lru_cache(maxsize=512)
def _create_ramp(length: int, fade: int) -> Image:
    steps = np.arange(1, length + 1)
    return (np.minimum(np.minimum(steps, steps[::-1]) / fade, 1) * 255).astype(np.uint8)


def _create_feathered_alpha(height: int, width: int, fade: int) -> Image:
    return np.minimum(_create_ramp(height, fade)[:, None], _create_ramp(width, fade))


_CUBED_DISTANCES = np.abs(np.linspace(-1, 1, 48)) ** 3
_SOFT_OVAL = (np.clip((1.05 - (_CUBED_DISTANCES[:, None] + _CUBED_DISTANCES) ** (1 / 3)) / 0.25, 0, 1) * 255).astype(
    np.uint8
)
_RADIAL_DENSITY = (0.75 - (_CUBED_DISTANCES[:, None] ** (2 / 3) + _CUBED_DISTANCES ** (2 / 3))).astype(np.float32)
