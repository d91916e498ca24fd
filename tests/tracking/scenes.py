"""Seeded synthetic scenes: a textured patch on a cluttered background."""

import cv2
import numpy as np


def create_texture(seed, cell_count, size):
    coarse = np.random.default_rng(seed).integers(0, 256, (cell_count, cell_count, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def create_background(seed, size=(480, 320)):
    image = cv2.addWeighted(create_texture(seed, 14, size), 0.3, create_texture(seed, 90, size), 0.1, 70)
    circles = np.random.default_rng(seed).integers((0, 0, 4, 40, 40, 40), (*size, 16, 220, 220, 220), (25, 6))
    for x, y, radius, *color in circles.tolist():
        cv2.circle(image, (x, y), radius, color, cv2.FILLED)
    return image


def draw_patches(background, *boxes, seed=1):
    frame = background.copy()
    for box in boxes:
        x, y, width, height = map(round, box)
        translation = np.float32([[1, 0, x], [0, 1, y]])
        patch = cv2.resize(create_texture(seed, 4, (4, 4)), (width, height), interpolation=cv2.INTER_NEAREST)
        cv2.warpAffine(patch, translation, frame.shape[1::-1], frame, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
    return frame


def track_patch(tracker, background, boxes, seed=1):
    """Results for a target that is at each box in turn, or absent where there is None."""
    tracker.init(draw_patches(background, boxes[0], seed=seed), boxes[0])
    return [tracker.update(draw_patches(background, *filter(None, [box]), seed=seed)) for box in boxes]
