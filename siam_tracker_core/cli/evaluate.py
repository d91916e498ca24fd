"""The commands `eval` and `score`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from siam_tracker_core.cli.options import BackendName, Settings, Threads, parse_settings

if TYPE_CHECKING:
    from siam_tracker_core.evaluation.reporting.scored_results import ScoredResult

BenchmarkName = Annotated[
    str,
    typer.Argument(
        metavar="BENCHMARK",
        help="clips (your own footage), otb (whichever targets are there), otb100, otb50, otb2013, vot2016, vot2018, "
        "got10k, got10k-test, lasot or longterm.",
    ),
]
DatasetDirectory = Annotated[Path, typer.Argument(metavar="DATASET_DIR", help="The dataset, as its authors ship it.")]
SequenceNames = Annotated[
    list[str] | None, typer.Option("--sequence", help="Take only this sequence. Repeat for more.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each tracker, in place of the table.")]
TrackerNames = Annotated[
    list[str] | None,
    typer.Option(
        "--tracker",
        "-t",
        help="A model's name or directory, or opencv:nano, vit, dasiamrpn, csrt, kcf or mil. Repeat to compare.",
        show_default="default",
    ),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Worker processes.", show_default="the cores divided by --threads")
]
BaselineDirectory = Annotated[
    Path | None, typer.Option("--peer-models", help="Directory with the ONNX files of OpenCV's trackers.")
]


def evaluate(
    benchmark_name: BenchmarkName,
    dataset: DatasetDirectory,
    trackers: TrackerNames = None,
    output_directory: Annotated[
        Path, typer.Option("--out", help="Directory for the results. A second run resumes from them.")
    ] = Path("results"),
    settings: Settings = None,
    backend: BackendName = "auto",
    threads: Threads = 1,
    workers: Workers = None,
    baseline_directory: BaselineDirectory = None,
    sequence_names: SequenceNames = None,
    as_json: AsJson = False,
) -> None:
    """Run trackers on a benchmark or on your own clips, and score them."""
    from siam_tracker_core.evaluation.benchmarks import find_benchmark
    from siam_tracker_core.evaluation.reporting.html_report import write_report
    from siam_tracker_core.evaluation.reporting.scored_results import score_directories
    from siam_tracker_core.evaluation.result_files import write_text
    from siam_tracker_core.evaluation.runner import run_benchmark
    from siam_tracker_core.evaluation.submission import write_submission
    from siam_tracker_core.evaluation.tracker_specs import create_tracker_specs

    benchmark = find_benchmark(benchmark_name)
    specs = create_tracker_specs(
        trackers or ["default"], backend, threads, parse_settings(settings), baseline_directory
    )
    sequences = benchmark.load(dataset, sequence_names or ())
    with open_progress_bar() as on_progress:
        directories = run_benchmark(
            benchmark,
            dataset,
            sequences,
            specs,
            output_directory,
            workers=workers,
            threads=threads,
            on_progress=on_progress,
        )
    if all(sequence.withheld for sequence in sequences):
        for directory in directories:
            write_submission(sequences, directory, directory / "submission.zip")
            typer.echo(f"Only GOT-10k's server can score this split. Upload {directory / 'submission.zip'}", err=True)
        return
    scored_results = score_directories(benchmark, sequences, directories)
    _print_results(scored_results, as_json)
    for result in scored_results:
        write_text(result.directory / "scores.json", json.dumps(result.to_json()))
        typer.echo(f"Results: {result.directory}", err=True)
    report = directories[0].with_name("report.html")
    write_report(report, sequences, scored_results)
    typer.echo(f"Report: {report}", err=True)


def score(
    benchmark_name: BenchmarkName,
    dataset: DatasetDirectory,
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULTS_DIR...", help="A directory of result files for each tracker.")
    ],
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report to this file.")] = None,
    sequence_names: SequenceNames = None,
    as_json: AsJson = False,
) -> None:
    """Score stored results, ours or anyone's."""
    from siam_tracker_core.evaluation.benchmarks import find_benchmark
    from siam_tracker_core.evaluation.reporting.scored_results import score_directories

    benchmark = find_benchmark(benchmark_name)
    sequences = benchmark.load(dataset, sequence_names or ())
    scored_results = score_directories(benchmark, sequences, results)
    _print_results(scored_results, as_json)
    if report:
        from siam_tracker_core.evaluation.reporting.html_report import write_report

        write_report(report, sequences, scored_results)


def _print_results(scored_results: "list[ScoredResult]", as_json: bool) -> None:
    from siam_tracker_core.evaluation.reporting.scored_results import list_label_warnings

    if as_json:
        for result in scored_results:
            typer.echo(json.dumps(result.to_json()))
    else:
        from siam_tracker_core.evaluation.reporting.tables import create_attribute_table, create_summary_table
        from siam_tracker_core.evaluation.reporting.terminal import print_table

        if scored_results[0].benchmark.startswith("otb"):
            print_table(create_attribute_table(scored_results))
        print_table(create_summary_table(scored_results))
    for warning in list_label_warnings(scored_results):
        typer.echo(f"warning: {warning}", err=True)


@contextmanager
def open_progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A progress bar on a terminal, and the callback that takes the frames done and the total."""
    from tqdm import tqdm

    with tqdm(unit=" frames", disable=None, leave=False, smoothing=0) as bar:

        def update_bar(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)
            bar.refresh()

        yield update_bar
