"""Detections applied to the real tracker."""

import pytest

from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.streaming.association import Detection
from siam_tracker_core.streaming.init_requests import InitRequest
from siam_tracker_core.streaming.options import StreamOptions

from ..imaging.synthetic_images import is_on_target, shift_box
from .frames import BOX, OTHER, create_frame, get_stamp


def track_frame(stream, index, boxes, detections=None, delay=0):
    """Tracks a frame, and then applies the detections of the frame `delay` before it."""
    results = stream.process_images([create_frame(index, *boxes)])
    if detections is not None:
        stream.add_detections(get_stamp(index - delay), detections)
    stream.run_deferred_work(time_limit_s=1000)
    return results


def test_a_slow_detector_starts_each_object_once(stream):
    for index in range(30):
        box = shift_box(BOX, 5 * (index - 12))  # it reports a frame in which the object was 60 px away
        detections = [Detection("", shift_box(box, 3), "ring", 0.6), Detection("", box, "ring", 0.9)]
        detections = [*detections, Detection("7", OTHER, "sign", 0.8)] if index >= 12 and index % 4 == 0 else None
        results = track_frame(stream, index, [shift_box(BOX, 5 * index), OTHER], detections, delay=12)
    assert results.labels == {"ring_1": "ring", "7": "sign"}
    assert is_on_target(results.results["ring_1"].box, shift_box(BOX, 145))


CROWD = [(10 + index % 5 * 60, 20 + index // 5 * 90, 40, 40) for index in range(10)]


def create_crowd_detections(dx=0):
    return [Detection(str(index), shift_box(box, dx), score=1 - index / 100) for index, box in enumerate(CROWD)]


@pytest.mark.parametrize("is_repeated", [False, True])
def test_many_detections_start_over_several_frames_with_the_best_first(stream, is_repeated):
    target_counts = []
    for index in range(4):
        detections = create_crowd_detections(3 * index) if is_repeated or index == 0 else None
        results = track_frame(stream, index, [shift_box(box, 3 * index) for box in CROWD], detections).results
        target_counts.append(len(stream.tracker.ids))
    assert target_counts == [4, 8, 10, 10]
    assert list(results) == list("0123456789")
    assert all(is_on_target(results[str(index)].box, shift_box(box, 9)) for index, box in enumerate(CROWD))


@pytest.mark.parametrize("cause", ["removal", "clock reset"])
def test_queued_starts_are_dropped_with_the_targets(stream, cause):
    track_frame(stream, 100, CROWD, create_crowd_detections())
    if cause == "removal":
        stream.remove_target(None)
    track_frame(stream, 101 if cause == "removal" else 0, CROWD)
    assert stream.tracker.ids == []


def test_detections_wait_for_their_frame_and_an_invalid_one_is_skipped(stream, caplog):
    track_frame(stream, 0, [BOX], [Detection("nan", (float("nan"), 0, 9, 9)), Detection("a", OTHER)], delay=-1)
    assert stream.tracker.ids == []
    track_frame(stream, 1, [OTHER])
    assert stream.tracker.ids == ["a"]
    assert "is not finite" in caplog.text


def test_a_detector_that_numbers_each_frame_anew_takes_no_targets_id(stream):
    track_frame(stream, 0, [BOX, OTHER], [Detection("0", BOX, "toy")])
    track_frame(stream, 1, [BOX, OTHER], [Detection("0", OTHER, "toy"), Detection("1", BOX, "toy")])
    results = track_frame(stream, 2, [BOX, OTHER]).results
    assert list(results) == ["0", "toy_1"]
    assert is_on_target(results["0"].box, BOX)


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("first_box", [(20, 40, 50, 44), (30, 52, 50, 100)], ids=["upper half", "shifted"])
def test_a_wrong_first_box_converges_on_the_later_detections(stream, first_box, delay):
    boxes, ious = [shift_box((20, 40, 50, 100), 3 * index) for index in range(30)], []
    track_frame(stream, 0, boxes[:1], [Detection("7", first_box)])
    for index in range(1, 30):
        detections = [Detection("7", boxes[index - delay])] if index > delay else None
        results = track_frame(stream, index, [boxes[index]], detections, delay).results
        assert list(results) == ["7"]
        ious.append(compute_iou(results["7"].box, boxes[index]))
    assert min(ious[-15:]) > 0.7


@pytest.mark.parametrize(("score", "expected_ids"), [(None, ["mine"]), (0.2, ["mine", "7"])])
def test_only_a_detectors_track_ends_without_support_and_a_low_score_is_support(stream, score, expected_ids):
    track_frame(stream, 0, [BOX, OTHER])
    stream.start_target(InitRequest("mine", BOX))
    stream.add_detections(0, [Detection("7", OTHER)])
    for index in range(1, 27):
        assert stream.tracker.ids == ["mine", "7"] or index == 26
        track_frame(stream, index, [BOX, OTHER], [Detection("7", OTHER, score=score)] if score else [])
    assert stream.tracker.ids == expected_ids


def test_a_silent_detector_ends_no_track(stream):
    track_frame(stream, 0, [BOX], [Detection("7", BOX)])
    track_frame(stream, 100, [BOX], [])
    assert list(track_frame(stream, 200, [BOX]).found) == ["7"]


def test_a_detector_resumes_lost_targets_and_forgets_only_its_own(stream):
    stream.options = StreamOptions(forget_after_frames=15)
    track_frame(stream, 0, [BOX, OTHER], [Detection("", OTHER, "toy")])
    stream.start_target(InitRequest("mine", BOX))
    indices = iter(range(1, 60))
    while len(stream.lost_ids) < 2:
        track_frame(stream, next(indices), [])
    skipped_index = next(indices)  # a frame that only the detector sees
    stream.process_images([create_frame(skipped_index, BOX, OTHER), create_frame(next(indices))])
    stream.add_detections(get_stamp(skipped_index), [Detection("", BOX, "toy"), Detection("", OTHER, "toy")])
    assert (stream.tracker.ids, stream.lost_ids) == (["toy_1", "mine"], [])
    for index in indices:
        track_frame(stream, index, [])
    assert stream.tracker.ids == ["mine"]
