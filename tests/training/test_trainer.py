from itertools import islice

import numpy as np
import pytest
import torch

from siam_tracker_training.config import load_config
from siam_tracker_training.engine.checkpoints import load_checkpoint, save_checkpoint
from siam_tracker_training.engine.tasks import create_task
from siam_tracker_training.engine.trainer import MAX_SKIPPED_STEPS, Trainer, create_accelerator

COMMON_OVERRIDES = ["start_from=null", "pretrained=false", "batch=2", "steps=6"]
TASK_OVERRIDES = {"tracker": ["network.width=32", "network.depth=2"], "appearance": ["task=appearance"]}


def create_trainer(clips, *overrides, task="tracker"):
    config = load_config("finetune", [*COMMON_OVERRIDES, *TASK_OVERRIDES[task], *overrides], clips)
    return Trainer(config, create_task(config), create_accelerator(None))


def run_steps(trainer, step_count=None):
    return [trainer.run_training_step(batch) for batch in islice(trainer.iterate_batches(), step_count)]


@pytest.mark.parametrize(("task", "optimizer"), [("tracker", "muon"), ("tracker", "sgd"), ("appearance", "adamw")])
def test_resuming_before_at_and_after_the_unfreezing_is_exact(own_clips, tmp_path, task, optimizer):
    overrides = (f"optimiser.name={optimizer}", "optimiser.backbone_from=0.5")
    uninterrupted = create_trainer(own_clips, *overrides, task=task)
    run_steps(uninterrupted)
    trainer, backbone_changed = create_trainer(own_clips, *overrides, task=task), []
    initial = trainer.network.backbone.late[0].pw_exp.conv.weight.clone()
    for step_count in (2, 1, 1, 2):
        run_steps(trainer, step_count)
        backbone_changed.append(not trainer.network.backbone.late[0].pw_exp.conv.weight.equal(initial))
        save_checkpoint(tmp_path / "state.pt", trainer.get_state())
        trainer = create_trainer(own_clips, *overrides, task=task)
        trainer.load_state(load_checkpoint(tmp_path / "state.pt"))
    assert backbone_changed == [False, False, True, True]
    actual, expected = trainer.get_state(), uninterrupted.get_state()
    torch.testing.assert_close(actual["optimiser"]["state"], expected["optimiser"]["state"], rtol=0, atol=0)
    torch.testing.assert_close(actual["weights"], expected["weights"], rtol=0, atol=0)


def test_a_nan_skips_the_update_and_repeats_stop_the_run(own_clips):
    trainer = create_trainer(own_clips, "steps=100")
    batch = next(trainer.iterate_batches())
    nan_batch = batch._replace(template_sizes=batch.template_sizes * torch.nan)
    before = {name: tensor.clone() for name, tensor in trainer.network.state_dict().items()}
    assert not any(trainer.run_training_step(nan_batch) for _ in range(MAX_SKIPPED_STEPS - 1))
    torch.testing.assert_close(trainer.network.state_dict(), before, rtol=0, atol=0)
    with pytest.raises(ValueError, match="not finite 20 steps in a row"):
        trainer.run_training_step(nan_batch)


def test_a_new_network_learns_to_find_the_target(own_clips):
    metrics = run_steps(create_trainer(own_clips, "steps=60", "batch=6", "optimiser.rate=5e-3"))
    first, last = (np.mean([each["loss"] for each in part]) for part in (metrics[:10], metrics[-10:]))
    assert last < 0.8 * first
