from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siam_tracker_core import State
from siam_tracker_core.tracking.state import Mode, accumulate_evidence, compute_frame_interval, compute_next_mode


@pytest.mark.parametrize(
    ("evidence", "has_candidate", "is_clear", "mode", "state"),
    [
        (1, True, True, Mode.TRACKING, State.TRACKING),
        (0.1, True, False, Mode.DOUBTFUL, State.DOUBTFUL),
        (0, True, True, Mode.TENTATIVE, State.LOST),
        (-0.9, True, False, Mode.TENTATIVE, State.LOST),
        (-1, True, False, Mode.LOST, State.LOST),
        (1, False, False, Mode.LOST, State.LOST),
    ],
)
def test_the_transition_table(evidence, has_candidate, is_clear, mode, state):
    assert compute_next_mode(evidence, has_candidate, is_clear) is mode
    assert mode.reported_state is state


@pytest.mark.parametrize(("frame_rate", "frame_count"), [(95, 10), (25, 3), (10, 3), (1, 3)])
def test_regaining_takes_confirm_s_and_three_frames_at_least(frame_rate, frame_count):
    evidence = -1
    for index in count(1):
        if (evidence := accumulate_evidence(evidence, 5, 1 / frame_rate, confirm_s=0.1)) > 0:
            assert index == frame_count
            break


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1, 1), st.floats(allow_nan=False), st.floats(1e-6, 1), st.floats(0.01, 10))
def test_evidence_stays_in_range_and_moves_with_the_support(evidence, support, interval_s, confirm_s):
    updated = accumulate_evidence(evidence, support, interval_s, confirm_s)
    assert (evidence <= updated <= 1) if support > 0 else (-1 <= updated <= evidence)


@pytest.mark.parametrize(
    ("previous", "now", "expected"),
    [(5, 5.1, 0.1), (None, 5, 1 / 30), (5, None, 1 / 30), (5, 5, 1 / 30), (5, 4, 1 / 30), (5, 1e9, 1)],
)
def test_the_frame_interval_survives_any_stamps(previous, now, expected):
    assert compute_frame_interval(previous, now) == pytest.approx(expected)
