import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.imaging.drawing import COLORS, MASK_OPACITY, draw_results


@pytest.mark.parametrize("patch_box", [(100, 60, 80, 80), (-30.5, 100.25, 90, 120), (500, 500, 10, 10)])
def test_exactly_the_masks_pixels_are_tinted(patch_box):
    logits = np.full((8, 8), -1, np.float32)
    logits[2:6, 3:7] = 1
    box, patch = (200, 10, 30, 30), MaskPatch(logits, patch_box, (240, 180))
    with_mask, without_mask = np.full((2, 180, 240, 3), 100, np.uint8)
    draw_results(with_mask, {0: Result(box, 0.9, State.TRACKING, patch)})
    draw_results(without_mask, {0: Result(box, 0.9, State.TRACKING)})
    mask = patch.render()
    assert_array_equal((with_mask != without_mask).any(axis=2), mask)
    expected = 100 * (1 - MASK_OPACITY) + np.multiply(COLORS[State.TRACKING], MASK_OPACITY)
    assert_allclose(with_mask[mask] - expected, 0, atol=1)
