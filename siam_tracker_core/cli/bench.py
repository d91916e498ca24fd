"""The command `bench`."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.cli.options import BackendName, ModelName, Settings, Threads, parse_settings
from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box


def bench(
    clips: Annotated[
        list[Path] | None, typer.Argument(help="Directories of annotated clips.", show_default="the demo clip")
    ] = None,
    peer_models: Annotated[
        Path | None,
        typer.Option(help="Directory with the ONNX files of OpenCV's Nano and Vit trackers, to time them too."),
    ] = None,
    model: ModelName = DEFAULT_MODEL,
    backend: BackendName = "auto",
    threads: Threads = 1,
    settings: Settings = None,
    sample_interval: Annotated[
        int, typer.Option("--every", metavar="N", min=1, help="Time only every Nth sequence of each directory.")
    ] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Time one update, beside OpenCV's trackers in the same run."""
    import cv2
    from tqdm import tqdm

    from siam_tracker_core.evaluation import load_sequences
    from siam_tracker_core.evaluation.reporting.terminal import Table, print_table
    from siam_tracker_core.evaluation.runs import find_start_index
    from siam_tracker_core.evaluation.timing import time_updates
    from siam_tracker_core.evaluation.tracker_specs import create_tracker_specs
    from siam_tracker_core.io.demo_clip import generate_demo_clip

    cv2.setNumThreads(threads)
    names = [model, "opencv:nano", "opencv:vit"] if peer_models else [model]
    specs = create_tracker_specs(names, backend, threads, parse_settings(settings), peer_models)
    trackers = {name: spec.build() for name, spec in zip(names, specs, strict=True)}
    timed_clips: list[tuple[Iterable[Image], Box]] = []
    for directory in clips or ():
        for sequence in load_sequences(directory)[::sample_interval]:
            start_index = find_start_index(sequence)
            timed_clips.append(
                (islice(sequence.read_frames(), start_index, None), sequence.boxes[start_index].tolist())
            )
    if not clips:
        frames, boxes = zip(*generate_demo_clip(), strict=True)
        timed_clips.append((frames, boxes[0]))
    timings = time_updates(trackers, tqdm(timed_clips, unit=" clips", disable=None, leave=False))
    if as_json:
        typer.echo(json.dumps({name: timing._asdict() for name, timing in timings.items()}))
        return
    rows = [[name, *(f"{value:.2f}" for value in timing[1:])] for name, timing in timings.items()]
    title = f"{timings[model].updates} updates, threads: {threads}"
    print_table(Table(title, ["Tracker", "Mean ms", "Median ms", "p99 ms"], rows))
    if peer_models:
        baseline_ms = min(timings[name].mean_ms for name in names[1:])
        typer.echo(f"Mean time over the faster baseline's: {timings[model].mean_ms / baseline_ms:.2f}")
