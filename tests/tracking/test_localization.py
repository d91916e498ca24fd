import numpy as np
import pytest

from siam_tracker_core.imaging.crops import CropRegion
from siam_tracker_core.inference.requests import SearchResponse
from siam_tracker_core.tracking.localization import select_candidates

EXPECTED = (188, 288, 80, 80)
CORNERS = np.float32([[44, 44, 84, 84], [48, 44, 88, 84], [70, 40, 110, 80], [0, 0, 30, 40]])


def select_with_scores(scores):
    crop = np.zeros((128, 128, 3), np.uint8)
    response = SearchResponse(CropRegion(100, 200, 256), crop, (640, 480), np.float32(scores), CORNERS)
    return select_candidates(response, EXPECTED, 0.8, 0.2)


def test_outputs_that_agree_are_averaged_by_score():
    best = select_with_scores([0.6, 0.2, 0.3, 0.1])[0]
    assert (*best.box, best.score) == pytest.approx((190, 288, 80, 80, 0.6))


@pytest.mark.parametrize(
    ("scores", "boxes"),
    [
        ([0.6, 0.5, 0.2, 0.1], [(240, 280, 80, 80)]),
        ([0.6, 0.5, 0, 0.1], [(100, 200, 60, 80)]),
        ([0.6, 0.5, 0.05, 0], []),
    ],
)
def test_the_distractor_is_the_strongest_output_on_another_object(scores, boxes):
    assert [each.box for each in select_with_scores(scores)[1:]] == [pytest.approx(box) for box in boxes]
