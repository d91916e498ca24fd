import pytest
import torch

from siam_tracker_core.nn import Candidates
from siam_tracker_core.nn.flip_ensemble import ensemble_candidates

SIDE = 128
BOX, ELSEWHERE = [20.0, 30, 60, 80], [80.0, 30, 120, 80]


def create_candidates(*scored_boxes):
    scores, boxes = zip(*scored_boxes, strict=True)
    return Candidates(torch.tensor([scores]).logit(), torch.tensor([boxes]))


def flip_candidates(candidates):
    return candidates._replace(
        boxes=candidates.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1]) + torch.tensor([SIDE, 0] * 2)
    )


def test_equal_candidates_change_nothing():
    first = create_candidates((0.8, BOX), (0.3, ELSEWHERE))
    ensemble = ensemble_candidates(first, flip_candidates(first), SIDE)
    torch.testing.assert_close(ensemble.boxes, first.boxes)
    torch.testing.assert_close(ensemble.compute_scores(), first.compute_scores(), atol=1e-3, rtol=0)


def test_a_near_box_shifts_the_result_by_its_agreement_and_score():
    ensemble = ensemble_candidates(
        create_candidates((0.8, BOX)), flip_candidates(create_candidates((0.6, [24.0, 30, 60, 80]))), SIDE
    )
    weight = 0.75 * 0.6
    assert ensemble.boxes[0, 0].tolist() == pytest.approx([20 + 0.4 * 4 * weight / (weight + 0.05), 30, 60, 80])
    assert ensemble.compute_scores().item() == pytest.approx(0.6 * 0.8 + 0.4 * 0.6, abs=1e-3)


def test_a_box_on_something_else_changes_no_box_and_lowers_the_score():
    ensemble = ensemble_candidates(
        create_candidates((0.8, BOX)), flip_candidates(create_candidates((0.9, ELSEWHERE))), SIDE
    )
    assert ensemble.boxes[0, 0].tolist() == BOX
    assert ensemble.compute_scores().item() == pytest.approx(0.6 * 0.8)


def test_weak_candidates_on_the_target_stay_as_much_weaker():
    ensemble = ensemble_candidates(
        create_candidates((0.5, BOX), (0.05, BOX)), flip_candidates(create_candidates((0.9, BOX))), SIDE
    )
    assert ensemble.compute_scores()[0].tolist() == pytest.approx([0.66, 0.066], abs=1e-3)


def test_any_candidates_give_boxes_with_an_area_and_scores_up_to_one():
    torch.manual_seed(0)
    centers, half_sides = torch.rand(2, 200, 64, 2) * SIDE, 20 * (torch.rand(2, 200, 64, 2) * 6 - 4).exp()
    boxes = torch.cat([centers - half_sides, centers + half_sides], 3)
    ensemble = ensemble_candidates(*map(Candidates, torch.randn(2, 200, 64) * 8, boxes), SIDE)
    assert (ensemble.boxes[..., 2:] > ensemble.boxes[..., :2]).all()
    assert ensemble.compute_scores().min() >= 0
    assert ensemble.compute_scores().max() <= 1
