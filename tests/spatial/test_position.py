import math
from dataclasses import replace

import numpy as np
import pytest

from siam_tracker_core import Result, State
from siam_tracker_core.spatial.camera_model import CameraModel
from siam_tracker_core.spatial.gating import PositionGate
from siam_tracker_core.spatial.position import estimate_position_from_height

from .calibrations import SIZE, create_camera_info

CAMERA = CameraModel(create_camera_info(), rectified=False)


def create_result(right_m, forward_m, state=State.TRACKING):
    """Of an object of 0.5 x 1.7 m, whose center is 0.1 m below the optical axis."""
    x, y = 320 + 400 * (right_m - 0.25) / forward_m, 240 - 410 * 0.75 / forward_m
    return Result((x, y, 400 * 0.5 / forward_m, 410 * 1.7 / forward_m), 1, state)


@pytest.mark.parametrize(("right_m", "forward_m"), [(0, 2), (-2, 4), (5, 10)])
def test_the_height_gives_the_position_with_a_tenth_of_the_range_as_its_error(right_m, forward_m):
    position = estimate_position_from_height(create_result(right_m, forward_m), SIZE, CAMERA, 1.7)
    np.testing.assert_allclose(position.position_m, (right_m, 0.1, forward_m), atol=1e-9)
    variances, axes = np.linalg.eigh(position.covariance_m2)
    range_m = np.linalg.norm(position.position_m)
    assert math.sqrt(variances[-1]) == pytest.approx(0.1 * range_m, rel=0.02)
    assert abs(axes[:, -1] @ position.position_m) == pytest.approx(range_m, rel=0.02)
    assert variances[0] > 0


@pytest.mark.parametrize(
    "result", [create_result(0, 1.65), create_result(0, 3, State.DOUBTFUL)], ids=["edge", "doubtful"]
)
def test_a_box_that_may_be_truncated_gives_no_range(result):
    assert estimate_position_from_height(result, SIZE, CAMERA, 1.7) is None


@pytest.mark.parametrize(
    ("time_s", "result", "height_m", "is_accepted"),
    [
        pytest.param(10.5, create_result(0, 2), 1.7, True, id="a fast approach"),
        pytest.param(10.1, create_result(0, 3), 1.2, False, id="an occluder's depth"),
        pytest.param(10.1, create_result(0, 3), 3.0, False, id="the background's depth"),
        pytest.param(11.1, create_result(0, 3), 3.0, True, id="after the timeout"),
        pytest.param(10.1, create_result(1.5, 3), 3.0, True, id="a restart on another object"),
        pytest.param(10.1, create_result(1.5, 3, State.DOUBTFUL), 1.7, False, id="a doubtful jump"),
        pytest.param(10.1, create_result(0.3, 3, State.DOUBTFUL), 1.7, True, id="a doubtful step"),
        pytest.param(None, create_result(0, 3), 3.0, True, id="no stamps"),
    ],
)
def test_the_gate_withholds_an_implausible_position(time_s, result, height_m, is_accepted):
    gate = PositionGate()

    def filter_position(time_s, result, height_m):
        position = estimate_position_from_height(replace(result, state=State.TRACKING), SIZE, CAMERA, height_m)
        return bool(gate.filter_positions(time_s, {"a": result}, {"a": position}))

    assert filter_position(10, create_result(0, 3), 1.7)
    assert filter_position(time_s, result, height_m) == is_accepted
