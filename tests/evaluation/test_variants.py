import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from siam_tracker_core.evaluation import load_sequences
from siam_tracker_core.evaluation.suite import variants

from ..datasets.synthetic_clips import create_boxes, save_clip
from .helpers import find_bright_box


def load_clip(directory, boxes):
    save_clip(directory, boxes)
    return load_sequences(directory)[0]


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    """A square that moves right by a pixel every 4 frames, for 90 frames."""
    return load_clip(tmp_path_factory.mktemp("clip"), np.floor(create_boxes(90, step=0.25)))


def assert_frames_match_ground_truth(variant, tolerance_px=0):
    drawn_boxes = np.array([find_bright_box(frame) for frame in variant.read_frames()])
    assert_allclose(drawn_boxes[variant.visible], variant.boxes[variant.visible], atol=tolerance_px)
    assert not drawn_boxes[variant.absent].any()


@pytest.mark.parametrize("seed", range(8))
def test_pan_away_removes_the_target_for_the_hold_and_brings_it_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    boxes = np.floor(create_boxes(random.integers(40, 160), step=random.uniform(0, 0.1)))
    boxes[:, 0] += random.choice([-8, 0, 40, 52])
    hold_frames = int(random.integers(10, 100))
    variant = variants.create_pan_away(load_clip(tmp_path, boxes), hold_frames=hold_frames)
    assert len(variant) == 80 + hold_frames
    assert variant.visible[:25].all()
    assert variant.absent[39 : 40 + hold_frames].all()
    assert variant.visible[-25:].all()
    assert not variant.scored.all()
    assert set(np.abs(np.diff(variant.source_indices))) == {1}
    assert_frames_match_ground_truth(variant)


def test_pan_away_turns_toward_a_distractor(tmp_path):
    sequence = load_clip(tmp_path, [[36, 20, 12, 12]] * 40)

    def create_variant(distractor_x):
        return variants.create_pan_away(sequence, np.full((1, 40, 4), [distractor_x, 0, 8, 8], float))

    # While the window pans right, the target moves left in it.
    for distractor_x, direction in ((70, -1), (10, 1)):
        boxes = create_variant(distractor_x).boxes
        assert np.sign(boxes[27, 0] - boxes[24, 0]) == direction
    assert create_variant(38) is None


@pytest.mark.parametrize(
    ("kind", "blank_level", "blank_count", "level"), [("overexposed", 255, 3, 60), ("underexposed", 0, 10, 9)]
)
def test_exposure_change_has_unscored_blank_frames_and_then_a_gain(sequence, kind, blank_level, blank_count, level):
    variant = variants.create_exposure_change(sequence, kind)
    expected = [30] * 20 + [blank_level] * blank_count + [level] * (40 - blank_count)
    assert [frame[0, 0, 0] for frame in variant.read_frames()] == expected
    assert_array_equal(~variant.scored, np.equal(expected, blank_level))
    assert (variant.change_index, variant.absent.any()) == (20 + blank_count, False)


@pytest.mark.parametrize(("kind", "expected"), [("grayscale", [218] * 3), ("color-gains", [144, 176, 255])])
def test_color_change(sequence, kind, expected):
    colors = [frame[25, 25].tolist() for frame in variants.create_color_change(sequence, kind).read_frames()]
    assert colors == [[120, 220, 250]] * 20 + [expected] * 40


@pytest.mark.parametrize(("kind", "last_box"), [("roll-left", [36, 40, 12, 16]), ("roll-right", [48, 8, 12, 16])])
def test_roll_rotates_frames_and_boxes_alike(sequence, kind, last_box):
    variant = variants.create_roll(sequence, kind)
    assert_allclose(variant.boxes[-1], last_box, atol=1e-4)
    assert_frames_match_ground_truth(variant, tolerance_px=2)
    assert find_bright_box(list(variant.read_frames())[-1]) == tuple(last_box)


def test_covered_target_is_absent_while_over_half_is_hidden(sequence):
    variant = variants.create_covered(sequence)
    visible_fractions = np.array([find_bright_box(frame)[2] / 16 for frame in variant.read_frames()])
    assert (visible_fractions[33:50] == 0).all()
    assert visible_fractions[variant.absent].max() <= 0.5 <= visible_fractions[variant.visible].min()


def test_cut_shows_the_other_scene(sequence, tmp_path):
    variant = variants.create_cut(sequence, load_clip(tmp_path, np.full((32, 4), np.nan)))
    assert np.flatnonzero(variant.absent).tolist() == list(range(25, 57))
    assert_frames_match_ground_truth(variant)


@pytest.mark.parametrize(
    ("kind", "length", "first_x", "last_x"),
    [("reversed", 90, 32, 10), ("half-rate", 44, 10, 32), ("mirrored", 90, 70, 48), ("late", 60, 17, 32)],
)
def test_replays(sequence, kind, length, first_x, last_x):
    variant = variants.create_replay(sequence, kind)
    assert (len(variant), variant.boxes[0, 0], variant.boxes[-1, 0]) == (length, first_x, last_x)
    assert_frames_match_ground_truth(variant)


def test_unsuitable_sequences_give_no_variant(tmp_path):
    full_frame = load_clip(tmp_path / "full", [[0, 0, 96, 64]] * 70)
    assert variants.create_pan_away(full_frame) is variants.create_covered(full_frame) is None
    assert variants.create_roll(load_clip(tmp_path / "edge", [[0, 20, 8, 8]] * 60), "roll-left") is None
    assert variants.create_color_change(load_clip(tmp_path / "short", create_boxes(59, step=0)), "grayscale") is None
