import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siam_tracker_core.common.geometry import clip_box, compute_context_size, compute_iou, validate_box

coordinates, sides = st.floats(-500, 500), st.floats(0.5, 500)
boxes = st.tuples(coordinates, coordinates, sides, sides)
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("other", "expected"),
    [((0, 0, 10, 10), 1), ((5, 0, 10, 10), 1 / 3), ((2, 2, 5, 5), 0.25), ((10, 0, 5, 5), 0), ((math.nan,) * 4, 0)],
)
def test_iou_values(other, expected):
    assert compute_iou((0, 0, 10, 10), other) == pytest.approx(expected)


@seeded
@given(boxes, boxes, st.floats(0.01, 100))
def test_iou_is_symmetric_bounded_and_scale_invariant(first, second, scale):
    value = compute_iou(first, second)
    assert 0 <= value <= 1
    assert compute_iou(second, first) == pytest.approx(value)
    assert compute_iou(np.multiply(first, scale), np.multiply(second, scale)) == pytest.approx(value, abs=1e-9)


@seeded
@given(boxes)
def test_clipped_box_is_the_intersection_with_the_frame(box):
    x, y, width, height = clip_box(box, 320, 240)
    assert 0 <= x <= x + width <= 320 + 1e-9
    assert 0 <= y <= y + height <= 240 + 1e-9
    iou = compute_iou(box, (0, 0, 320, 240))
    assert width * height == pytest.approx(iou * (box[2] * box[3] + 320 * 240) / (1 + iou), abs=1e-6)


def test_context_size():
    assert compute_context_size(40, 40) == 80
    assert compute_context_size(10, 30) == pytest.approx(math.sqrt(30 * 50))


@pytest.mark.parametrize("box", [(10, 20, 30, 40), [10, 20, 30, 40], np.array([10, 20, 30, 40], np.uint8)])
def test_any_four_numbers_are_a_box(box):
    assert validate_box(box, 100, 50) == (10, 20, 30, 30)
