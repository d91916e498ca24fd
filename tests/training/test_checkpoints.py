import lzma
import os
import re
import resource
from pathlib import Path

import pytest
import torch

from siam_tracker_core import TrackingSettings
from siam_tracker_training.config import load_config
from siam_tracker_training.engine.checkpoints import CHECKPOINT_NAME, load_checkpoint, save_checkpoint
from siam_tracker_training.engine.loop import train
from siam_tracker_training.engine.optimizer import build_optimizer, freeze_modules, load_optimizer_state
from siam_tracker_training.export.checkpoint_export import export_sources, load_trained_model

# Commit f332f4f wrote the fixture with `finetune` and these overrides, for 2 steps, and with tracking.colour_limit=50.
FORMAT_1_OVERRIDES = [
    *("start_from=null", "pretrained=false", "network.width=26", "network.depth=0", "batch=2", "int8=false"),
    *("data.cache=null", "optimiser.frozen=[backbone]"),
]


@pytest.fixture
def format_1_path(tmp_path):
    path = tmp_path / "run" / CHECKPOINT_NAME
    path.parent.mkdir()
    path.write_bytes(lzma.decompress(Path(__file__).with_name("checkpoint_format_1.pt.xz").read_bytes()))
    return path


@pytest.mark.usefixtures("skip_export")
def test_a_format_1_run_resumes(format_1_path, own_clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clips").symlink_to(own_clips)
    before = load_checkpoint(format_1_path)
    train(load_config("finetune", [*FORMAT_1_OVERRIDES, "steps=3"], Path("clips")), format_1_path.parent)
    after = load_checkpoint(format_1_path)
    assert (before["step"], after["step"]) == (2, 3)
    assert 0 < (after["weights"]["join.0.weight"] - before["weights"]["join.0.weight"]).abs().max() < 1e-3
    assert {int(state["step"]) for state in after["optimiser"]["state"].values() if "step" in state} == {3}


def test_migrated_optimizer_state_gives_the_update_of_format_1s_optimizer(format_1_path):
    network = load_trained_model(format_1_path).network.to(memory_format=torch.channels_last)
    freeze_modules(network, ["backbone"])
    optimizer = build_optimizer(load_config("finetune", ["optimiser.rate=0.1"]).optimiser, network)
    load_optimizer_state(optimizer, load_checkpoint(format_1_path)["optimiser"])
    before = {name: weight.clone() for name, weight in network.named_parameters()}
    for weight in optimizer.state:
        weight.grad = 0.01 * torch.arange(weight.numel()).float().square().sin().view(weight.shape)
    optimizer.step()
    # Measured on commit f332f4f. Orthogonalizing in bfloat16 would miss the tolerance too.
    expected_updates = {
        "join.0.weight": [0.00035, -0.02076, 0.00543, -0.00888],
        "join.1.bias": [0.04395, -0.06357, 0.06301, -0.06402],
    }
    for name, expected in expected_updates.items():
        assert (network.get_parameter(name) - before[name]).flatten()[:4].tolist() == pytest.approx(expected, abs=2e-5)


def test_a_format_1_checkpoint_exports_with_the_settings_that_still_exist(format_1_path):
    model = load_trained_model(format_1_path.parent)
    assert TrackingSettings().override(model.tracking).size_rate == 0.5
    assert model.origin["pairs"] == 4


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: content[:500_000] + bytes(65536) + content[565_536:],
        lambda content: content[:700_000] + bytes([content[700_000] ^ 1]) + content[700_001:],
        lambda content: content[: len(content) // 2],
        lambda content: content[:-3000] + bytes(2000) + content[-1000:],
        lambda _: b"",
        lambda _: b"steps: 300\n",
    ],
    ids=["zeroed block", "flipped bit", "truncated", "zeroed directory", "empty", "text"],
)
def test_a_corrupt_checkpoint_is_named_and_neither_exported_nor_overwritten(format_1_path, own_clips, corrupt):
    format_1_path.write_bytes(content := corrupt(format_1_path.read_bytes()))
    message, output_directory = re.escape(f"{format_1_path} is corrupt"), format_1_path.with_name("out")
    with pytest.raises(ValueError, match=message):
        export_sources([format_1_path], output_directory)
    with pytest.raises(ValueError, match=message):
        train(load_config("finetune", [], own_clips), format_1_path.parent)
    assert os.listdir(format_1_path.parent) == [CHECKPOINT_NAME]
    assert format_1_path.read_bytes() == content


@pytest.mark.parametrize("state", [{"weights": {}}, {"format_version": 99}, {"format_version": 1}, [1]])
def test_another_torch_file_is_named(tmp_path, state):
    torch.save(state, path := tmp_path / "other.pt")
    with pytest.raises(ValueError, match=re.escape(f"{path} is not a training checkpoint")):
        load_checkpoint(path)


def test_a_checkpoint_that_holds_code_is_rejected(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format_version": 1, "weights": Payload()}, tmp_path / "bad.pt")
    with pytest.raises(ValueError, match="not a training checkpoint"):
        export_sources([tmp_path / "bad.pt"], tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_failed_write_names_the_file_and_keeps_the_last_checkpoint(format_1_path):
    content, state = format_1_path.read_bytes(), load_checkpoint(format_1_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))  # writes fail as on a full disk
    try:
        with pytest.raises(OSError, match=re.escape(str(format_1_path))):
            save_checkpoint(format_1_path, state)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(format_1_path.parent) == [CHECKPOINT_NAME]
    assert format_1_path.read_bytes() == content
