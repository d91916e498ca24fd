import json
import os
import re
import shutil
import zipfile

import numpy as np
import pytest

from siam_tracker_core.bundle import load_bundle
from siam_tracker_core.cli.evaluate import evaluate, score
from siam_tracker_core.cli.suite import run_suite_command
from siam_tracker_core.datasets.provenance import LabelProvenance, write_provenance
from siam_tracker_core.evaluation.reporting.plots import create_shaded_path, create_timeline_path

from ..datasets.synthetic_clips import create_boxes, save_clip, save_got10k, save_table
from .helpers import DATA_DIRECTORY, invoke_command, parse_json_lines


@pytest.fixture
def stored(tmp_path):
    """An OTB directory and one tracker's results on it: right on `good`, and right on half of `poor`."""
    boxes = create_boxes(4)
    for name, result in (("good", boxes), ("poor", np.vstack([boxes[:2], boxes[2:] + 50]))):
        save_table(tmp_path / "otb" / name / "groundtruth_rect.txt", boxes)
        save_table(tmp_path / "theirs" / f"{name}.txt", result)
    return tmp_path / "otb", tmp_path / "theirs"


@pytest.mark.parametrize(
    "reformat",
    [
        str,
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " "),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "x,y,w,h\n" + text,
        lambda text: text + "\n\n",
    ],
    ids=["commas", "tabs", "spaces", "semicolons", "CRLF", "BOM", "header", "blank last lines"],
)
def test_score_is_the_same_however_the_files_were_saved(tmp_path, stored, reformat):
    for path in tmp_path.rglob("*.txt"):
        path.write_bytes(reformat(path.read_text()).encode())
    scores = json.loads(invoke_command(score, "OTB", *stored, "--json").stdout)
    assert (scores["success"], scores["precision"]) == pytest.approx((0.75 * 20 / 21, 0.75))
    assert scores["per_sequence"]["poor"]["precision"] == 0.5


def test_table_and_report_keep_names_as_text_and_put_the_worst_first(tmp_path, stored):
    name, report = "[bold]<script>$a_b$", tmp_path / "report.html"
    results = stored[1].rename(tmp_path / name)
    table = invoke_command(score, "otb", stored[0], results, "--report", report).stdout
    assert re.search(re.escape(name) + r" +0\.714 +0\.750", table)
    page = report.read_text()
    assert "<script" not in page
    assert "[bold]&lt;script&gt;$a_b$" in page
    assert page.index("<h3>poor") < page.index("<h3>good")
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3


def test_report_never_replaces_a_box_file(stored):
    box_file = stored[1] / "good.txt"
    before = box_file.read_text()
    with pytest.raises(ValueError, match=r"must end in \.html"):
        invoke_command(score, "otb", *stored, "--report", box_file)
    assert box_file.read_text() == before


def test_timeline_keeps_a_short_loss_and_breaks_where_the_target_is_absent():
    overlaps = np.ones(4000)
    overlaps[1234], overlaps[2000:3000] = 0, np.nan
    path = create_timeline_path(overlaps)
    assert (path.count("M"), path.count(" 100")) == (2, 1)
    assert create_shaded_path(np.isnan(overlaps)) == "M200.0 0H300.0V100H200.0Z"


@pytest.mark.parametrize(
    ("benchmark", "metric"), [("clips", "success"), ("vot2016", "eao"), ("got10k", "ao"), ("longterm", "f_score")]
)
def test_eval_stores_what_score_reads(tmp_path, benchmark, metric):
    dataset, out = tmp_path / "data", tmp_path / "out"
    save_got10k(dataset / "a", create_boxes(4), cover=[8] * 4)
    (evaluated,) = parse_json_lines(
        invoke_command(evaluate, benchmark, dataset, "--out", out, "--set", "size_rate=0.125", "--json")
    )
    assert evaluated["tracker"] == "default size_rate=0.125"
    assert evaluated["run"]["fingerprint"]["settings"]["size_rate"] == 0.125
    assert metric in evaluated
    assert parse_json_lines(invoke_command(score, benchmark, dataset, evaluated["results"], "--json")) == [evaluated]
    assert json.loads(next(out.rglob("scores.json")).read_text()) == evaluated
    assert "size_rate=0.125" in (out / benchmark / "report.html").read_text()


