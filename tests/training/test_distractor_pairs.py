import cv2
import numpy as np
import pytest

from siam_tracker_core.common.geometry import compute_center
from siam_tracker_training.config import AugmentConfig, DataConfig, SourceConfig
from siam_tracker_training.data.pairs import PairDataset
from siam_tracker_training.data.photometric import PhotometricAugmentation
from siam_tracker_training.data.sampling import WeightedSampler

# Blue and green are side by side; red is too far away to share a search crop with either.
BOXES = [(100, 100, 30, 60), (140, 105, 30, 60), (500, 100, 30, 60)]
FRAME_COUNT = 3


def write_clip(directory, data_format, boxes):
    """Object i is a rectangle in color channel i, on black."""
    frame, mask = np.zeros((300, 640, 3), np.uint8), np.zeros((300, 640), np.uint8)
    for channel, (x, y, width, height) in enumerate(boxes):
        frame[y : y + height, x : x + width, channel], mask[y : y + height, x : x + width] = 255, channel + 1
    images = {"clip/img1": frame} if data_format == "mot" else {"images/clip": frame, "masks/clip": mask}
    for name, pixels in images.items():
        (directory / name).mkdir(parents=True)
        for number in range(1, FRAME_COUNT + 1):
            cv2.imwrite(str(directory / name / f"{number:06}.png"), pixels)
    if data_format == "mot":
        (directory / "clip/gt").mkdir()
        rows = [
            (number, index, x + 1, y + 1, width, height)
            for number in range(1, FRAME_COUNT + 1)
            for index, (x, y, width, height) in enumerate(boxes)
        ]
        np.savetxt(directory / "clip/gt/gt.txt", rows, "%d", ",")
    augment = AugmentConfig(distractor=1, paste=0, clutter=0, part=0, warp=0)
    return DataConfig(sources={"clip": SourceConfig(data_format, str(directory))}, augment=augment)


@pytest.mark.parametrize("data_format", ["mot", "masks"])
def test_a_crop_on_a_distractor_is_labelled_with_the_targets_true_box_or_as_absent(tmp_path, monkeypatch, data_format):
    monkeypatch.setattr(PhotometricAugmentation, "apply", lambda _, pixels, *__, **___: pixels)
    monkeypatch.setattr(WeightedSampler, "sample_background", lambda *_: np.zeros((9, 9, 3), np.uint8))
    present_count = absent_count = 0
    for pair in PairDataset(write_clip(tmp_path, data_format, BOXES), 80, 128, seed=0).generate_pairs(60):
        channel = pair.template[40, 40].argmax()
        is_target, is_object = pair.search[..., channel] > 200, pair.search.max(2) > 200
        if pair.box:
            x, y = np.clip(compute_center(pair.box), 0, 127).astype(int)
            assert is_target[y - 3 : y + 4, max(x - 3, 0) : x + 4].any()
            present_count += 1
        elif not is_target.any():
            absent_count += is_object.any()
    assert present_count > 12
    assert absent_count > 20


def test_a_box_largely_behind_a_nearer_one_is_never_the_target(tmp_path):
    config = write_clip(tmp_path, "mot", [(100, 100, 30, 60), (105, 105, 30, 60), (125, 110, 30, 60)])
    sampler = WeightedSampler(config, 80)
    targets = [sampler.sample_target(np.random.default_rng(seed)) for seed in range(40)]
    assert {target.track.boxes[0, 0] for target in targets} == {105, 125}
