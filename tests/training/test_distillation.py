import copy
from dataclasses import replace

import pytest
import torch
from torch import nn

from siam_tracker_core.bundle import load_bundle
from siam_tracker_core.nn.graphs import load_network
from siam_tracker_training.config import load_config
from siam_tracker_training.engine import tasks
from siam_tracker_training.engine.checkpoints import CHECKPOINT_NAME, load_checkpoint
from siam_tracker_training.engine.distillation import DistillationTask
from siam_tracker_training.engine.loop import train
from siam_tracker_training.engine.stem_fitting import fit_stem
from siam_tracker_training.export.bundle_export import export_bundle
from siam_tracker_training.export.checkpoint_export import load_trained_model

FULL_DESCRIPTION = {"architecture": "light", "template_px": 80, "search_px": 128, "width": 96, "depth": 4}


@pytest.fixture(scope="module")
def full_network():
    """The second network of `accurate` is a trained light network that is not slim."""
    return load_network(load_bundle("accurate")).mirror


@pytest.fixture(scope="module")
def full_bundle(full_network, tmp_path_factory):
    directory = tmp_path_factory.mktemp("full") / "bundle"
    return export_bundle(full_network, directory, FULL_DESCRIPTION, load_bundle().tracking, {})


def load_finetune_config(clips, *overrides):
    return load_config("finetune", ["batch=4", "int8=false", "data.cache=null", *overrides], clips)


@pytest.mark.usefixtures("skip_export")
def test_a_slim_network_learns_its_teachers_boxes(full_bundle, full_network, own_clips, pair_batch, tmp_path):
    overrides = ["start_from=null", f"distill_from={full_bundle.directory}", "optimiser.frozen=[backbone.early.0]"]
    train(config := load_finetune_config(own_clips, *overrides, "steps=40", "optimiser.rate=2e-3"), tmp_path)
    model = load_trained_model(tmp_path)
    assert model.description["slim"]
    assert model.origin["distilled"]
    task = DistillationTask(tasks.resolve_parent(config)[0], full_network)
    before = task.compute_losses(task.network, pair_batch)
    task.network.load_state_dict(model.network.state_dict())
    after = task.compute_losses(task.network, pair_batch)
    assert after["loss"] < before["loss"] / 3
    assert after["iou"] > 0.6


def test_new_norm_statistics_keep_the_outputs_and_match_those_of_training_mode(full_network, own_clips):
    task = DistillationTask(tasks.resolve_parent(load_finetune_config(own_clips))[0], full_network)
    batch = task.collate(task.dataset.generate_pairs(32))
    expected = task.run_model(task.network.eval(), batch)

    def compute_training_mode_error():
        return (task.run_model(copy.deepcopy(task.network).train(), batch).logits - expected.logits).abs().mean()

    error_before = compute_training_mode_error()
    task.update_norm_statistics()
    torch.testing.assert_close(task.run_model(task.network, batch), expected, rtol=1e-3, atol=0.02)
    assert compute_training_mode_error() < error_before / 2


def test_the_loss_is_zero_for_the_teacher_itself(own_clips, pair_batch):
    task = DistillationTask(tasks.resolve_parent(load_finetune_config(own_clips))[0], load_network(load_bundle()))
    assert task.compute_losses(task.network, pair_batch)["loss"].item() == pytest.approx(0, abs=0.01)
    task.network.backbone.early[0].weight.data *= 1.5
    assert task.compute_losses(task.network, pair_batch)["loss"] > 0.1


def test_a_fitted_stem_takes_raw_pixels(pair_batch):
    torch.manual_seed(0)
    crops = pair_batch.searches.float().permute(0, 3, 1, 2)
    expected = (crops[..., 1::4, 1::4] - crops[..., ::4, ::4]) / 20  # edges, which have little of the pixels' variance
    stage = nn.Sequential(nn.Conv2d(3, 3, 5, stride=4, padding=2))
    fit_stem(stage, [(crops, expected)], 400)
    assert (stage(crops) - expected).square().mean() < 0.05 * expected.var()
    assert list(stage.state_dict()) == ["0.bias", "0.weight"]


@pytest.mark.usefixtures("skip_export")
def test_a_run_resumes_after_its_shipped_parent_became_slim(full_bundle, own_clips, tmp_path, monkeypatch):
    config = load_finetune_config(own_clips, "steps=1")
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "load_bundle", lambda _: full_bundle)
        train(config, tmp_path)
    train(replace(config, steps=2), tmp_path)
    checkpoint = load_checkpoint(tmp_path / CHECKPOINT_NAME)
    assert (checkpoint["step"], checkpoint["config"]["network"]) == (2, FULL_DESCRIPTION)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["distill_from=light"], "only one of"),
        (["start_from=null", "distill_from=light"], "not slim yet"),
        (["start_from=null", "distill_from=accurate"], "a light network"),
        (["start_from=null", "distill_from=light", "task=appearance"], "needs task=tracker"),
        (["start_from=null", "network.slim=true"], "use distill_from"),
    ],
)
def test_a_slim_network_without_a_suitable_teacher_is_rejected(overrides, message):
    with pytest.raises(ValueError, match=message):
        tasks.resolve_parent(load_config("finetune", overrides))
