from pathlib import Path

import cv2
import numpy as np
import pytest

from siam_tracker_core.common.geometry import compute_center, compute_context_size, compute_iou, create_centered_box
from siam_tracker_training.config import AugmentConfig, DataConfig, SourceConfig
from siam_tracker_training.data import photometric, sprites
from siam_tracker_training.data.box_jitter import BoxJitter, sample_offset
from siam_tracker_training.data.contact_sheet import create_contact_sheet
from siam_tracker_training.data.pair_generator import PairGenerator
from siam_tracker_training.data.pairs import PairDataset, collate_pairs
from siam_tracker_training.data.patches import ObjectPatch, PatchLoader
from siam_tracker_training.data.tracks import AnnotatedTrack


@pytest.fixture(scope="module")
def white_shapes(tmp_path_factory):
    """Stills of one white ellipse on black, with masks, and black images for background."""
    root, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for name in ("images", "masks"):
        (root / name).mkdir()
    for index in range(4):
        mask = np.zeros((300, 400), np.uint8)
        cv2.ellipse(mask, (200, 150), rng.integers(30, 70, 2).tolist(), 40 * index, 0, 360, 255, cv2.FILLED)
        for name in ("images", "masks"):
            cv2.imwrite(str(root / name / f"{index}.png"), mask)
    return root


def create_dataset(root, cache=None, **augment):
    config = DataConfig(
        sources={"own": SourceConfig("masks", str(root))}, augment=AugmentConfig(**augment), cache=cache
    )
    return PairDataset(config, 80, 128, seed=0)


@pytest.fixture
def disable_augmentation(monkeypatch):
    """On a black background and without photometric augmentation, the bright pixels of a crop are the target."""
    monkeypatch.setattr(
        "siam_tracker_training.data.patches.PatchLoader.load_background", lambda *_: np.zeros((9, 9, 3), np.uint8)
    )
    monkeypatch.setattr(photometric.PhotometricAugmentation, "apply", lambda _, scene, *__, **___: scene)
    monkeypatch.setattr(photometric, "shade_sprite", lambda sprite, *_: sprite)
    monkeypatch.setattr(
        "siam_tracker_training.data.pair_generator.PairGenerator._sample_framing", lambda _: (0, 0, 1, 1)
    )


def find_bright_box(crop):
    return cv2.boundingRect((crop[..., 0] > 127).astype(np.uint8))


@pytest.mark.usefixtures("disable_augmentation")
@pytest.mark.parametrize("paste", [0, 1])
def test_labels_follow_the_object_through_every_warp(white_shapes, paste):
    pairs = create_dataset(white_shapes, absent=0, part=0, clutter=0, occlusion=0, paste=paste)
    drawn = [pair for pair in map(pairs.__getitem__, range(120)) if pair.box]
    overlaps = [compute_iou(find_bright_box(pair.search), pair.box) for pair in drawn]
    assert len(drawn) > 105
    assert np.median(overlaps) > 0.94
    assert np.quantile(overlaps, 0.1) > 0.8  # the rest reach past the crop, where the label goes on
    sizes = np.array([np.divide(find_bright_box(pair.template)[2:], pair.template_size) for pair in drawn])
    assert np.median(np.abs(sizes - 1)) < 0.03


@pytest.mark.usefixtures("disable_augmentation")
def test_a_template_update_shows_the_object_in_a_box_that_is_a_little_off(white_shapes):
    pairs = create_dataset(white_shapes, part=0, clutter=0, paste=1, blend=1).generate_pairs(80)
    overlaps = [
        compute_iou(find_bright_box(pair.update.crop), create_centered_box(40, 40, *pair.update.size)) for pair in pairs
    ]
    assert 0.7 < np.median(overlaps) < 0.9


@pytest.mark.usefixtures("disable_augmentation")
def test_a_drifted_box_is_off_in_the_same_way_in_the_template_update_and_the_search_crop(white_shapes):
    pairs = create_dataset(white_shapes, part=0, clutter=0, occlusion=0, paste=1, warp=0, drift=1).generate_pairs(150)
    pairs = [pair for pair in pairs if pair.update and pair.box]
    assert np.median([compute_iou(find_bright_box(pair.search), pair.box) for pair in pairs]) > 0.94
    in_update = np.array([compute_center(find_bright_box(pair.update.crop)) for pair in pairs])
    in_search = np.array([compute_center(pair.box) for pair in pairs])
    assert np.corrcoef(in_update.ravel(), in_search.ravel())[0, 1] > 0.3


