import json
import re
from collections import Counter
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from siam_tracker_core import TrackingSettings
from siam_tracker_core.cli.suite import run_suite_command, run_tune_command
from siam_tracker_core.evaluation import load_sequences, run_one_pass
from siam_tracker_core.evaluation.suite import search, source_clips, variants
from siam_tracker_core.evaluation.suite.cases import FAMILIES, Case, Target, create_cases
from siam_tracker_core.evaluation.suite.runner import run_suite
from siam_tracker_core.evaluation.suite.tallies import BOOTSTRAP_SAMPLES, Statistic, compute_statistics, tally_run
from siam_tracker_core.evaluation.tracker_specs import TrackerFactory, TrackerSpec
from siam_tracker_core.io import images

from ..datasets.synthetic_clips import create_boxes, save_clip, save_frames, save_table, save_video
from .helpers import ThresholdTracker, create_run, create_sequence, invoke_command, parse_json_lines

BOX, FAR = [10, 10, 20, 20], [60, 10, 20, 20]
SPEC = TrackerSpec("threshold", ThresholdTracker)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """`linked` has 8 clips with two targets each, which reach the frames through links. `videos` has 2 videos."""
    root, boxes = tmp_path_factory.mktemp("sets"), np.floor(create_boxes(76, step=0.2))
    for clip_index in range(8):
        save_frames(root / f"frames/{clip_index}", boxes)
        for name, start, target_boxes in (("a", 0, boxes), ("b", 4, np.full((76, 4), [70, 20, 8, 8]))):
            directory = root / f"linked/{clip_index}-{name}"
            save_table(directory / "groundtruth.txt", target_boxes[start:])
            for path in sorted((root / f"frames/{clip_index}").iterdir())[start:]:
                (directory / path.name).symlink_to(path)
    for name in ("x", "y"):
        save_video(root / f"videos/{name}.avi", boxes)
        save_table(root / f"videos/{name}.txt", boxes)
    return {name: load_sequences(root / name) for name in ("linked", "videos")}


def test_splits_keep_the_targets_of_a_clip_together_unless_clips_are_few(sets):
    def list_tune_names(sequences):
        cases = create_cases({"set": sequences}, ["set"], ["tune"])
        return " ".join(case.target.sequence.name for case in cases)

    assert list_tune_names(sets["linked"][::-1]) == "0-a 0-b 2-a 2-b 4-a 4-b 6-a 6-b"
    assert list_tune_names(sets["linked"][:6]) == "0-a 1-a 2-a"


def test_families_are_fixed_samples_within_the_frame_limit(sets):
    def list_keys(**options):
        return [case.key for case in create_cases(sets, family_frames=600, **options)]

    cases = create_cases(sets, family_frames=600)
    for family in FAMILIES:
        assert 200 < sum(len(case.variant) for case in cases if case.group == family) <= 600
    assert {case.target.set_name for case in cases if case.group == "color"} == {"linked", "videos"}
    assert len(set(list_keys())) == len(cases)
    assert list_keys(groups=["cut"], splits=["confirm"]) == [
        case.key for case in cases if (case.group, case.target.split) == ("cut", "confirm")
    ]
    assert list_keys(seed=1) != list_keys()


def test_shared_frames_are_decoded_once_and_give_the_runs_of_separate_passes(sets, monkeypatch):
    decode_counts, read_image = Counter(), images.read_image
    cases = create_cases(sets, family_frames=10_000)
    for clip in (cases[0].target.clip, next(case.target.clip for case in cases if case.group == "videos")):
        clip_variants = [case.variant for case in cases if case.target.clip is clip]
        assert len(clip_variants) >= 7
        with monkeypatch.context() as patch:
            patch.setattr(images, "read_image", lambda path, scaler: decode_counts.update([path]) or read_image(path))
            variant_runs = source_clips.run_variants(clip, clip_variants, [SPEC, SPEC])
        for variant, runs in variant_runs.items():
            expected = run_one_pass(ThresholdTracker(), variant).reported_boxes
            assert_array_equal([run.reported_boxes for run in runs], [expected, expected])
    assert [decode_counts[path] for path in cases[0].target.clip.images] == [1] * 76


