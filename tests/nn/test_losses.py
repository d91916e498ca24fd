import pytest
import torch
from torchvision import ops

from siam_tracker_core.nn import LOSS_NAMES, compute_box_loss

MAX_LOSSES = {"iou": 1, "giou": 2, "diou": 2, "ciou": 3, "miou": 2 + 4 / torch.pi, "iou_aspect": 1 + 4 / torch.pi}


def sample_boxes(seed, count=2000):
    """Sides from 1 to 150, so that pairs are nested, crossing and disjoint."""
    values = torch.rand(count, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    centers, halves = values[:, :2] * 80, (values[:, 2:] * 5).exp() / 2
    return torch.cat([centers - halves, centers + halves], 1)


# A 4x2 box and a 2x4 box that share 2x2, in a 4x4 hull. IoU is 1/3, the centers are √2 apart, and
# θ = atan 2 - atan 1/2 = 0.643501, so υ = 0.167826, its weight is 0.201111, and δ = 8/π² · θ · 8/16 = 0.260801.
WIDE, TALL = torch.tensor([[0.0, 0, 4, 2]]), torch.tensor([[2.0, 0, 4, 4]])
EXPECTED_LOSSES = {
    "smooth_l1": (0.5**2 + 0.25**2 + 2 * 0.693147**2) / 2,
    "iou": 2 / 3,
    "giou": 2 / 3 + 4 / 16,
    "diou": 2 / 3 + 2 / 32,
    "ciou": 2 / 3 + 2 / 32 + 0.201111 * 0.167826,
    "miou": 2 / 3 + 2 / 32 + 0.201111 * 0.260801,
    "iou_aspect": 2 / 3 + 0.201111 * 0.260801,
}


@pytest.mark.parametrize("name", LOSS_NAMES)
def test_agrees_with_the_closed_form_value(name):
    assert compute_box_loss(name, WIDE, TALL).item() == pytest.approx(EXPECTED_LOSSES[name], abs=1e-5)


def test_smooth_l1_measures_shifts_in_the_anchors_sides():
    loss = compute_box_loss("smooth_l1", WIDE, TALL, anchors=torch.tensor([[0, 0, 0.5, 2]]))
    assert loss.item() == pytest.approx((2 - 0.5) + 0.5**2 / 2 + 0.693147**2, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("giou", ops.generalized_box_iou_loss), ("diou", ops.distance_box_iou_loss), ("ciou", ops.complete_box_iou_loss)],
)
def test_values_and_gradients_agree_with_torchvision(name, reference):
    predicted, target = sample_boxes(0).requires_grad_(), sample_boxes(1)
    ours, theirs = compute_box_loss(name, predicted, target), reference(predicted, target)
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)
    gradients = [torch.autograd.grad(loss.sum(), predicted)[0] for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


def test_iou_agrees_with_torchvision():
    predicted, target = sample_boxes(0, 300), sample_boxes(1, 300)
    torch.testing.assert_close(
        compute_box_loss("iou", predicted, target), 1 - ops.box_iou(predicted, target).diagonal()
    )


@pytest.mark.parametrize("name", LOSS_NAMES)
def test_is_zero_only_for_equal_boxes_and_is_bounded(name):
    predicted, target = sample_boxes(2), sample_boxes(3)
    losses = compute_box_loss(name, predicted, target)
    assert losses.min() > 0
    assert losses.max() <= MAX_LOSSES.get(name, torch.inf)
    assert compute_box_loss(name, target, target).abs().max() < 1e-12


@pytest.mark.parametrize("name", LOSS_NAMES)
@pytest.mark.parametrize(
    "change",
    [
        lambda b: b * 1e-3,
        lambda b: b * 1e3,
        lambda b: b - 500,
        lambda b: b[:, [1, 0, 3, 2]],
        lambda b: b[:, [2, 3, 0, 1]],
    ],
    ids=["shrunk", "enlarged", "moved", "transposed", "corners swapped"],
)
def test_does_not_depend_on_the_frame_of_reference(name, change):
    predicted, target = sample_boxes(4), sample_boxes(5)
    torch.testing.assert_close(
        compute_box_loss(name, change(predicted), change(target)), compute_box_loss(name, predicted, target)
    )


@pytest.mark.parametrize("name", LOSS_NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_gradients_are_finite_for_equal_nested_disjoint_and_degenerate_boxes(name, dtype):
    # Every pair of boxes with corners on a 3x3 grid: points, lines, shared edges and swapped corners among them.
    boxes = torch.cartesian_prod(*[torch.tensor([0.0, 8, 400], dtype=dtype)] * 4)
    predicted, target = boxes.repeat(len(boxes), 1).requires_grad_(), boxes.repeat_interleave(len(boxes), 0)
    losses = compute_box_loss(name, predicted, target)
    losses.sum().backward()
    assert losses.isfinite().all()
    assert losses.min() >= 0
    assert predicted.grad.isfinite().all()


@pytest.mark.parametrize("name", ["smooth_l1", "giou", "diou", "ciou", "miou"])
def test_descent_brings_even_disjoint_boxes_onto_their_targets(name):
    target = sample_boxes(6, 200)
    centers, sizes = (target[:, :2] + target[:, 2:]) / 2, target[:, 2:] - target[:, :2]
    codes = torch.tensor([1.5, -1.2, 0.3, -0.4], dtype=torch.float64).repeat(len(target), 1).requires_grad_()
    optimizer = torch.optim.Adam([codes], 0.1)
    for step in range(150):
        middle, halves = centers + codes[:, :2] * sizes, codes[:, 2:].exp() * sizes / 2
        predicted = torch.cat([middle - halves, middle + halves], 1)
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 150)
        optimizer.zero_grad()
        compute_box_loss(name, predicted, target).sum().backward()
        optimizer.step()
    assert compute_box_loss("iou", predicted, target).mean() < 0.05


def test_rejects_an_unknown_name_and_boxes_that_do_not_pair_up():
    with pytest.raises(ValueError, match=r"'xiou'.*miou"):
        compute_box_loss("xiou", WIDE, TALL)
    with pytest.raises(ValueError, match=r"\(2, 4\) and \(1, 4\)"):
        compute_box_loss("iou", WIDE.repeat(2, 1), TALL)
