import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.tracking.proposals import ColorProposals

RED, GREEN = (30, 30, 220), (40, 140, 40)


def draw_red_boxes(*boxes):
    frame = np.full((720, 1280, 3), GREEN, np.uint8)
    for x, y, width, height in boxes:
        frame[y : y + height, x : x + width] = RED
    return ArrayFrame(frame)


def test_each_position_with_the_rare_color_is_proposed():
    proposals = ColorProposals(np.uint8([RED] * 40 + [GREEN] * 60), (40, 60))
    frame = draw_red_boxes((100, 600, 40, 60), (1100, 50, 40, 60))
    positions = sorted(proposals.propose_center(frame) for _ in range(2))
    assert np.array(positions) == pytest.approx(np.array([(120, 630), (1120, 80)]), abs=25)


def test_a_rejected_position_is_proposed_again():
    proposals, frame = ColorProposals(np.uint8([RED]), (40, 40)), draw_red_boxes((600, 300, 40, 40))
    positions = [proposals.propose_center(frame) for _ in range(20)]
    assert 3 <= positions.count(positions[0]) <= 4


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 700), st.integers(1, 700), st.floats(0.5, 2000), st.floats(0.5, 2000))
def test_proposals_are_in_a_frame_of_any_shape(width, height, target_width, target_height):
    frame = ArrayFrame(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    proposals = ColorProposals(np.uint8([RED]), (target_width, target_height))
    for x, y in (proposals.propose_center(frame) for _ in range(8)):
        assert 0 <= x <= width
        assert 0 <= y <= height
