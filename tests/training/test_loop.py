from dataclasses import replace

import pytest
from accelerate.state import AcceleratorState
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from siam_tracker_core.bundle import WEIGHTS, load_bundle
from siam_tracker_core.nn.graphs import load_network
from siam_tracker_training.config import load_config
from siam_tracker_training.engine.checkpoints import CHECKPOINT_NAME, load_checkpoint
from siam_tracker_training.engine.loop import train


def test_two_processes_end_with_a_bundle_curves_and_a_validation_score(finetuned_run):
    bundle, shipped = load_bundle(finetuned_run / "bundle"), load_bundle()
    assert bundle.origin["pairs"] == 3 * 4 * 2
    assert bundle.origin["started_from"]["weights"] == shipped.files[WEIGHTS] != bundle.files[WEIGHTS]
    events = EventAccumulator(str(finetuned_run)).Reload()
    assert [event.step for event in events.Scalars("train/loss")] == [1, 2, 3]
    assert events.Scalars("validation/success")[0].value > 0.6


def test_another_config_does_not_overwrite_a_run(finetuned_run, own_clips):
    before = (finetuned_run / CHECKPOINT_NAME).read_bytes()
    with pytest.raises(ValueError, match="holds a run with batch=4, not 5"):
        train(load_config("finetune", ["batch=5"], own_clips), finetuned_run)
    assert (finetuned_run / CHECKPOINT_NAME).read_bytes() == before


@pytest.mark.usefixtures("skip_export")
def test_accurate_grows_from_light_in_bfloat16(own_clips, tmp_path, monkeypatch):
    config = load_config("accurate", ["pretrained=false", "steps=2", "batch=2", "mixed_precision=bf16", "int8=false"])
    assert config.data == load_config("light").data
    config.data = load_config("finetune", [], own_clips).data
    monkeypatch.setattr(AcceleratorState, "_shared_state", {})  # Accelerate keeps one precision for each process
    train(config, tmp_path)
    weights, light = load_checkpoint(tmp_path / CHECKPOINT_NAME)["weights"], load_network(load_bundle()).state_dict()
    assert all(weights[name].equal(light[name]) for name in light if name.startswith("backbone."))
    assert 0 < (weights["join.0.weight"] - light["join.0.weight"]).abs().max() < 0.01
    assert weights["hints.1.weight"].any()
    assert all(weights[f"mirror.{name}"].equal(light[name]) for name in light)


def test_a_flip_ensemble_without_initial_weights_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="give grow_from a light model"):
        train(load_config("accurate", ["grow_from=null"], tmp_path), tmp_path)


def test_anchor_labels_without_anchors_are_rejected(tmp_path):
    with pytest.raises(ValueError, match=r"set objective\.labels=shapes"):
        train(load_config("siamrpn-miou-light", ["network.architecture=points", "pretrained=false"]), tmp_path)


@pytest.mark.parametrize("task", ["tracker", "appearance"])
def test_a_sam2_parent_is_rejected(tmp_path, monkeypatch, task):
    sam2_bundle = replace(load_bundle(), memory_shape=(3, 200, 64))
    monkeypatch.setattr("siam_tracker_training.engine.tasks.load_bundle", lambda _: sam2_bundle)
    with pytest.raises(ValueError, match=r"holds SAM 2\.1"):
        train(load_config("finetune", [f"task={task}"], tmp_path), tmp_path)
