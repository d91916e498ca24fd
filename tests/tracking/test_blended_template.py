import numpy as np
import pytest

from siam_tracker_core import TrackingSettings
from siam_tracker_core.imaging.crops import as_frame
from siam_tracker_core.tracking.blended_template import BlendedTemplate
from siam_tracker_core.tracking.localization import Candidate

PAPER = TrackingSettings(adjust_above=0.95, adjust_every=3, adjust_rate=0.2, first_share=0)
FRAME, BOX = as_frame(np.zeros((20, 20, 3), np.uint8)), (5, 5, 10, 10)


def run_adjustments(scores, settings, view=1.0):
    """The template's value after each frame, where the first view is 0 and each later one is `view`."""
    template, values = BlendedTemplate(np.zeros(2, np.float32)), []
    for score in scores:
        steps = template.update(FRAME, Candidate(BOX, score, None), BOX, settings)
        if next(steps, None):
            with pytest.raises(StopIteration):
                steps.send([np.full(2, view, np.float32)])
        values.append(template.current[0])
    return values


def test_blends_into_the_previous_fusion_every_f_frames():
    assert run_adjustments([1] * 6, PAPER) == pytest.approx([0, 0, 0.2, 0.2, 0.2, 0.36])


def test_a_low_score_on_the_due_frame_only_delays_the_adjustment():
    assert run_adjustments([1, 1, 0.9, 0.95, 1, 1], PAPER) == pytest.approx([0, 0, 0, 0, 0.2, 0.2])


def test_the_first_template_keeps_its_weight():
    assert run_adjustments([1] * 300, PAPER.override({"first_share": 0.3}))[-1] == pytest.approx(0.7)


def test_a_view_that_is_not_finite_is_left_out():
    assert run_adjustments([1] * 4, PAPER, view=np.nan) == [0] * 4
