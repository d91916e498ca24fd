import math

import pytest

from siam_tracker_core.tracking.motion import MotionModel
from siam_tracker_core.tracking.parameters import MOTION


def test_the_anchor_of_a_hidden_target_coasts_for_a_limited_distance():
    motion = MotionModel((300, 100, 40, 40))
    motion.velocity = (60, 0)
    for _ in range(300):
        motion.predict(1 / 30)
    assert motion.anchor == pytest.approx((360, 100, 40, 40), abs=2)


def test_proximity_falls_with_the_distance_and_the_time_since_the_last_clear_view():
    motion, box = MotionModel((0, 0, 10, 10)), (300, 100, 40, 40)
    motion.predict(5)
    motion.move_anchor(box)
    assert motion.compute_proximity(box) == 1
    assert motion.compute_proximity((300 + 40 * MOTION.reach, 100, 40, 40)) == pytest.approx(1 / math.e)
    motion.predict(MOTION.proximity_s)
    assert motion.compute_proximity(box) == pytest.approx(1 / math.e)


def test_a_crossing_is_undone_only_for_a_candidate_on_the_earlier_trajectory():
    motion = MotionModel((0, 0, 20, 20))
    for x in [*range(2, 122, 2), *range(118, 104, -2)]:  # the box turns back with another object
        motion.predict(1 / 30)
        motion.add_measurement((x, 0, 20, 20), is_continuous=True)
    followed = (106, 0, 20, 20)
    assert motion.extrapolate_abandoned_trajectory(followed) == pytest.approx((134, 0, 20, 20), abs=0.5)
    assert not motion.undo_crossing(followed, (134, 40, 20, 20))
    assert motion.undo_crossing(followed, (134, 0, 20, 20))
    assert motion.velocity == pytest.approx((60, 0), abs=0.5)
