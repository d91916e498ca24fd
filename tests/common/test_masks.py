import numpy as np
import pytest

from siam_tracker_core import Result, State
from siam_tracker_core.common.masks import MaskPatch


@pytest.mark.parametrize(("x", "y"), [(10, 20), (-12, -12), (80, 45), (200, 0)])
def test_the_mask_lies_where_its_logits_are_positive(x, y):
    logits, expected = np.full((8, 8), -1, np.float32), np.zeros((60, 100), bool)
    logits[2:6] = 1
    expected[max(y + 8, 0) : y + 24, max(x, 0) : x + 32] = True
    mask = Result((0, 0, 1, 1), 1, State.TRACKING, MaskPatch(logits, (x, y, 32, 32), (100, 60))).mask
    np.testing.assert_array_equal(mask, expected)


def test_a_result_without_a_patch_has_no_mask():
    assert Result((0, 0, 1, 1), 1, State.TRACKING).mask is None
