"""Photometric augmentation: lighting, blur, noise and compression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Float64Array, Image
from siam_tracker_training.data.sprites import Sprite

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
# Sampling fresh noise for each crop would take longer than composing it.
_NOISE = np.random.default_rng(0).standard_normal((640, 640, 3), np.float32)


@dataclass(frozen=True)
class PhotometricAugmentation:
    """What all crops of one sample have in common."""

    is_grayscale: bool
    downscale_factor: float  # simulates a small target, which its crop enlarges by this factor
    tone_curve: Image  # look-up table

    @classmethod
    def sample(cls, rng: np.random.Generator, has_detail: bool) -> PhotometricAugmentation:
        """Only an object that `has_detail` is downscaled."""
        downscale_factor = math.exp(rng.uniform(0.2, 1.25)) if has_detail and rng.random() < 0.4 else 1.0
        return cls(rng.random() < 0.15, downscale_factor, _sample_tone_curve(0.4 if rng.random() < 0.15 else 0.15, rng))

    def apply(self, pixels: Image, rng: np.random.Generator, blur_probability: float) -> Image:
        height, width = pixels.shape[:2]
        side = max(height, width)
        own_tone_curve = _sample_tone_curve(0.3 if rng.random() < 0.12 else 0.07, rng)
        image: Any = cv2.LUT(pixels, cv2.LUT(self.tone_curve, own_tone_curve))
        if rng.random() < blur_probability:
            image = apply_motion_blur(image, rng.uniform(0.02, 0.1) * side, rng)
        factor = max(self.downscale_factor * rng.lognormal(0, 0.2), 1) if self.downscale_factor > 1 else 1
        reduced_width, reduced_height = (max(round(length / factor), 1) for length in (width, height))
        if factor > 1:
            image = cv2.resize(cv2.blur(image, (3, 3)) if factor > 2 else image, (reduced_width, reduced_height))
        if rng.random() < 0.3:
            row, column = rng.integers(0, len(_NOISE) - side, 2)
            noise = _NOISE[row : row + reduced_height, column : column + reduced_width]
            image = cv2.addWeighted(image, 1, noise, rng.uniform(1, 7), 0, dtype=cv2.CV_8U)
        if rng.random() < 0.3:
            _, encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))))
            image = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
        if factor > 1:
            image = cv2.resize(image, (width, height))
        return convert_to_grayscale(image) if self.is_grayscale else np.asarray(image, np.uint8)


def convert_to_grayscale(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), np.uint8)


def change_lighting(image: Image, rng: np.random.Generator) -> Image:
    """A change of exposure by a gain of 0.25 to 2.5, of white balance, or of both."""
    changes_exposure, changes_color = ((True, False), (False, True), (True, True))[rng.choice(3, p=[0.4, 0.45, 0.15])]
    log_gains = changes_exposure * rng.triangular(-1.4, 0.9, 0.9) + changes_color * rng.normal(0, 0.22, 3)
    return np.asarray(cv2.transform(image, np.diag(np.exp(log_gains))), np.uint8)


def apply_motion_blur(image: Image, length_px: float, rng: np.random.Generator) -> Image:
    radius, angle = max(round(length_px / 2), 1), rng.uniform(0, math.pi)
    dx, dy = round(radius * math.cos(angle)), round(radius * math.sin(angle))
    kernel = np.zeros((2 * abs(dy) + 1, 2 * abs(dx) + 1), np.float32)
    cv2.line(kernel, (abs(dx) - dx, 0), (abs(dx) + dx, 2 * dy), (1.0,))
    return np.asarray(cv2.filter2D(image, -1, kernel / kernel.sum()), np.uint8)


def apply_shading(pixels: Image, strength: float, rng: np.random.Generator) -> Image:
    """Uneven light across a BGR or BGRA image. `strength` is the standard deviation of the log gain."""
    gains = np.full((3, 3, pixels.shape[2]), 100, np.uint8)
    gains[..., :3] = np.clip(100 * np.exp(rng.normal(0, strength, (3, 3, 1)) + rng.normal(0, strength)), 0, 255)
    return np.asarray(cv2.multiply(pixels, cv2.resize(gains, pixels.shape[1::-1]), scale=0.01), np.uint8)


def shade_sprite(sprite: Sprite, strength: float, rng: np.random.Generator) -> Sprite:
    return replace(sprite, pixels=apply_shading(sprite.pixels, strength, rng))


def randomize_colors(sprite: Sprite, rng: np.random.Generator) -> Sprite:
    """The same shape in clearly other colors."""
    matrix = np.eye(4, 5)
    matrix[:3] = matrix[rng.permutation(3)] * rng.uniform(0.6, 1.1, (3, 1))
    tint = rng.normal(size=3)
    tint -= tint.mean()
    matrix[:3, 4] = 20 + tint * rng.uniform(30, 60) / np.linalg.norm(tint)
    return _transform_colors(sprite, matrix)


def match_mean_color(sprite: Sprite, reference: Sprite) -> Sprite:
    """Shifts the sprite's colors to the mean color of `reference`."""
    own_mean, reference_mean = (
        cv2.mean(each.pixels, (each.pixels[..., 3] > 200).view(np.uint8)) for each in (sprite, reference)
    )
    matrix = np.eye(4, 5)
    matrix[:3, 4] = np.subtract(reference_mean, own_mean)[:3]
    return _transform_colors(sprite, matrix)


def add_haze(sprite: Sprite, color: Sequence[float], weight: float) -> Sprite:
    """Blends in `color` with `weight`."""
    matrix = np.eye(4, 5)
    matrix[:3] *= 1 - weight
    matrix[:3, 4] = np.multiply(color, weight)
    return _transform_colors(sprite, matrix)


def _transform_colors(sprite: Sprite, matrix: Float64Array) -> Sprite:
    return replace(sprite, pixels=np.asarray(cv2.transform(sprite.pixels, matrix), np.uint8))


def _sample_tone_curve(strength: float, rng: np.random.Generator) -> Image:
    gamma, gain, haze = rng.normal(0, strength, 3)
    gains = np.exp(min(gain, 0.4) - strength / 5 + rng.normal(0, strength / 5, 3))
    lift = max(haze / 3, 0)
    table: Image = (np.clip(_LEVELS ** math.exp(gamma) * gains * (1 - lift) + lift / 1.5, 0, 1) * 255).astype(np.uint8)
    return table[:, None]
