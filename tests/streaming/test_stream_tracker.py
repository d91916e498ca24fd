import pytest

from siam_tracker_core import MultiTracker, Tracker
from siam_tracker_core.imaging.decoding import FrameDecoder
from siam_tracker_core.streaming.association import Detection
from siam_tracker_core.streaming.catch_up import CatchUpBuffer
from siam_tracker_core.streaming.frame_buffer import FrameCounts
from siam_tracker_core.streaming.init_requests import InitRequest
from siam_tracker_core.streaming.options import StreamOptions
from siam_tracker_core.streaming.stream_tracker import StreamTracker

from ..imaging.synthetic_images import (
    BAD_IMAGES,
    SECOND,
    create_message,
    draw_scene,
    encode_image,
    is_on_target,
    shift_box,
)
from .frames import BOX, OTHER, SIZE, create_frame, get_stamp


def play_frames(stream, indices, speed_px=5):
    for index in indices:
        results = stream.process_images([create_frame(index, shift_box(BOX, speed_px * index))])
    return results


def test_a_late_box_gives_the_same_result_as_one_without_delay(stream, model):
    # All but the last frame are skipped.
    stream.process_images([create_frame(index, shift_box(BOX, 5 * index)) for index in range(20)])
    stream.start_target(InitRequest("a", shift_box(BOX, 15), get_stamp(3)))
    assert stream.lagging_ids == ["a"]
    stream.run_deferred_work(time_limit_s=1000)
    reference = Tracker(model)
    reference.init(draw_scene(shift_box(BOX, 15), size=SIZE), shift_box(BOX, 15), time_s=get_stamp(3) / 1e9)
    expected = [
        reference.update(draw_scene(shift_box(BOX, 5 * index), size=SIZE), get_stamp(index) / 1e9)
        for index in range(4, 21)
    ][-1]
    assert play_frames(stream, [20]).results == {"a": expected}
    assert stream.counts == FrameCounts(processed=2, skipped=19, bad=0)


def test_catching_up_ends_while_frames_keep_coming_and_blocks_no_other_target(stream):
    play_frames(stream, [0], 1)
    stream.start_target(InitRequest("timely", BOX))
    play_frames(stream, range(1, 131), 1)
    stream.start_target(InitRequest("late", BOX, get_stamp(0)))
    index = 130
    while stream.lagging_ids:
        index += 1
        assert list(play_frames(stream, [index], 1).results) == ["timely"]
        stream.run_deferred_work(time_limit_s=0)
    assert index - 130 <= 64
    assert is_on_target(play_frames(stream, [index + 1], 1).results["late"].box, shift_box(BOX, index + 1))


def test_a_model_that_skips_frames_catches_up_in_as_few_steps(stream):
    play_frames(stream, range(20), 0)
    stream.start_target(InitRequest("late", BOX, get_stamp(0)))
    for first_index in (20, 30):
        assert stream.lagging_ids == ["late"]
        stream.process_images([create_frame(index, BOX) for index in range(first_index, first_index + 10)])
        stream.run_deferred_work(time_limit_s=0)
    assert stream.lagging_ids == []


def test_a_box_waits_for_its_frame_and_can_be_canceled(stream):
    stream.start_target(InitRequest("first", BOX))
    stream.start_target(InitRequest("early", shift_box(BOX, 10), get_stamp(2)))
    stream.start_target(InitRequest("canceled", BOX, get_stamp(2)))
    stream.remove_target("canceled")
    assert play_frames(stream, [0]).results["first"].box == BOX
    assert list(play_frames(stream, [1]).results) == ["first"]
    results = play_frames(stream, [2]).results
    assert list(results) == ["first", "early"]
    assert results["early"].box == shift_box(BOX, 10)


@pytest.mark.parametrize(
    ("index", "cause"),
    [(0, "too old: 1.6 s, and history_mb holds 1.0 s"), (25, "nearest to its stamp is 0.3 s off"), (999, "s ahead")],
)
def test_a_stamp_with_no_frame_is_rejected_and_the_old_track_stays(stream, caplog, index, cause):
    stream.options = StreamOptions(history_mb=1)  # five frames
    play_frames(stream, [0, 1, 2, 15, 16, 17, 39, 40], speed_px=0)
    stream.run_deferred_work(0)
    stream.start_target(InitRequest("a", BOX))
    stream.start_target(InitRequest("a", OTHER, get_stamp(index)))
    assert is_on_target(play_frames(stream, [41], speed_px=0).results["a"].box, BOX)
    assert cause in caplog.text


