import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from siam_tracker_core import Tracker, TrackingSettings
from siam_tracker_core.cli.papers import ablate
from siam_tracker_core.evaluation import load_sequences, run_one_pass, score_clips
from siam_tracker_training.ablations import run_ablations, running
from siam_tracker_training.ablations.report import format_table
from siam_tracker_training.ablations.tables import TABLES
from siam_tracker_training.config import load_config


@pytest.fixture
def clips(tmp_path):
    rng, directory = np.random.default_rng(0), tmp_path / "clips" / "square"
    directory.mkdir(parents=True)
    scene, target = (rng.integers(0, 256, shape, np.uint8) for shape in ((90, 120, 3), (30, 30, 3)))
    for number in range(6):
        frame = scene // 3
        frame[30:60, 20 + 3 * number : 50 + 3 * number] = target
        cv2.imwrite(str(directory / f"{number}.png"), frame)
    (directory / "groundtruth.txt").write_text("".join(f"{20 + 3 * number},30,30,30\n" for number in range(6)))
    return directory.parent


def parse_cells(report):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines() if line.startswith("|")]


def test_the_command_trains_each_distinct_row_once_and_resumes(clips, tmp_path, monkeypatch):
    app, out = typer.Typer(), tmp_path / "out"
    app.command()(ablate)
    tiny = [
        "steps=2",
        "batch=2",
        "pretrained=false",
        "network.template_px=48",
        "network.search_px=80",
        "network.width=8",
    ]
    tiny += ["data.sources.own.format=clips", f"data.sources.own.path={clips}", "tracking.adjust_rate=0.5"]
    options = ["--validation", str(clips), "--out", str(out), "--table", "components", "--seed", "4"]
    first = CliRunner().invoke(app, ["ta-siam-light", *tiny, *options], catch_exceptions=False)

    runs = {run["row"]: run for run in json.loads((out / "ablations.json").read_text())["runs"]}
    assert len(list((out / "runs").iterdir())) == 2
    assert runs["neither"]["run"] == runs["adjustment"]["run"] != runs["DIoU"]["run"] == runs["both"]["run"]
    assert [run["settings"]["adjust_rate"] for run in runs.values()] == [0, 0, 0.5, 0.5]
    tracker, sequences = Tracker(out / "runs" / runs["both"]["run"] / "bundle"), load_sequences(clips)
    assert [tracker.model.bundle.origin["seed"], tracker.model.bundle.origin["objective"]["box_loss"]] == [4, "diou"]
    success = score_clips(sequences, [run_one_pass(tracker, sequences[0])]).figures["success"]
    assert parse_cells(first.stdout)[-1][:2] == ["both", f"{success:.3f}"]
    assert "4 pairs from own" in first.stdout
    assert first.stdout == (out / "ablations.md").read_text(encoding="utf-8")

    monkeypatch.delattr(running, "train")
    assert CliRunner().invoke(app, ["ta-siam-light", *tiny, *options], catch_exceptions=False).stdout == first.stdout


def test_the_fourteen_rows_need_nine_runs_for_each_seed():
    base, rows = load_config("ta-siam"), [row for table in TABLES.values() for row in table.rows]
    names = [running.compute_run_name(running.create_row_config(base, row, seed)) for row in rows for seed in (0, 1)]
    assert (len(rows), len(set(names))) == (14, 18)
    assert running.compute_run_name(replace(base, tracking={}, checkpoint_every=7)) == running.compute_run_name(base)
    assert running.compute_run_name(replace(base, steps=7)) != running.compute_run_name(base)


def test_run_names_are_those_of_commit_f332f4f_until_a_newer_key_is_used():
    assert running.compute_run_name(load_config("ta-siam-light")) == "diou-rhombus-rhombus-seed0-a99fa32d93"
    assert not running.compute_run_name(load_config("ta-siam-light", ["data.augment.distractor=0.1"])).endswith("2d93")


def test_ellipses_are_siambans_labels():
    objective = running.create_row_config(load_config("ta-siam"), TABLES["labels"].rows[0], 0).objective
    assert replace(objective, box_loss="iou", classification_weight=1) == load_config("siamban").objective


def test_a_model_without_adjustment_gets_the_papers_constants():
    fixed, (neither, _, adjustment, _) = TrackingSettings(adjust_rate=0), TABLES["components"].rows
    assert neither.get_tracking_overrides(fixed) == {}
    adjusted = fixed.override(adjustment.get_tracking_overrides(fixed))
    assert (adjusted.adjust_above, adjusted.adjust_every, adjusted.adjust_rate) == (0.95, 30, 0.2)


def test_the_table_says_what_is_within_the_spread_and_what_contradicts_the_paper():
    seeds = {
        "neither": (0.49, 0.5, 0.51),
        "DIoU": (0.5, 0.52, 0.54),
        "adjustment": (0.4, 0.41, 0.42),
        "both": (0.6,) * 3,
    }
    metrics = {name: [{"eao": value, "other": 0} for value in values] for name, values in seeds.items()}
    header, _, *rows = parse_cells(format_table(TABLES["components"], metrics))
    assert header == ["Row", "Ours: eao", "Against the first row", "Paper: VOT2016 EAO"]
    assert rows == [
        ["neither", "0.500 ± 0.010", "", "0.494"],
        ["DIoU", "0.520 ± 0.020", "+0.020, within the spread", "0.505"],
        ["adjustment", "0.410 ± 0.010", "-0.090, contradicts the paper", "0.538"],
        ["both", "0.600 ± 0.000", "+0.100, agrees with the paper", "0.555"],
    ]


@pytest.mark.parametrize(
    ("request_", "message"),
    [({"tables": ["loss"]}, "among losses"), ({"seeds": [1, 1]}, "seeds must differ"), ({}, "6 boxes, but")],
)
def test_a_bad_request_or_corrupt_clips_is_rejected_before_any_training(clips, tmp_path, request_, message):
    (clips / "square" / "3.png").unlink()
    with pytest.raises(ValueError, match=message):
        run_ablations(load_config("ta-siam-light"), clips, tmp_path / "out", **request_)
    assert not (tmp_path / "out").exists()
