from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siam_tracker_core.tracking.sliding_windows import STRIDE, generate_grid, generate_sliding_windows

fractions = st.floats(0, 1)


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(8, 900), st.integers(8, 900), st.floats(40, 1500), fractions, fractions, fractions, fractions)
def test_one_pass_has_every_point_well_inside_a_window(width, height, side, start_x, start_y, x, y):
    windows = list(generate_grid(start_x * width, start_y * height, side, (width, height)))

    def compute_distance(window, x, y):
        return max(abs(window.left + side / 2 - x * width), abs(window.top + side / 2 - y * height))

    assert len(set(windows)) == len(windows)
    assert min(compute_distance(window, x, y) for window in windows) <= side * STRIDE / 2 + 1e-6
    assert compute_distance(windows[0], start_x, start_y) <= side * STRIDE / 2 + 1e-6


def test_a_long_pass_returns_to_where_the_target_was():
    windows = list(islice(generate_sliding_windows(2000, 1000, 30, (3840, 2160)), 400))
    assert windows.count(windows[0]) > 5
    assert windows[0].left == pytest.approx(2000, abs=40)