def test_an_attachment_becomes_part_of_the_object_and_of_its_box():
    square = sprites.cut_out_object(ObjectPatch(np.full((40, 40, 4), 255, np.uint8), (0, 0, 40, 40)))
    both = sprites.attach_sprite(square, square, (0.9, 0.25, 0.6, 0.5))
    assert sprites.compute_bounds(both.outline)[2:] == pytest.approx((60, 40))
    assert find_bright_box(both.pixels[..., 3:]) == pytest.approx(sprites.compute_bounds(both.outline), abs=1)
    assert (both.pixels[..., 3] > 127).sum() == pytest.approx(40 * 40 + 20 * 20, rel=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_jitter_puts_the_trackers_box_at_the_requested_center_and_size(seed):
    rng = np.random.default_rng(seed)
    size, step = rng.uniform(10, 200, 2), sample_offset(0.1, 1, rng)
    center, context_px = BoxJitter.from_overlap(step).locate_target(size, np.array([64.0, 50.0]), 80)
    size *= context_px / compute_context_size(*size)
    corners = np.array([center + shift * size + side * size / 2 for shift in (0, step) for side in (-1, 1)])
    hull = sprites.compute_bounds(corners)
    assert (*compute_center(hull), compute_context_size(*hull[2:])) == pytest.approx((64, 50, 80))


@pytest.mark.parametrize(("calm", "minimum", "maximum"), [(0, 0.15, 0.5), (1, 0.02, 0.15)])
def test_poses_make_a_narrow_target_neither_wider_nor_narrower_on_average(white_shapes, calm, minimum, maximum):
    sampler, corners = create_dataset(white_shapes).sampler, np.array([[-1, -4], [-1, 4], [1, -4], [1, 4]])
    generators = [
        PairGenerator(sampler, AugmentConfig(calm=calm), 80, 128, np.random.default_rng(seed)) for seed in range(400)
    ]
    widths = np.log(
        [[np.ptp(corners @ pose[0]) for pose in (each.template_pose, each.search_pose)] for each in generators]
    )
    changes = np.diff(widths)
    assert minimum < np.abs(changes).mean() < maximum
    assert abs(changes.mean()) < 0.2 * np.abs(changes).mean()


def test_each_template_is_its_own_pairs_blend(white_shapes):
    pairs = create_dataset(white_shapes, blend=0.5).generate_pairs(12)
    batch = collate_pairs(pairs)
    assert 12 < len(batch.templates) < 24
    for pair, blend in zip(pairs, np.tensordot(batch.blends, batch.templates, 1), strict=True):
        crop, _, weight = pair.update or (0, None, 0)
        assert blend == pytest.approx(pair.template * (1 - weight) + crop * weight, abs=1e-3)


@pytest.mark.parametrize(("own", "pasted"), [(None, True), (0, False)])
def test_a_source_may_keep_its_objects_in_their_scenes(white_shapes, own, pasted):
    config = DataConfig(sources={"own": SourceConfig("masks", str(white_shapes), paste=own)})
    sampler = PairDataset(config, 80, 128, seed=0).sampler
    assert PairGenerator(sampler, AugmentConfig(paste=1), 80, 128, np.random.default_rng(0)).is_pasted == pasted


@pytest.mark.usefixtures("disable_augmentation")
def test_an_absent_target_is_not_in_the_crop(white_shapes):
    pairs = create_dataset(white_shapes, absent=1, part=0, clutter=0, paste=1)
    assert all(pairs[index].box is None and not pairs[index].search.any() for index in range(20))


def test_a_shadow_falls_from_the_foot_and_only_darkens():
    canvas, square = (
        np.full((100, 100, 3), 200, np.uint8),
        sprites.keep_surroundings(ObjectPatch(np.zeros((20, 20, 3), np.uint8), (0, 0, 20, 20))),
    )
    sprites.cast_shadow(canvas, square, np.array([[1.0, 0, 40], [0, 1, 30]]), np.diag([1.0, -2]))
    assert cv2.boundingRect((canvas[..., 0] < 190).astype(np.uint8)) == pytest.approx((40, 50, 20, 40), abs=1)
    assert canvas[70, 50].tolist() == pytest.approx([90] * 3, abs=1)


@pytest.mark.parametrize("seed", range(8))
def test_elastic_deformation_keeps_the_object_whole_and_its_outline_on_it(seed):
    pixels = np.zeros((100, 100, 4), np.uint8)
    pixels[20:80, 30:70] = 255
    cv2.circle(pixels, (50, 50), 28, (255,) * 4, cv2.FILLED)
    sprite = sprites.cut_out_object(ObjectPatch(pixels, (22, 20, 57, 60)))
    deformed = sprites.deform_elastically(sprite, 0.06, np.random.default_rng(seed))
    assert 0.6 < deformed.pixels[..., 3].sum() / sprite.pixels[..., 3].sum() < 1.6
    assert compute_iou(find_bright_box(deformed.pixels), sprites.compute_bounds(deformed.outline)) > 0.85


def test_a_pair_depends_only_on_its_index_with_or_without_the_cache(white_shapes, tmp_path):
    plain, cached = create_dataset(white_shapes), create_dataset(white_shapes, str(tmp_path))
    expected = {index: plain[index] for index in range(30)}
    for index in [*reversed(expected), *expected]:
        pair = cached[index]
        assert np.array_equal(pair.search, expected[index].search)
        assert np.array_equal(pair.template, expected[index].template)
        assert pair.box == expected[index].box
    assert any(Path(tmp_path).iterdir())


@pytest.mark.parametrize("corrupt", [lambda _: b"", lambda content: content[:-1], lambda content: bytes(len(content))])
def test_corrupt_cache_entries_are_rebuilt(white_shapes, tmp_path, corrupt):
    dataset = create_dataset(white_shapes, str(tmp_path))
    expected = dataset[0]
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path, content in contents.items():
        path.write_bytes(corrupt(content))
    assert np.array_equal(dataset[0].search, expected.search)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


def test_a_track_with_boxes_and_masks_keeps_its_own_framing(white_shapes, tmp_path):
    files = {name: [str(white_shapes / name / "0.png")] for name in ("images", "masks")}
    loader = PatchLoader(400, tmp_path)
    tight = loader.load_patch(AnnotatedTrack(**files, mask_value=255), 0)
    loose = loader.load_patch(AnnotatedTrack(**files, mask_value=255, boxes=np.array([[100.0, 60, 200, 180]])), 0)
    assert tight.box[2] < 145
    assert loose.has_mask
    assert sprites.compute_bounds(sprites.cut_out_object(loose).outline)[2:] == pytest.approx((200, 180))


def test_contact_sheet_shows_each_crop_with_its_box(white_shapes):
    pair = create_dataset(white_shapes, absent=0, occlusion=0, clutter=0)[0]
    search = create_contact_sheet([pair] * 7)[136:264, 82:210]
    drawn = (search != pair.search).any(2).astype(np.uint8)
    assert compute_iou(cv2.boundingRect(drawn), pair.box) > 0.9