@pytest.mark.parametrize("frame_count", [3, 5])
def test_a_video_must_have_a_frame_for_each_box(tmp_path, frame_count):
    save_video(tmp_path / "clip.avi", create_boxes(frame_count))
    save_table(tmp_path / "clip.txt", create_boxes(4))
    with pytest.raises(ValueError, match=f"has 4 boxes, but .* has {frame_count} frames"):
        run_suite(create_cases({"set": load_sequences(tmp_path)}, ["set"]), [SPEC], workers=1)


def test_loss_after_a_change_counts_only_where_the_unchanged_run_keeps_the_target(sets):
    """The tracker follows target `a` until the gain is 0.3, and never follows target `b`."""
    cases = create_cases({"linked": sets["linked"]}, ["exposure"])
    (tallies,) = run_suite(cases, [SPEC], workers=1)
    losses = {(case.variant.name[2:], tallies[case.key].get("lost_after_change")) for case in cases}
    assert losses == {
        ("a overexposed", (0, 1)),
        ("a underexposed", (1, 1)),
        ("b overexposed", None),
        ("b underexposed", None),
    }


@pytest.mark.parametrize(
    ("missed", "is_lost", "ends_on_target"),
    [
        (range(25, 34), 0, 1),
        (range(25, 35), 1, 1),
        (range(20, 60, 3), 0, 1),
        (range(54, 60), 0, 0),
        (range(1, 20), 0, 1),
    ],
)
def test_losses_and_endings(missed, is_lost, ends_on_target):
    variant = variants.create_color_change(create_sequence([BOX] * 60), "grayscale")
    run = create_run([FAR if index in missed else BOX for index in range(60)])
    tally = tally_run(variant, run, create_run([BOX] * 60))
    assert (tally["lost_after_change"], tally["ends_on_target"]) == ((is_lost, 1), (ends_on_target, 1))
    assert tally["wrong_object"] == (len(missed) / 60, 1)


def compute_success(values, units):
    cases = [
        Case(
            "set",
            Target(None, None, "set", str(unit), "tune"),
            variants.create_unchanged(create_sequence([BOX], str(i))),
        )
        for i, unit in enumerate(units)
    ]
    tallies = {case.key: {"success": (value, 1)} for case, value in zip(cases, values, strict=True)}
    return compute_statistics(cases, tallies)["set"]["success"]


def test_bootstrap_gives_the_standard_error_over_units_and_pairs_differences():
    values = np.random.default_rng(0).random(50)
    success = compute_success(values, range(50))
    assert success.value == pytest.approx(values.mean())
    assert success.standard_error == pytest.approx(values.std() / np.sqrt(50), rel=0.1)
    repeated = compute_success(values.repeat(4), np.arange(50).repeat(4))
    assert repeated.standard_error == pytest.approx(success.standard_error)
    difference = compute_success(values + 0.01, range(50)) - success
    assert (difference.value, difference.standard_error) == pytest.approx((0.01, 0))
    assert np.isnan(compute_success(values, [0] * 50).standard_error)


def test_objective_averages_the_weighted_metrics_over_the_groups():
    def create_statistic(value):
        return Statistic(value, np.full(BOOTSTRAP_SAMPLES, np.nan))

    statistics = {"a": {"success": create_statistic(0.6), "wrong_object": create_statistic(0.1)}}
    statistics["b"] = {"success": create_statistic(0.8), "mean_update_ms": create_statistic(2)}
    objective = search.compute_objective(statistics, search.create_weights({"wrong_object": -2}))
    assert (objective.value, objective.standard_error) == pytest.approx((0.6, 0))


def test_search_approaches_the_optimum_and_ignores_gains_within_the_noise():
    initial, evaluated = TrackingSettings(size_rate=0.4, window_influence=0.8), []
    noise = np.random.default_rng(0).normal(size=BOOTSTRAP_SAMPLES)

    def compute_objective(changes):
        settings = initial.override(changes)
        evaluated.append(settings)
        value = -abs(settings.size_rate - 0.7) - abs(settings.window_influence - 0.5) + 0.01 * settings.change_penalty
        return Statistic(value, value + 0.1 * settings.change_penalty * noise)

    rounds = list(search.search_settings(initial, {}, lambda each: list(map(compute_objective, each)), 10))
    assert rounds[-1].best == pytest.approx({"size_rate": 0.7, "window_influence": 0.5}, abs=0.02)
    assert len(evaluated) == len(set(evaluated))
    assert {name for trial in rounds[0].trials for name in trial.changes} == {field.name for field in fields(initial)}


