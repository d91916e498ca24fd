import os
import subprocess
import sys

import pytest

from siam_tracker_training.config import load_config
from siam_tracker_training.data.pairs import PairDataset, collate_pairs


@pytest.fixture(scope="session")
def pair_batch(own_clips):
    """48 pairs for the shipped models' crop sizes, without template updates."""
    config = load_config("finetune", ["data.augment.blend=0", "data.cache=null"], own_clips)
    return collate_pairs(PairDataset(config.data, 80, 128, seed=0).generate_pairs(48))


@pytest.fixture(scope="session")
def finetuned_run(own_clips, tmp_path_factory):
    """The run directory of the documented fine-tuning command, in two processes."""
    directory = tmp_path_factory.mktemp("run")
    launcher = ["torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = ["siam_tracker_core", "train", "finetune", "--data", own_clips, "--out", directory, "steps=3", "batch=4"]
    subprocess.run(
        [sys.executable, "-m", *launcher, "--local-addr=127.0.0.1", "-m", *command, f"validation={own_clips}"],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        check=True,
    )
    return directory


@pytest.fixture
def skip_export(monkeypatch):
    """`train` ends at its last checkpoint, without the slow export."""
    monkeypatch.setattr("siam_tracker_training.export.checkpoint_export.TrainedModel.export", lambda *_: None)
    monkeypatch.setattr("siam_tracker_training.engine.loop.load_bundle", lambda _: None)
