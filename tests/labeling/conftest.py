import cv2
import numpy as np
import pytest

from siam_tracker_core.io.images import write_image

from .color_tracker import ColorTracker

COLORS = {"red": (0, 0, 255), "blue": (255, 0, 0), "green": (0, 255, 0)}


@pytest.fixture
def tracker(tmp_path):
    return ColorTracker(tmp_path)


@pytest.fixture
def write_scene(tmp_path):
    """Writes frames of squares on a gray texture that pans. Each path maps a frame's number to a box or None."""

    def write(count, pan_px=0, **paths):
        rng, directory = np.random.default_rng(0), tmp_path / "scene"
        background = cv2.resize(rng.integers(60, 200, (30, 80), np.uint8), (640, 144), interpolation=cv2.INTER_CUBIC)
        texture = cv2.resize(rng.uniform(0.7, 1, (8, 8)), (32, 32))[..., None]
        directory.mkdir()
        for number in range(count):
            image = cv2.cvtColor(background[:, number * pan_px :][:, :256], cv2.COLOR_GRAY2BGR)
            for color, get_box in paths.items():
                if box := get_box(number):
                    x, y, width, height = box
                    image[y : y + height, x : x + width] = texture[:height, :width] * COLORS[color]
            write_image(directory / f"{number}.png", image)
        return directory

    return write
