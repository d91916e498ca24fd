"""How many backend calls a frame makes, and what they hold."""

from collections import Counter

import numpy as np
import pytest

from siam_tracker_core import MultiTracker, State, Tracker
from siam_tracker_core.common.geometry import compute_iou

from .scenes import create_background, draw_patches, track_patch

BOX = (200, 120, 44, 40)


def count_rows(calls):
    return sum((Counter({name: row_count}) for name, row_count in calls), Counter())


def draw_eight_targets(index):
    """Some stay, some move, some vanish and return, and one jumps. Returns the frame and each first box."""
    frame, boxes = (
        create_background(0, (960, 480)),
        [(60 + 220 * (n % 4), 80 + 240 * (n // 4), 44, 40) for n in range(8)],
    )
    for number, (x, y, width, height) in enumerate(boxes):
        is_absent = number % 3 == 0 and 5 + number <= index < 20 + number
        dx = 70 * (index > 12) if number == 7 else index * (number % 2)
        if not is_absent:
            frame = draw_patches(frame, (x + dx, y, width, height), seed=number)
    return frame, boxes


def test_eight_targets_share_one_backend_call_for_each_round_of_requests(model, backend_calls):
    frame, boxes = draw_eight_targets(0)
    together, alone, states = MultiTracker(model), MultiTracker(model), set()
    for tracker in (together, alone):
        for number, box in enumerate(boxes):
            tracker.init(number, frame, box)
    for index in range(1, 40):
        frame, calls_alone = draw_eight_targets(index)[0], []
        for number in range(8):
            backend_calls.clear()
            alone.update(frame, [number])
            calls_alone += backend_calls
        backend_calls.clear()
        states |= {result.state for result in together.update(frame).values()}
        assert count_rows(backend_calls) == count_rows(calls_alone)
        assert backend_calls[0] == ("search", 8)
        call_counts = Counter(name for name, _ in backend_calls)
        assert call_counts["embed"] <= 1
        assert call_counts["search"] <= 3
        assert len(backend_calls) <= 7
    assert states == set(State)


@pytest.mark.parametrize(("size_correction", "search_count"), [(0, 0), (0.5, 4)])
def test_init_searches_only_for_the_size_correction(model, backend_calls, size_correction, search_count):
    Tracker(model, settings={"size_correction": size_correction}).init(draw_patches(create_background(0), BOX), BOX)
    assert count_rows(backend_calls) == Counter(embed=1, describe=6, search=search_count)


def test_without_loss_detection_a_frame_is_one_search(model, backend_calls):
    tracker = Tracker(model, settings={"lost_below": 0, "adjust_rate": 0})
    tracker.init(draw_patches(create_background(0), BOX), BOX)
    backend_calls.clear()
    assert all(tracker.update(create_background(0)).found for _ in range(10))
    assert backend_calls == [("search", 1)] * 10


def test_black_frames_are_lost_at_a_bounded_cost_and_tracking_resumes(model, backend_calls):
    frame, tracker = draw_patches(create_background(0), BOX), Tracker(model)
    tracker.init(frame, BOX)
    for _ in range(200):
        backend_calls.clear()
        result = tracker.update(np.zeros_like(frame))
        assert (result.found, result.box) == (False, BOX)
        assert count_rows(backend_calls)["search"] == 2
    result = [tracker.update(frame) for _ in range(6)][-1]
    assert result.found
    assert compute_iou(result.box, BOX) > 0.8


def test_a_lost_frame_among_distractors_takes_two_searches_and_three_embeddings_at_most(model, backend_calls):
    background = draw_patches(create_background(0), (30, 30, 44, 40), (400, 250, 44, 40), (250, 120, 44, 40), seed=5)
    tracker, costs = Tracker(model), []
    track_patch(tracker, background, [BOX] * 20)
    for _ in range(60):
        backend_calls.clear()
        if not tracker.update(background).found:
            costs.append([count_rows(backend_calls)[name] for name in ("search", "describe", "embed")])
    assert len(costs) > 50
    assert (np.max(costs, 0) <= [2, 3, 0]).all()


def test_the_template_is_adjusted_only_in_reliable_frames(model, backend_calls):
    track_patch(Tracker(model, settings={"adjust_every": 10}), create_background(0), [BOX] * 20 + [None] * 30)
    assert count_rows(backend_calls)["embed"] == 1 + 2
    backend_calls.clear()
    track_patch(Tracker(model, settings={"sure_above": 1}), create_background(0), [BOX] * 20)
    assert count_rows(backend_calls)["embed"] == 1
