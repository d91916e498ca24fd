import cv2
import numpy as np
import pytest

from siam_tracker_core.imaging.box_crops import extract_box_crop
from siam_tracker_core.imaging.crops import ArrayFrame

SIZE = (48, 96)
PIXELS = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), (640, 480))


@pytest.mark.parametrize("box", [(100, 50, 60, 200), (20, 300, 400, 90), (300, 200, 24, 24), (0, 0, 640, 480)])
def test_crop_matches_resizing_the_box(box):
    x, y, width, height = box
    expected = cv2.resize(PIXELS[y : y + height, x : x + width], SIZE)
    assert cv2.absdiff(extract_box_crop(ArrayFrame(PIXELS), box, SIZE), expected).mean() < 2


def test_box_is_clipped_to_the_frame():
    frame = ArrayFrame(PIXELS)
    expected = extract_box_crop(frame, (0, 400, 70, 80), SIZE)
    assert np.array_equal(extract_box_crop(frame, (-30, 400, 100, 200), SIZE), expected)


@pytest.mark.parametrize("box", [(10, 10, 0.01, 400), (10, 10, 0, 0), (900, 900, 50, 50), (-90, -90, 50, 50)])
def test_degenerate_box_gives_a_full_size_crop(box):
    assert extract_box_crop(ArrayFrame(PIXELS), box, SIZE).shape == (96, 48, 3)
