import cv2
import numpy as np
import pytest

from siam_tracker_core.imaging.box_crops import extract_box_crop
from siam_tracker_core.imaging.crops import as_frame
from siam_tracker_core.tracking.augmentation import create_augmented_requests

from .scenes import create_background, draw_patches

BOX, CROP_SIZE = (200, 100, 40, 80), (48, 96)
FRAME = draw_patches(create_background(0), BOX)


@pytest.mark.parametrize(
    ("index", "changed_frame", "changed_box"),
    [
        (0, cv2.cvtColor(FRAME, cv2.COLOR_BGR2GRAY), BOX),
        (1, cv2.rotate(FRAME, cv2.ROTATE_90_CLOCKWISE), (140, 200, 80, 40)),
        (4, cv2.rotate(FRAME, cv2.ROTATE_90_COUNTERCLOCKWISE), (100, 240, 80, 40)),
    ],
)
def test_an_augmented_view_equals_the_view_in_a_changed_frame(index, changed_frame, changed_box):
    crop = extract_box_crop(*create_augmented_requests(as_frame(FRAME), BOX)[index], CROP_SIZE)
    expected = extract_box_crop(as_frame(changed_frame), changed_box, CROP_SIZE)
    assert np.abs(crop.astype(int) - expected).mean() < 8