def test_eval_compares_trackers_on_chosen_sequences(tmp_path):
    for name in ("a", "b"):
        save_clip(tmp_path / "data" / name, create_boxes(3))
    options = "-t", "default", "-t", "opencv:mil", "--sequence", "b", "--workers", 1, "--out", tmp_path / "out"
    lines = parse_json_lines(invoke_command(evaluate, "clips", tmp_path / "data", *options, "--json"))
    assert [(line["tracker"], *line["per_sequence"]) for line in lines] == [("default", "b"), ("opencv:mil", "b")]


def test_got10k_test_split_gives_a_zip_and_no_score(tmp_path):
    dataset = tmp_path / "GOT-10k"
    save_clip(dataset / "test/a", create_boxes(1), drawn_boxes=create_boxes(3))
    result = invoke_command(evaluate, "got10k-test", dataset, "--out", tmp_path / "out", "--json")
    assert parse_json_lines(result) == []
    (archive,) = tmp_path.rglob("submission.zip")
    assert f"Only GOT-10k's server can score this split. Upload {archive}" in result.output
    with zipfile.ZipFile(archive) as zip_file:
        assert np.loadtxt(zip_file.open("a/a_001.txt"), delimiter=",").shape == (3, 4)
    with pytest.raises(ValueError, match="server scores the test split"):
        invoke_command(score, "got10k-test", dataset, archive.parent)


@pytest.mark.parametrize(
    ("benchmark", "options", "cause"),
    [
        ("otb7", [], "unknown benchmark 'otb7'; choose from clips, otb"),
        ("otb", ["--set", "size_rate"], "--set takes NAME=NUMBER"),
        ("otb", ["--set", "size_rate=1", "-t", "opencv:mil"], "take no settings"),
        ("otb", ["--sequence", "fine"], "has no sequence 'fine'; it has good, poor"),
    ],
)
def test_bad_arguments_are_named(stored, benchmark, options, cause):
    with pytest.raises(ValueError, match=cause):
        invoke_command(evaluate, benchmark, stored[0], *options)


@pytest.mark.parametrize("benchmark", ["clips", "vot2018", "got10k", "longterm"])
def test_results_of_the_first_release_score_as_they_did(benchmark):
    """`eval` of commit f332f4f wrote the directory, `scores.json` included."""
    (results,) = (DATA_DIRECTORY / "format-1/results" / benchmark).iterdir()
    expected = json.loads((results / "scores.json").read_text())
    (actual,) = parse_json_lines(invoke_command(score, benchmark, DATA_DIRECTORY / "format-1/data", results, "--json"))
    metrics = {name: value for name, value in expected.items() if isinstance(value, float)}
    assert len(metrics) >= 4
    assert {name: actual[name] for name in metrics} == pytest.approx(metrics)
    assert (actual["tracker"], actual["run"], actual["curves"]) == ("default", expected["run"], expected["curves"])


def test_names_that_are_not_utf8_are_escaped_in_the_table_and_the_report(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    save_clip(tmp_path / "data" / name, create_boxes(3))
    (result,) = parse_json_lines(
        invoke_command(evaluate, "clips", tmp_path / "data", "--out", tmp_path / "out", "--json")
    )
    assert list(result["per_sequence"]) == [name]
    assert r"<h3>caf\xe9" in (tmp_path / "out/clips/report.html").read_text(encoding="utf-8")
    (tmp_path / name).mkdir()
    shutil.copy(f"{result['results']}/{name}.txt", tmp_path / name)
    assert r"caf\xe9" in invoke_command(score, "clips", tmp_path / "data", tmp_path / name).stdout


def test_eval_warns_where_the_model_made_the_labels(tmp_path):
    for name, model in (("own", "light"), ("other", "accurate"), ("annotated", None)):
        save_clip(tmp_path / "data" / name, create_boxes(3))
        if model:
            write_provenance(tmp_path / "data" / name, LabelProvenance("renamed", load_bundle(model).files))
    options = "-t", "light", "-t", "opencv:mil", "--workers", 1, "--out", tmp_path / "out", "--json"
    result = invoke_command(evaluate, "clips", tmp_path / "data", *options)
    assert [line["self_labelled"] for line in parse_json_lines(result)] == [["own"], []]
    for text in (result.output, (tmp_path / "out/clips/report.html").read_text()):
        assert text.count("made the labels") == 1
        assert "the model of light made the labels of 1 of the sequences, such as own" in text
    assert "such as own" in invoke_command(run_suite_command, tmp_path / "data", "-g", "data", "--workers", 1).output