@pytest.fixture(scope="module")
def short_clips(tmp_path_factory):
    directory = tmp_path_factory.mktemp("short")
    for index in range(6):
        save_clip(directory / str(index), create_boxes(4, step=index))
    return directory


def test_suite_compares_with_saved_results_from_workers(short_clips, tmp_path):
    saved_path, options = tmp_path / "before.json", [f"own={short_clips}", "--backend", "cpu"]
    saved = parse_json_lines(
        invoke_command(
            run_suite_command, *options, "--ablate", "size_rate=0", "--workers", 2, "--save", saved_path, "--json"
        )
    )
    assert [line["tracker"] for line in saved] == ["default", "default size_rate=0"]
    assert saved[0]["groups"]["own"]["success"] != saved[1]["groups"]["own"]["success"]
    output = invoke_command(run_suite_command, *options, "--workers", 1, "--reference", saved_path).stdout
    assert re.search(r"own: default +6 +\+0\.000 ±0\.000", output.split("Difference from before/default")[1])
    output = invoke_command(run_suite_command, *options, "--workers", 1, "--reference", saved_path, "--json")
    has_time = {line["tracker"]: "mean_update_ms" in line["groups"]["own"] for line in parse_json_lines(output)}
    assert has_time == {"before/default": False, "before/default size_rate=0": False, "default": True}

    with pytest.raises(ValueError, match=r"before\.json lacks 6 runs"):
        invoke_command(run_suite_command, f"other={short_clips}", "-g", "other", "--reference", saved_path)
    saved_path.write_text(json.dumps([1]))
    with pytest.raises(ValueError, match=r"before\.json is not a file that suite --save wrote"):
        invoke_command(run_suite_command, *options, "--reference", saved_path)


@pytest.mark.parametrize(("worse_clips", "verdict"), [((), "Confirmed"), ((1, 3, 5), "Not confirmed")])
def test_tune_searches_on_one_split_and_confirms_on_the_other(short_clips, monkeypatch, worse_clips, verdict):
    class OffsetTracker(ThresholdTracker):
        """Exact at `size_rate` 0.25, or in `worse_clips` at 1. Clip N moves N pixels a frame."""

        def __init__(self, factory, settings):
            super().__init__()
            self.settings, self.clip_index = TrackingSettings(**settings), None

        def update(self, frame):
            x, *rest = super().update(frame).box
            self.clip_index = x - 10 if self.clip_index is None else self.clip_index
            error = self.settings.size_rate - (1 if self.clip_index in worse_clips else 0.25)
            return super().update(frame)._replace(box=(x + 8 * error, *rest))

    monkeypatch.setattr(TrackerFactory, "create_tracker", lambda *arguments: OffsetTracker(*arguments))
    options = "--set", "size_rate=1", "-p", "size_rate=0,0.25,0.5", "--rounds", 1, "--workers", 1
    output = invoke_command(run_tune_command, short_clips, *options).stdout
    assert re.search(rf"^{verdict}, with a gain of .*: --set size_rate=0\.25$", output, re.MULTILINE)


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        (run_suite_command, ["-g", "blur"], "unknown group 'blur'; choose from own, pan-away"),
        (run_suite_command, ["-g", "roll"], "no sequence suits groups roll"),
        (run_suite_command, ["--split", "test"], "unknown split 'test'"),
        (run_suite_command, ["--save", "groundtruth.txt"], r"must end in \.json"),
        (run_suite_command, ["-t", "light", "-t", "light"], "two trackers are named 'light'"),
        (run_suite_command, ["own=elsewhere"], "two sets are named 'own'"),
        (run_suite_command, ["--ablate", "size_rate"], "--ablate takes NAME=NUMBER"),
        (run_tune_command, ["-p", "speed"], "unknown setting 'speed'"),
        (run_tune_command, ["-p", "size_rate=2"], "setting size_rate must be"),
        (run_tune_command, ["--weight", "speed=1"], "a weight must be finite and for one of success"),
    ],
)
def test_bad_arguments_are_named(short_clips, command, options, cause):
    with pytest.raises(ValueError, match=cause):
        invoke_command(command, f"own={short_clips}", *options)


def test_tune_rejects_too_few_clips(short_clips):
    with pytest.raises(ValueError, match="at least 3 clips or sequences in each split; tune has 1"):
        invoke_command(run_tune_command, f"a={short_clips}/0", "-g", "a")
