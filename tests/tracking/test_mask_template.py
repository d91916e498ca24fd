import numpy as np
import pytest

from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import CropRegion
from siam_tracker_core.inference.requests import SearchResponse
from siam_tracker_core.tracking.localization import Candidate
from siam_tracker_core.tracking.mask_framing import MaskFraming
from siam_tracker_core.tracking.mask_template import MaskTemplate

BOX = (10, 20, 40, 80)


def update_template(template, view, score=0.9, **settings):
    """Returns the views in the memory."""
    response = SearchResponse(CropRegion(0, 0, 1), None, (1, 1), None, None, view=np.array(view, np.float32))
    settings = TrackingSettings(adjust_above=0.5, adjust_every=3, **settings)
    assert list(template.update(None, Candidate(BOX, score, response), BOX, settings)) == []
    return [each.item() for each in template.current]


def test_the_memory_holds_the_first_view_an_older_one_and_the_latest():
    template = MaskTemplate(np.array(0), 3, MaskFraming(BOX, BOX))
    memories = [update_template(template, view) for view in range(1, 8)]
    assert memories == [[0, 0, 1], [0, 0, 2], [0, 2, 3], [0, 2, 4], [0, 2, 5], [0, 5, 6], [0, 5, 7]]


@pytest.mark.parametrize(("view", "score", "adjust_rate"), [(1, 0.4, 0.25), (np.nan, 0.9, 0.25), (1, 0.9, 0)])
def test_a_weak_or_invalid_view_stays_out_of_the_memory(view, score, adjust_rate):
    template = MaskTemplate(np.array(0), 3, MaskFraming(BOX, BOX))
    assert update_template(template, view, score, adjust_rate=adjust_rate) == [0, 0, 0]


def test_the_framing_of_the_init_box_moves_and_scales_with_the_mask():
    framing = MaskFraming(BOX, (0, 20, 60, 120))
    assert framing.frame_box(BOX) == pytest.approx((0, 20, 60, 120))
    assert framing.frame_box((120, 40, 80, 160)) == pytest.approx((100, 40, 120, 240))


def test_the_output_follows_the_mask_and_not_the_tracks_box():
    response = SearchResponse(CropRegion(0, 0, 1), None, (1, 1), None, None, mask_logits=np.ones((2, 2)))
    template = MaskTemplate(np.array(0), 3, MaskFraming(BOX, BOX))
    box, _ = template.create_output(Candidate((10, 20, 40, 20), 0.9, response), BOX)
    assert box == pytest.approx((10, 20, 40, 20))
