import math

import pytest
import torch

from siam_tracker_core.nn import Candidates
from siam_tracker_training.config import ObjectiveConfig, OptimizerConfig
from siam_tracker_training.engine.loss import compute_losses
from siam_tracker_training.engine.optimizer import compute_learning_rate

PRIORS = torch.tensor([[10.0, 10] * 2, [50, 50] * 2, [90, 90] * 2])
TARGET = torch.tensor([[40.0, 40, 60, 60]])


def compute_metrics(target, present, **config):
    logits = torch.zeros(1, 3, requires_grad=True)
    boxes = torch.tensor([[[40.0, 40, 60, 50]] * 3], requires_grad=True)
    result = compute_losses(
        ObjectiveConfig(**config), Candidates(logits, boxes), PRIORS, target, torch.tensor([present])
    )
    result["loss"].backward()
    assert logits.grad.isfinite().all()
    assert boxes.grad.isfinite().all()
    return {name: value.item() for name, value in result.items()}


def test_terms_by_hand():
    terms = compute_metrics(TARGET, True)
    assert terms["classification"] == pytest.approx(3 * math.log(2) / 4)
    assert terms["ranking"] == pytest.approx(0.5 * math.log(4))
    assert terms["box"] == pytest.approx(4 * (0.5 + 25 / 800))
    assert terms["iou"] == 0.5
    assert compute_metrics(TARGET, True, classification="balanced")["classification"] == pytest.approx(math.log(2))


@pytest.mark.parametrize("classification", ["focal", "balanced"])
def test_only_absent_targets_give_a_finite_loss_and_no_box_loss(classification):
    terms = compute_metrics(TARGET, False, classification=classification)
    assert terms["box"] == 0
    assert 0 < terms["loss"] < 10


def test_a_target_smaller_than_a_cell_still_trains():
    assert 3 < compute_metrics(torch.tensor([[60.0, 60, 61, 61]]), True)["box"] < 8


@pytest.mark.parametrize(("progress", "rate"), [(0, 0.001), (0.1, 0.003), (0.2, 0.005), (0.6, 2.236e-4), (1, 1e-5)])
def test_ta_siams_schedule(progress, rate):
    config = OptimizerConfig(
        rate=0.005, start_share=0.2, warm_until=0.2, hold_until=0.2, end_share=0.002, geometric=True
    )
    assert compute_learning_rate(config, progress) == pytest.approx(rate, rel=1e-3)
