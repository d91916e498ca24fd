import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from siam_tracker_core.common.result import State
from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.io.images import read_image
from siam_tracker_core.io.prompts import Prompt
from siam_tracker_core.labeling.clip_directory import Sampling, create_sampler
from siam_tracker_core.labeling.contact_sheet import TILE_PX
from siam_tracker_core.labeling.labeler import label_recording
from siam_tracker_training.data.readers import read_tracks


def get_red_box(number):
    return (10 + 4 * number, 20, 24, 20)


def get_blue_box(number):
    return None if 8 <= number < 16 else (200 - 2 * number, 90, 20, 30)


PROMPTS = [Prompt(1, 2, get_blue_box(2)), Prompt(0, 11, get_red_box(11))]


@pytest.fixture
def sampling(write_scene):
    return Sampling(str(write_scene(24, red=get_red_box, blue=get_blue_box)))


def test_targets_are_labelled_both_ways_for_eval_and_train(tracker, sampling, tmp_path):
    label_recording(tracker, sampling, PROMPTS, tmp_path / "clips/a")
    red, blue = load_sequences(tmp_path / "clips")
    assert (red.name, blue.name, red.provenance.model, red.provenance.files) == (
        "a-0",
        "a-1",
        "colors",
        {"graph": "abc"},
    )
    assert_allclose(red.boxes, [get_red_box(number) for number in range(24)], atol=1)
    assert np.flatnonzero(blue.absent).tolist() == [10, 11, 12, 13]
    assert np.flatnonzero(~blue.scored).tolist() == [6, 7, 8, 9, 14, 15, 16, 17]
    assert len(list(blue.read_frames())) == 24

    track = read_tracks("clips", tmp_path / "clips")[1]
    assert [int(image[-10:-4]) for image in track.images] == [*range(6), *range(18, 24)]
    assert read_image(track.masks[-1])[..., 0].sum() / 255 == pytest.approx(20 * 30, rel=0.1)
    sheet = read_image(tmp_path / "clips/a/contact-sheets/0.jpg")
    assert sheet.shape == (3 * TILE_PX, 10 * TILE_PX, 3)
    assert sheet[TILE_PX // 2, TILE_PX // 2].argmax() == 2


@pytest.mark.parametrize("interrupt_at", [0, 1, 9, 15, 30])
def test_an_interrupted_run_resumes_to_the_same_labels(tracker, sampling, tmp_path, interrupt_at):
    label_recording(tracker, sampling, PROMPTS, tmp_path / "whole")
    total, tracker.update_count, tracker.interrupt_at = tracker.update_count, 0, interrupt_at
    with pytest.raises(KeyboardInterrupt):
        label_recording(tracker, sampling, PROMPTS, tmp_path / "resumed")
    with pytest.raises(FileNotFoundError, match="not fully labelled"):
        load_sequences(tmp_path / "resumed")
    for journal in (tmp_path / "resumed").rglob("*.jsonl"):
        with journal.open("a") as file:
            file.write("\n[17, [1.0, 2")
    tracker.interrupt_at = None
    label_recording(tracker, sampling, PROMPTS, tmp_path / "resumed")
    assert tracker.update_count <= total + 5
    assert (tmp_path / "resumed/groundtruth.csv").read_text() == (tmp_path / "whole/groundtruth.csv").read_text()


def test_a_later_box_adds_its_frame_and_reuses_the_earlier_work(tracker, sampling, tmp_path):
    sampling = Sampling(sampling.source, first=2, end=20, fps=10)
    label_recording(tracker, sampling, [Prompt(0, 2, get_red_box(2))], tmp_path / "a")
    tracker.update_count = 0
    label_recording(tracker, sampling, [Prompt(0, 2, get_red_box(2)), Prompt(0, 19, get_red_box(19))], tmp_path / "a")
    numbers, (sequence,) = [2, 5, 8, 11, 14, 17, 19, 20], load_sequences(tmp_path / "a")
    assert [int(image.stem) for image in sequence.images] == numbers
    assert_allclose(sequence.boxes, [get_red_box(number) for number in numbers], atol=1)
    assert tracker.update_count == 4  # three back until the passes agree, and one forwards
    assert json.loads((tmp_path / "a/labels.json").read_text())["boxes"] == ["0=18,20,24,20@2", "0=86,20,24,20@19"]


def test_other_data_is_never_replaced(tracker, sampling, tmp_path):
    label_recording(tracker, sampling, PROMPTS, tmp_path / "a")
    with pytest.raises(ValueError, match="made with fps None, not 5"):
        label_recording(tracker, Sampling(sampling.source, fps=5), PROMPTS, tmp_path / "a")
    with pytest.raises(ValueError, match="holds other files"):
        label_recording(tracker, sampling, PROMPTS, tmp_path / "scene")
    (tmp_path / "a/groundtruth.csv").write_text("edited")
    label_recording(tracker, sampling, PROMPTS, tmp_path / "a")
    assert [path.read_text() for path in (tmp_path / "a").glob("*.edited-*")] == ["edited"]
    assert len(load_sequences(tmp_path / "a")) == 2


@pytest.mark.parametrize(
    ("prompt", "message"), [(Prompt(0, 0, (300, 0, 9, 9)), "outside"), (Prompt(0, 24, (1, 1, 9, 9)), "after the last")]
)
def test_a_bad_box_leaves_no_unfinished_clip(tracker, sampling, tmp_path, prompt, message):
    with pytest.raises(ValueError, match=message):
        label_recording(tracker, sampling, [prompt], tmp_path / "a")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("pan_px", [0, 3])
def test_moving_objects_are_selected_and_static_ones_are_not(tracker, write_scene, tmp_path, pan_px):
    paths = {
        "red": lambda number: (20 + 2 * number, 20, 28, 28),
        "blue": lambda number: (60, 110 - 2 * number, 24, 24),
        "green": lambda number: (200 - pan_px * number, 90, 28, 28),
    }
    sampling = Sampling(str(write_scene(12, pan_px, **paths)))
    targets = label_recording(tracker, sampling, [], tmp_path / "a")
    boxes = sorted([label.box for label in labels.values()] for labels in targets.values())
    assert_allclose(boxes, [[paths[color](number) for number in range(12)] for color in ("red", "blue")], atol=1)
    tracker.interrupt_at = tracker.update_count
    assert label_recording(tracker, sampling, [], tmp_path / "a") == targets


def test_a_selected_object_is_tracked_once_and_not_after_it_has_left(tracker, write_scene, tmp_path):
    scene = write_scene(130, red=lambda number: (10 + 2 * number, 50, 28, 28) if number < 80 else None)
    (labels,) = label_recording(tracker, Sampling(str(scene), fps=10), [], tmp_path / "a").values()
    assert [number for number, label in labels.items() if label.state is State.TRACKING] == list(range(0, 73, 3))
    assert max(labels) < 100


def test_a_scene_without_motion_is_an_error_that_leaves_nothing(tracker, write_scene, tmp_path):
    with pytest.raises(ValueError, match="found no moving object"):
        label_recording(tracker, Sampling(str(write_scene(8, pan_px=3))), [], tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_sampling_is_even_despite_jitter_and_continues_after_the_clock_jumps_back():
    times_s = 1.7e9 + np.arange(90) / 30 + np.random.default_rng(0).uniform(-0.002, 0.002, 90)
    times_s[60:] -= 100
    assert_array_equal(np.flatnonzero(list(map(create_sampler(10), times_s))), range(0, 90, 3))


def test_a_run_that_failed_before_any_label_can_be_repeated_with_another_range(tracker, sampling, tmp_path):
    (tmp_path / "scene/20.png").write_bytes(b"corrupt")
    with pytest.raises(ValueError, match=r"20\.png is truncated"):
        label_recording(tracker, sampling, PROMPTS, tmp_path / "a")
    label_recording(tracker, Sampling(sampling.source, end=12), PROMPTS, tmp_path / "a")
    assert len(list((tmp_path / "a/frames").iterdir())) == len(load_sequences(tmp_path / "a")[0]) == 13
