import numpy as np
import pytest

from siam_tracker_core import TrackingSettings
from siam_tracker_core.tracking.gallery import Gallery, Similarities
from siam_tracker_core.tracking.parameters import LEARNING
from siam_tracker_core.tracking.verification import compute_support

VIEWS = np.eye(64, dtype=np.float32)


def test_a_view_is_trusted_only_after_its_probation():
    gallery = Gallery(VIEWS[0])
    gallery.add_view(VIEWS[1], 0)
    assert gallery.compare(VIEWS[1])[:2] == (0, 0.5)
    gallery.add_view(VIEWS[2], LEARNING.probation_s)
    assert gallery.compare(VIEWS[1]).trusted == 0.5


def test_a_full_gallery_keeps_the_first_view_and_rare_views():
    gallery = Gallery(VIEWS[0])
    for view in [VIEWS[1], *[VIEWS[2]] * 100]:
        gallery.add_trusted_view(view)
    assert [gallery.compare(view).trusted for view in VIEWS[:3]] == pytest.approx([1 / 3, 1 / 3, 1])


@pytest.mark.parametrize(
    ("similarities", "proximity", "passes"),
    [
        (Similarities(0.45, 0.6, 0.2, 0), None, True),  # a target that has turned
        (Similarities(0.45, 0.6, 0.2, 0), 0, False),  # the same view, somewhere else
        (Similarities(0.45, 0.9, 0.8, 0), None, False),  # a slide onto what was seen beside the target
        (Similarities(0.2, 0.2, 0.2, 0, augmented=0.8), None, True),  # the camera has rolled
        (Similarities(0.2, 0.2, 0.2, 0, augmented=0.8), 0, False),  # an augmented view regains no target
        (Similarities(0.9, 0.9, 0.2, 0), 0, True),
        (Similarities(0.9, 0.9, 0.2, 0.95), 0, False),  # it may be the lookalike
        (Similarities(0.9, 0.9, 0.2, 0.95), None, True),  # unless its motion says otherwise
        (Similarities(0.7, 0.7, 0.2, 1.0), None, False),  # it is clearly the lookalike
    ],
)
def test_which_candidates_pass(similarities, proximity, passes):
    support, _, _ = compute_support(similarities, 0.7, proximity, TrackingSettings())
    assert (support > 0) == passes
