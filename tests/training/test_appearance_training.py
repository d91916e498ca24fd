import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from siam_tracker_core.bundle import APPEARANCE_GRAPH, APPEARANCE_WEIGHTS, WEIGHTS, load_bundle
from siam_tracker_training.config import AugmentConfig, DataConfig, SourceConfig, load_config
from siam_tracker_training.data.identities import NO_IDENTITY, IdentityDataset
from siam_tracker_training.data.identity_crops import CropRenderer
from siam_tracker_training.engine.checkpoints import CHECKPOINT_NAME, load_checkpoint
from siam_tracker_training.engine.identity_loss import compute_identity_losses
from siam_tracker_training.engine.loop import train
from siam_tracker_training.export.onnx_export import create_session

COLORS = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)


@pytest.fixture(scope="module")
def appearance_bundle(own_clips, tmp_path_factory):
    overrides = ["task=appearance", "start_from=null", "grow_from=light", "steps=25", "batch=3", "int8=false"]
    overrides += ["optimiser.rate=3e-3"]
    return train(load_config("finetune", overrides, own_clips), tmp_path_factory.mktemp("appearance"))


def test_a_run_adds_an_embedding_to_the_unchanged_tracker(appearance_bundle, own_clips):
    assert appearance_bundle.files[WEIGHTS] == load_bundle().files[WEIGHTS]
    assert appearance_bundle.appearance["origin"]["pairs"] == 75
    dataset = IdentityDataset(load_config("finetune", [], own_clips).data, appearance_bundle.appearance_size, seed=1)
    samples = [dataset[index] for index in range(20)]
    inputs = {"crops": np.concatenate([[*sample.crops[:2], sample.crops[-1]] for sample in samples])}
    (embeddings,) = create_session(appearance_bundle.read(APPEARANCE_GRAPH)).run(None, inputs)
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(1, abs=1e-4)
    first, same, negative = embeddings.reshape(len(samples), -1, 128).swapaxes(0, 1)
    assert (first * same).sum(1).mean() > (first * negative).sum(1).mean() + 0.2


@pytest.mark.usefixtures("skip_export")
@pytest.mark.parametrize("task", ["tracker", "appearance"])
def test_fine_tuning_keeps_the_embedding_of_its_parent(appearance_bundle, own_clips, tmp_path, task):
    overrides = [f"task={task}", f"start_from={appearance_bundle.directory}", "steps=1", "batch=2", "int8=false"]
    train(load_config("finetune", overrides, own_clips), tmp_path)
    train(load_config("finetune", [*overrides, "steps=2"], own_clips), tmp_path)  # resumes
    checkpoint = load_checkpoint(tmp_path / CHECKPOINT_NAME)
    assert load_bundle(checkpoint["parent"]).files[APPEARANCE_WEIGHTS] == appearance_bundle.files[APPEARANCE_WEIGHTS]
    if task == "appearance":
        parent_weights = load_checkpoint(appearance_bundle.directory.with_name(CHECKPOINT_NAME))["weights"]
        assert 0 < (checkpoint["weights"]["head.0.weight"] - parent_weights["head.0.weight"]).abs().max() < 1e-3


def test_labels_follow_individuals_across_cameras(tmp_path, monkeypatch):
    (directory := tmp_path / "bounding_box_train").mkdir()
    for person, color in enumerate(COLORS, 1):
        for name in ("c1s1_1", "c1s1_2", "c2s1_1", "c2s1_2"):
            cv2.imwrite(str(directory / f"000{person}_{name}.jpg"), np.full((128, 64, 3), color))
    monkeypatch.setattr(CropRenderer, "_create_crop", lambda _, canvas: canvas)
    config = DataConfig(sources={"people": SourceConfig("market1501", str(tmp_path))})
    dataset = IdentityDataset(replace(config, augment=AugmentConfig(occlusion=0)), (48, 96), seed=0)
    assert dataset.class_count == 3
    samples = [dataset[index] for index in range(30)]
    for crops, labels in samples:
        assert [crop.mean((0, 1)).argmax() for crop in crops[:-1]] == labels[:-1]
        assert labels[-1] == NO_IDENTITY
    assert sum(len(set(labels)) == 3 for _, labels in samples) > 25


def test_loss_terms_by_hand():
    embeddings = torch.tensor([[1.0, 0], [1, 0], [0.6, 0.8], [0.6, 0.8]])
    terms = compute_identity_losses(embeddings, torch.tensor([0, 0, NO_IDENTITY, NO_IDENTITY]), torch.eye(2))
    expected = 0.5 * math.log(1 + 2 * math.exp(12 * (0.6 - 1)))
    assert [terms["contrastive"], terms["threshold"], terms["accuracy"]] == pytest.approx([expected, expected, 1], 1e-3)


@pytest.mark.parametrize(("labels", "class_count"), [([0, 0, 0], 1), ([5, 5, NO_IDENTITY], 0)])
def test_loss_is_finite_without_negatives_or_classes(labels, class_count):
    embeddings = torch.eye(3, requires_grad=True)
    loss = compute_identity_losses(embeddings, torch.tensor(labels), torch.ones(class_count, 3))["loss"]
    loss.backward()
    assert loss.isfinite()
    assert embeddings.grad.isfinite().all()
