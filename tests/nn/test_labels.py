import itertools

import pytest
import torch
from torchvision import ops

from siam_tracker_core.nn.labels import (
    IGNORED,
    NEGATIVE,
    POSITIVE,
    SHAPE_NORMS,
    assign_anchor_labels,
    assign_shape_labels,
)

SIGNS = {POSITIVE: "#", IGNORED: "o", NEGATIVE: "."}


def create_points(columns, rows, stride=1.0):
    return torch.cartesian_prod(torch.arange(rows) * stride, torch.arange(columns) * stride).flip(1).repeat(1, 2)


def sample_boxes(seed):
    values = torch.rand(200, 4, generator=torch.Generator().manual_seed(seed))
    centers, halves = values[:, :2] * 192, (values[:, 2:] * 5).exp() / 2
    return torch.cat([centers - halves, centers + halves], 1)


def test_rhombus_labels_follow_the_boxs_width_and_height():
    # Positive where |dx|/8.2 + |dy|/4.1 < 0.3, that is |dx| + 2|dy| < 2.46; negative above 4.92.
    box = torch.tensor([[5 - 4.1, 3 - 2.05, 5 + 4.1, 3 + 2.05]])
    labels = assign_shape_labels(create_points(11, 7), box, ("rhombus", 0.3), ("rhombus", 0.6))
    assert ["".join(SIGNS[label] for label in row) for row in labels.reshape(7, 11).tolist()] == [
        "...........",
        ".....o.....",
        "...oo#oo...",
        ".oo#####oo.",
        "...oo#oo...",
        ".....o.....",
        "...........",
    ]


@pytest.mark.parametrize(("inner", "outer"), list(itertools.product(SHAPE_NORMS, repeat=2)))
def test_inner_and_outer_shapes_are_chosen_apart_and_have_their_areas(inner, outer):
    unit_area = {"rectangle": 4, "ellipse": torch.pi, "rhombus": 2}
    labels = assign_shape_labels(
        create_points(300, 300), torch.tensor([[40.2, 70.4, 240.2, 220.4]]), (inner, 0.2), (outer, 0.6)
    )
    assert (labels == POSITIVE).sum() == pytest.approx(unit_area[inner] * 0.2**2 * 200 * 150, rel=0.01)
    assert (labels != NEGATIVE).sum() == pytest.approx(unit_area[outer] * 0.6**2 * 200 * 150, rel=0.01)


@pytest.mark.parametrize("shape", SHAPE_NORMS)
def test_the_nearest_cell_is_positive_however_small_the_target(shape):
    priors, boxes = create_points(25, 25, 8), torch.cat([sample_boxes(0), torch.tensor([[13.0, 21, 13, 21]])])
    columns, rows = ((boxes[:, :2] + boxes[:, 2:]) / 16).round().long().T
    labels = assign_shape_labels(priors, boxes, (shape, 0.3), (shape, 0.6))
    assert (labels[torch.arange(len(boxes)), rows * 25 + columns] == POSITIVE).all()
    assert (labels[-1] == POSITIVE).sum() == 1


@pytest.mark.parametrize("shape", SHAPE_NORMS)
def test_shape_labels_do_not_change_with_scale(shape):
    priors, boxes, shapes = create_points(25, 25, 8), sample_boxes(1), ((shape, 0.3), (shape, 0.6))
    assert torch.equal(assign_shape_labels(priors * 4, boxes * 4, *shapes), assign_shape_labels(priors, boxes, *shapes))


def test_anchor_labels_use_the_papers_thresholds():
    heights = [10, 7, 6, 4, 3, 1]  # in a 10x10 target, so the overlaps are a tenth of these
    anchors = torch.tensor([[0, 0, 10, height] for height in heights], dtype=torch.float64)
    labels = assign_anchor_labels(anchors, anchors[:1], positive_above=0.6, negative_below=0.3)
    assert labels.tolist() == [[POSITIVE, POSITIVE, IGNORED, IGNORED, NEGATIVE, NEGATIVE]]


def test_the_best_anchor_is_positive_and_no_other_below_the_threshold():
    anchors, boxes = create_points(25, 25, 8) + torch.tensor([-32, -32, 32, 32]), sample_boxes(2)
    overlaps, positive = ops.box_iou(boxes, anchors), assign_anchor_labels(anchors, boxes, 0.6, 0.3) == POSITIVE
    assert torch.equal(positive.sum(1), (overlaps > 0.6).sum(1).clamp(min=1))
    torch.testing.assert_close((overlaps * positive).amax(1), overlaps.amax(1))


def test_rejects_an_unknown_shape():
    with pytest.raises(ValueError, match=r"'star'.*rhombus"):
        assign_shape_labels(create_points(2, 2), sample_boxes(0), ("star", 0.3), ("rhombus", 0.6))
