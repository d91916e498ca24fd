import re
from dataclasses import asdict

import pytest

from siam_tracker_core.nn import build_network
from siam_tracker_training.config import SHIPPED_CONFIGS, load_config

CONFIG_TEXT = (
    "# größer\nextends: finetune\nmixed_precision: no\ntracking: {lost_below: 5e-2}\noptimiser:\n  rate: 1e-3\n"
)


def list_keys(section, value_types, prefix=""):
    for name, value in section.items():
        if isinstance(value, dict) and name not in ("network", "tracking"):
            yield from list_keys(value, value_types, f"{prefix}{name}.")
        elif type(value) in value_types:
            yield prefix + name


FINETUNE = asdict(load_config("finetune"))


@pytest.mark.parametrize("name", SHIPPED_CONFIGS)
def test_shipped_configs_are_valid(name):
    assert load_config(name, ["distill_from=null"]).task == ("appearance" if name == "appearance" else "tracker")


def test_slim_and_a_file_that_extends_it_require_a_teacher(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("extends: slim")
    for name in ("slim", str(path)):
        assert load_config(name, ["distill_from=teacher"]).distill_from == "teacher"
        with pytest.raises(ValueError, match="missing mandatory value: distill_from"):
            load_config(name)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_is_read_as_users_write_and_save_it(tmp_path, encoding, newline):
    (path := tmp_path / "mine.yaml").write_text(CONFIG_TEXT, encoding, newline=newline)
    config = load_config(str(path))
    assert (config.mixed_precision, config.tracking, config.optimiser.rate) == ("no", {"lost_below": 0.05}, 0.001)
    assert config.start_from == "light"


def test_overrides_are_parsed_as_files_are():
    config = load_config("finetune", ["mixed_precision=no", "tracking.lost_below=5e-2"])
    assert (config.mixed_precision, config.tracking) == ("no", {"lost_below": 0.05})


def test_a_data_directory_is_not_interpolated(tmp_path):
    directory = tmp_path / "${steps}"
    assert load_config("finetune", [], directory).data.sources["own"].path == str(directory)


def test_a_config_extends_only_a_shipped_one(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("extends: finetune\ndata: {augment: {warp: 0.2}}")
    augment = load_config(str(path)).data.augment
    assert (augment.warp, augment.clutter) == (0.2, 0.3)
    path.write_text("extends: mine.yaml")
    with pytest.raises(ValueError, match="extends must be one of accurate, appearance, "):
        load_config(str(path))


@pytest.mark.parametrize(
    "content", [b"- steps: 3", b"3", b"steps: [", b"steps: 3\nsteps: 4", b"\xff\x00\x80", b"extends: []"]
)
def test_a_file_that_is_no_config_is_named(tmp_path, content):
    (path := tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(str(path))):
        load_config(str(path))


@pytest.mark.parametrize("value", ["-1", ".nan"])
def test_every_numeric_key_rejects_a_value_out_of_range_by_name(value):
    keys = [*list_keys(FINETUNE, (int, float)), "data.workers", "data.sources.own.paste"]
    assert {"seed", "data.sources.own.max_gap", "optimiser.rate"} < set(keys)
    for key in keys:
        with pytest.raises(ValueError, match=key.rpartition(".")[2]):
            load_config("finetune", [f"{key}={value}"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stepz=3", "stepz"),
        ("steps=many", "'many'"),
        ("steps", "name=value"),
        ("batch=0", "batch must be from 1 to"),
        ("data.augment.absent=1.5", "data.augment.absent must be from 0 to 1, got 1.5"),
        ("mixed_precision=yes", "mixed_precision must be one of no, fp16, bf16"),
        ("optimiser.name=adam", "optimiser.name must be one of muon"),
        ("objective.box_loss=l2", "objective.box_loss must be one of"),
        ("task=both", "task must be one of tracker, appearance"),
        ("tracking.lost_below=2", "lost_below must be"),
    ],
)
def test_an_invalid_override_is_named(override, message):
    with pytest.raises(ValueError, match=message):
        load_config("light", [override])


@pytest.mark.parametrize(("key", "value"), [("width", -1), ("width", 0), ("depth", "deep"), ("template_px", 80.5)])
def test_an_invalid_network_argument_is_named(key, value):
    with pytest.raises(ValueError, match=f"network.{key} must be"):
        build_network({"architecture": "light", key: value})
