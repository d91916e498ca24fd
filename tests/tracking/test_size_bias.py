"""The size correction and the size prior, with a network whose boxes are scripted."""

import numpy as np
import pytest

from siam_tracker_core import Model, Tracker
from siam_tracker_core.tracking.size_bias import apply_size_prior

BOX = (100.0, 80.0, 40.0, 40.0)  # 40 pixels in its search crop too
FRAME = np.full((240, 320, 3), 150, np.uint8)


def compute_size_after_one_frame(monkeypatch, predicted, correction, hold=0):
    model, corners = (
        Model(backend="cpu"),
        np.float32([[[*(64 - np.divide(predicted, 2)), *(64 + np.divide(predicted, 2))]]]),
    )
    monkeypatch.setattr(model.backend, "search", lambda crops, _: (np.ones((len(crops), 1)), corners[[0] * len(crops)]))
    tracker = Tracker(
        model, settings={"size_correction": correction, "size_hold": hold, "size_rate": 1, "lost_below": 0}
    )
    tracker.init(FRAME, BOX)
    return tracker.update(FRAME).box[2:]


@pytest.mark.parametrize(("correction", "size"), [(0, (44, 38)), (0.5, (41.95, 38.99)), (1, (40, 40))])
def test_the_bias_is_removed_by_its_weight(monkeypatch, correction, size):
    assert compute_size_after_one_frame(monkeypatch, (44, 38), correction) == pytest.approx(size, abs=0.01)


def test_a_large_bias_is_clipped(monkeypatch):
    assert compute_size_after_one_frame(monkeypatch, (80, 20), 1) == pytest.approx((68.86, 23.24), abs=0.01)


@pytest.mark.parametrize(("predicted", "size"), [((42, 40), (40.82, 40)), ((80, 80), (80, 80))])
def test_a_small_change_is_damped_and_a_large_one_is_not(monkeypatch, predicted, size):
    assert compute_size_after_one_frame(monkeypatch, predicted, 0, hold=0.6) == pytest.approx(size, abs=0.01)


@pytest.mark.parametrize("weight", [0.3, 0.6, 1])
def test_a_damped_box_keeps_its_center_and_still_grows_with_its_target(weight):
    boxes = np.array(
        [apply_size_prior((50 - side / 2, 60 - side, side, 2 * side), (40, 80), weight) for side in range(10, 160)]
    )
    assert boxes[:, :2] + boxes[:, 2:] / 2 == pytest.approx(np.tile((50, 60), (150, 1)))
    assert (np.diff(boxes[:, 2:], axis=0) > 0).all()
