"""The commands `suite` and `tune`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.cli.evaluate import AsJson, BaselineDirectory, TrackerNames, Workers, open_progress_bar
from siam_tracker_core.cli.options import BackendName, ModelName, Settings, Threads, parse_settings

if TYPE_CHECKING:
    from siam_tracker_core.datasets.sequence import AnnotatedSequence
    from siam_tracker_core.evaluation.suite.cases import Case
    from siam_tracker_core.evaluation.suite.tallies import GroupStatistics
    from siam_tracker_core.evaluation.tracker_specs import TrackerSpec

Sets = Annotated[list[str], typer.Argument(metavar="[NAME=]DIRECTORY...", help="Sets of annotated clips.")]
Groups = Annotated[
    list[str] | None,
    typer.Option(
        "--group",
        "-g",
        help="A set, or pan-away, pan-away-solo, exposure, color, roll, covered, cut or replays. Repeatable.",
        show_default="all",
    ),
]
FamilyFrames = Annotated[
    int | None, typer.Option(min=0, help="The maximum frames in each family of variants.", show_default="3000")
]
Seed = Annotated[int, typer.Option(help="Chooses the sequences that the variants are made from.")]


def run_suite_command(
    sets: Sets,
    trackers: TrackerNames = None,
    settings: Settings = None,
    ablations: Annotated[
        list[str] | None,
        typer.Option("--ablate", metavar="NAME=VALUE,...", help="Also run the first model with these settings."),
    ] = None,
    groups: Groups = None,
    split: Annotated[str | None, typer.Option(help="tune or confirm.", show_default="both")] = None,
    save: Annotated[Path | None, typer.Option(help="Store each run's result in this JSON file.")] = None,
    references: Annotated[
        list[Path] | None, typer.Option("--reference", help="Compare with the trackers in a saved file. Repeatable.")
    ] = None,
    family_frames: FamilyFrames = None,
    seed: Seed = 0,
    backend: BackendName = "auto",
    threads: Threads = 1,
    workers: Workers = None,
    baseline_directory: BaselineDirectory = None,
    as_json: AsJson = False,
) -> None:
    """Score trackers on sets of clips and on variants of them, with standard errors."""
    from siam_tracker_core.evaluation.suite import report
    from siam_tracker_core.evaluation.suite.runner import run_suite
    from siam_tracker_core.evaluation.suite.tallies import compute_statistics
    from siam_tracker_core.evaluation.tracker_specs import BASELINE_PREFIX, TrackerFactory, create_tracker_specs

    if save:
        report.check_output_path(save)
    names, overrides = trackers or ["default"], parse_settings(settings)
    specs = create_tracker_specs(names, backend, threads, overrides, baseline_directory)
    if ablations and names[0].startswith(BASELINE_PREFIX):
        raise ValueError(f"--ablate changes the first tracker's settings, and {names[0]} takes none")
    factory = TrackerFactory(names[0], backend, threads)
    specs += [
        factory.create_spec(overrides | _parse_numbers("--ablate", ablation.split(","))) for ablation in ablations or ()
    ]
    spec_names = [spec.name for spec in specs]
    if len(set(spec_names)) < len(spec_names):
        raise ValueError(f"two trackers are named {max(spec_names, key=spec_names.count)!r}; rename one's directory")
    cases = _create_cases(_load_sets(sets), groups, split, family_frames, seed)
    _warn_about_labels(cases, specs)
    stored = {name: each for path in references or () for name, each in report.load_tallies(path, cases).items()}
    with open_progress_bar() as on_progress:
        results = run_suite(cases, specs, workers=workers, threads=threads, on_progress=on_progress)
    tallies = dict(zip(spec_names, results, strict=True))
    _print_statistics(
        cases, {name: compute_statistics(cases, each) for name, each in (stored | tallies).items()}, as_json
    )
    if save:
        report.save_tallies(save, tallies)


def run_tune_command(
    sets: Sets,
    model: ModelName = DEFAULT_MODEL,
    settings: Settings = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            "-p",
            metavar="NAME[=VALUE,...]",
            help="Search this setting, by steps or over the given values. Repeatable.",
            show_default="all settings",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Each round tries every parameter.")] = 3,
    weights: Annotated[
        list[str] | None,
        typer.Option("--weight", metavar="METRIC=VALUE", help="Change a metric's weight in the objective. Repeatable."),
    ] = None,
    groups: Groups = None,
    family_frames: FamilyFrames = None,
    seed: Seed = 0,
    backend: BackendName = "auto",
    threads: Threads = 1,
    workers: Workers = None,
) -> None:
    """Search the tracking settings on one half of the clips, and confirm the result on the other."""
    from siam_tracker_core.evaluation.reporting.terminal import Table, print_table
    from siam_tracker_core.evaluation.suite import search
    from siam_tracker_core.evaluation.suite.runner import run_suite
    from siam_tracker_core.evaluation.suite.tallies import Statistic, compute_statistics
    from siam_tracker_core.evaluation.tracker_specs import TrackerFactory, format_settings

    factory, overrides = TrackerFactory(model, backend, threads), parse_settings(settings)
    initial = factory.create_tracker(overrides).settings
    values = dict(map(_parse_parameter, parameters or ()))
    metric_weights = search.create_weights(_parse_numbers("--weight", weights or []))
    sequences = _load_sets(sets)
    tune_cases = _create_cases(sequences, groups, "tune", family_frames, seed)
    search.check_unit_count(tune_cases)
    confirm_cases = _create_cases(sequences, groups, "confirm", family_frames, seed)
    search.check_unit_count(confirm_cases)
    _warn_about_labels(tune_cases + confirm_cases, [factory.create_spec({})])

    def score(cases: "list[Case]", candidates: list[search.Overrides]) -> "list[GroupStatistics]":
        specs = [factory.create_spec(overrides | candidate) for candidate in candidates]
        with open_progress_bar() as on_progress:
            results = run_suite(cases, specs, workers=workers, threads=threads, on_progress=on_progress)
        return [compute_statistics(cases, tallies) for tallies in results]

    def evaluate(candidates: list[search.Overrides]) -> list[Statistic]:
        return [search.compute_objective(statistics, metric_weights) for statistics in score(tune_cases, candidates)]

    def format_gain(gain: Statistic) -> str:
        return f"{gain.value:+.4f} ±{gain.standard_error:.4f}"

    best: search.Overrides = {}
    for number, (trials, best) in enumerate(search.search_settings(initial, values, evaluate, rounds), 1):
        ranked = sorted(trials, key=lambda trial: -trial.gain.value)
        rows = [[" ".join(format_settings(trial.changes)), format_gain(trial.gain)] for trial in ranked]
        title = f"Round {number}. Best so far: {' '.join(format_settings(best)) or 'the initial settings'}"
        print_table(Table(title, ["Change", "Gain"], rows))
    if not best:
        typer.echo("No change gains more than its standard error: keep the initial settings.")
        return
    before, after = score(confirm_cases, [{}, best])
    _print_statistics(confirm_cases, {"initial": before, "tuned": after}, as_json=False)
    gain = search.compute_objective(after, metric_weights) - search.compute_objective(before, metric_weights)
    verdict = "Confirmed" if gain.value > gain.standard_error else "Not confirmed"
    options = " ".join(f"--set {setting}" for setting in format_settings(overrides | best))
    typer.echo(f"{verdict}, with a gain of {format_gain(gain)}: {options}")


def _parse_numbers(option: str, assignments: list[str]) -> dict[str, float]:
    try:
        return parse_settings(assignments)
    except ValueError:
        raise ValueError(f"{option} takes NAME=NUMBER, got {' '.join(assignments)}") from None


def _parse_parameter(text: str) -> tuple[str, list[float]]:
    name, separator, values = text.partition("=")
    try:
        return name.strip(), [float(value) for value in values.split(",")] if separator else []
    except ValueError:
        raise ValueError(f"--parameter takes NAME or NAME=NUMBER,NUMBER,..., got {text!r}") from None


def _load_sets(arguments: list[str]) -> "dict[str, list[AnnotatedSequence]]":
    from siam_tracker_core.evaluation.benchmarks import BENCHMARKS

    sets = {}
    for argument in arguments:
        is_named = "=" in argument and not os.path.isdir(argument)
        name, directory = argument.split("=", 1) if is_named else (Path(os.path.abspath(argument)).name, argument)
        if name in sets:
            raise ValueError(f"two sets are named {name!r}; give each as NAME=DIRECTORY")
        sets[name] = BENCHMARKS["clips"].load(Path(directory).expanduser())
    return sets


def _create_cases(
    sets: "dict[str, list[AnnotatedSequence]]",
    groups: list[str] | None,
    split: str | None,
    family_frames: int | None,
    seed: int,
) -> "list[Case]":
    from siam_tracker_core.evaluation.suite.cases import DEFAULT_FAMILY_FRAMES, SPLITS, create_cases

    family_frames = DEFAULT_FAMILY_FRAMES if family_frames is None else family_frames
    return create_cases(sets, groups or (), [split] if split else SPLITS, family_frames, seed)


def _warn_about_labels(cases: "list[Case]", specs: "list[TrackerSpec]") -> None:
    from siam_tracker_core.evaluation.reporting.scored_results import find_self_labelled, format_label_warning

    sequences = list(dict.fromkeys(case.target.sequence for case in cases))
    for spec in specs:
        if self_labelled := find_self_labelled(sequences, spec.build().fingerprint):
            typer.echo(f"warning: {format_label_warning(spec.name, self_labelled)}", err=True)


def _print_statistics(cases: "list[Case]", statistics: "dict[str, GroupStatistics]", as_json: bool) -> None:
    from siam_tracker_core.evaluation.reporting.terminal import print_table
    from siam_tracker_core.evaluation.suite import report

    if as_json:
        for name, groups in statistics.items():
            typer.echo(json.dumps({"tracker": name, "groups": report.convert_to_json(groups)}))
    else:
        for table in report.create_tables(cases, statistics):
            print_table(table)
