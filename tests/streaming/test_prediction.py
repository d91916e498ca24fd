import numpy as np
import pytest

from siam_tracker_core import Model, MultiTracker, Result, State
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.streaming.init_requests import InitRequest
from siam_tracker_core.streaming.options import StreamOptions
from siam_tracker_core.streaming.prediction import NccPredictor
from siam_tracker_core.streaming.stream_tracker import StreamTracker

from ..imaging.synthetic_images import SECOND, create_message, draw_scene, encode_image, is_on_target, shift_box

BOX, OTHER = (200, 120, 60, 50), (420, 200, 50, 50)


def predict_result(image, box=BOX):
    return NccPredictor(ArrayFrame(draw_scene(box)), Result(box, 0.9, State.TRACKING)).predict(ArrayFrame(image))


def test_a_prediction_finds_the_shift_to_within_a_pixel():
    for shift in np.random.default_rng(0).integers(-20, 21, (30, 2)).tolist():
        np.testing.assert_allclose(
            predict_result(draw_scene(shift_box(BOX, *shift))).box, shift_box(BOX, *shift), atol=1
        )


@pytest.mark.parametrize(
    "image",
    [
        draw_scene(),
        draw_scene(None, BOX),
        draw_scene(shift_box(BOX, 70)),
        draw_scene() * 0,
        draw_scene(BOX, size=(700, 360)),
    ],
    ids=["gone", "another object", "far", "black", "another size"],
)
def test_there_is_no_prediction_without_a_high_correlation_peak(image):
    assert predict_result(image) is None


@pytest.mark.parametrize("box", [(0, 0, 640, 360), (5, 100, 600, 2), (100, 100, 2, 2), (0, 0, 1, 300)])
def test_the_prediction_for_an_extreme_box_is_that_box_or_none(box):
    result = predict_result(draw_scene(box), box)
    assert result is None or result.box == pytest.approx(box, abs=2)


def test_each_frame_is_answered_once_and_before_the_network_only_if_all_targets_match(monkeypatch):
    model = Model(backend="cpu")
    stream, events, answers = StreamTracker(MultiTracker(model), StreamOptions(answer_early=True)), [], []
    search = model.backend.search
    monkeypatch.setattr(model.backend, "search", lambda *inputs: events.append("network") or search(*inputs))

    def track_frame(*boxes):
        events.clear()
        image = create_message(encode_image(draw_scene(*boxes), "bgr8"), SECOND + stream.counts.processed)
        stream.process_images([image], lambda update: (events.append("answer"), answers.append(update)))
        assert events.count("answer") == 1
        return events[0], answers[-1].found

    track_frame(BOX, OTHER)
    stream.start_target(InitRequest("a", BOX))
    stream.start_target(InitRequest("b", OTHER))
    assert track_frame(BOX, OTHER)[0] == "network"
    first, found = track_frame(shift_box(BOX, 9), OTHER)
    assert events[:2] == ["answer", "network"]
    assert is_on_target(found["a"].box, shift_box(BOX, 9))
    first, found = track_frame(shift_box(BOX, 9), None)
    assert first == "network"
    stream.remove_target("b")
    stream.start_target(InitRequest("a", (20, 20, 80, 80)))
    assert track_frame(shift_box(BOX, 9))[0] == "network", "a restart must not be answered from the old box"