def test_a_box_for_a_frame_that_never_came_takes_its_neighbor(stream):
    play_frames(stream, [0, 2, 3])
    stream.start_target(InitRequest("a", shift_box(BOX, 5), get_stamp(1)))
    stream.run_deferred_work(time_limit_s=1000)
    assert is_on_target(play_frames(stream, [4]).results["a"].box, shift_box(BOX, 20))


@pytest.mark.parametrize(
    ("outlier_stamp_ns", "is_kept"),
    [
        (get_stamp(2) - SECOND // 20, True),
        (get_stamp(2), True),
        (0, True),
        (get_stamp(9999), True),
        (get_stamp(2) - 10 * SECOND, False),
    ],
    ids=["out of order", "paused", "no stamp", "one from the future", "a loop"],
)
def test_only_a_real_step_back_drops_the_targets(stream, outlier_stamp_ns, is_kept):
    play_frames(stream, range(3), speed_px=0)
    stream.start_target(InitRequest("a", BOX))
    stream.process_images([create_message(encode_image(draw_scene(BOX, size=SIZE), "bgr8"), outlier_stamp_ns)])
    assert ("a" in play_frames(stream, [3], speed_px=0).found) == is_kept


def test_bad_images_are_skipped_when_live_and_when_catching_up(stream):
    bad = create_message(BAD_IMAGES["the data is truncated"], SECOND)
    assert stream.process_images([bad]) is None
    hidden_bad = create_message(BAD_IMAGES["the data is truncated"], get_stamp(1))
    update = stream.process_images([create_frame(0, BOX), hidden_bad, create_frame(2, shift_box(BOX, 5)), bad])
    assert update.header == create_frame(2).header
    stream.start_target(InitRequest("a", BOX, get_stamp(0)))
    stream.run_deferred_work(time_limit_s=1000)
    assert is_on_target(play_frames(stream, [3], 3).results["a"].box, shift_box(BOX, 9))
    assert stream.counts == FrameCounts(processed=2, skipped=2, bad=2)


def test_the_limits_reject_new_targets_but_not_restarts(stream, caplog):
    stream.options = StreamOptions(max_targets=2)
    stream.process_images([create_frame(0, BOX, OTHER)])
    for target_id, box in [("x" * 257, BOX), ("a", BOX), ("b", BOX), ("c", BOX), ("b", OTHER)]:
        stream.start_target(InitRequest(target_id, box))
    results = stream.process_images([create_frame(1, BOX, OTHER)]).results
    assert list(results) == ["a", "b"]
    assert is_on_target(results["b"].box, OTHER)
    assert "rejected target 'c': max_targets is 2" in caplog.text
    assert "256 characters at most" in caplog.text


def test_boxes_without_a_camera_are_queued_up_to_a_limit(stream, caplog):
    for _ in range(1025):
        stream.start_target(InitRequest("a", BOX))
    assert caplog.messages == ["rejected target 'a': 1024 boxes are waiting for their images already"]


def test_the_catch_up_buffer_tracks_a_box_to_the_newest_frame_in_bounded_memory():
    buffer = CatchUpBuffer(create_frame(0, BOX), FrameDecoder())
    buffer.add(create_frame(index, shift_box(BOX, index // 3)) for index in range(1, 701))
    assert 150 <= len(buffer) <= 300
    assert (buffer.first_frame.to_bgr() == draw_scene(BOX, size=SIZE)).all()
    last, box = buffer.track_box(BOX, lambda: [create_frame(701, shift_box(BOX, 233))])
    assert last.header == create_frame(701).header
    assert is_on_target(box, shift_box(BOX, 233))


def test_each_request_gets_one_result_and_the_later_request_wins(model):
    results = []
    stream = StreamTracker(MultiTracker(model), StreamOptions(), results.append)
    stream.process_images([create_frame(0, BOX, OTHER)])
    for request in [
        InitRequest("pending", BOX, get_stamp(1)),
        InitRequest("a", BOX, get_stamp(1)),
        InitRequest("a", OTHER),
        InitRequest("invalid", (0, 0, 0, 0)),
        InitRequest("unanswered", BOX, get_stamp(9)),
    ]:
        stream.start_target(request)
    frame_results = stream.process_images([create_frame(1, BOX, OTHER)])
    stream.close()
    assert [(each.request.target_id, each.box) for each in results] == [
        ("a", None),
        ("a", OTHER),
        ("invalid", None),
        ("pending", BOX),
        ("unanswered", None),
    ]
    assert is_on_target(frame_results.results["a"].box, OTHER)
    assert frame_results.last_started_id == "a"
    stream.remove_target("a")
    stream.add_detections(0, [Detection("a", OTHER)])
    frame_results = stream.process_images([create_frame(2, BOX, OTHER)])
    assert (list(frame_results.results), frame_results.last_started_id) == (["pending", "a"], "")
