"""Success AUC of the FP16 graphs that TensorRT gets, beside the FP32 ones, on a directory of clips. Needs no GPU.

python benchmarks/fp16_accuracy.py CLIPS [--model DIRECTORY] [--sequence NAME]... [--frames N] [--backend tensorrt|cuda]
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from fp16_emulation import load_emulated_model
from sam2_accuracy import track_first_frames

from siam_tracker_core import Model, Tracker
from siam_tracker_core.backends.graphs import create_stress_inputs, find_graphs
from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.evaluation import load_sequences, score_clips

MAX_AUC_GAP = 0.01


def is_finite_on_stress_inputs(model: Model) -> bool:
    run_graph = model.backend.run_graph
    return all(
        np.isfinite(output).all()
        for graph, bundle in find_graphs(model.bundle).items()
        for output in run_graph(graph, create_stress_inputs(bundle, graph, run_graph))
    )


def main(
    clips: Path,
    model: str = DEFAULT_MODEL,
    sequence: Annotated[list[str] | None, typer.Option(help="Take only this sequence. Repeat for more.")] = None,
    frames: Annotated[int | None, typer.Option(min=2, help="Take only the first frames of each sequence.")] = None,
    backend: Annotated[str | None, typer.Option(help="A GPU backend, in place of the emulation.")] = None,
) -> None:
    found = {each.name: each for each in load_sequences(clips)}
    if unknown := set(sequence or ()) - set(found):
        raise typer.BadParameter(f"{clips} has no sequence {', '.join(sorted(unknown))}")
    sequences = [found[name] for name in sequence or found]
    full, half = (
        load_emulated_model(model, "fp32"),
        Model(model, backend) if backend else load_emulated_model(model, "fp16"),
    )
    first, second = (
        score_clips(
            *map(list, zip(*(track_first_frames(Tracker(loaded), each, frames) for each in sequences), strict=True))
        )
        for loaded in (full, half)
    )
    print(f"FP32: {full.backend.description}\nFP16: {half.backend.description}\n{'':<20}{'FP32':>8}{'FP16':>8}")
    rows = {name: (first.sequences[name].figures, second.sequences[name].figures) for name in first.sequences}
    for name, pair in {**rows, "mean": (first.figures, second.figures)}.items():
        print(f"{name:<20}" + "".join(f"{figures['success']:8.4f}" for figures in pair))
    gap, finite = abs(first.figures["success"] - second.figures["success"]), is_finite_on_stress_inputs(half)
    print(f"AUC gap {gap:.4f} (at most {MAX_AUC_GAP}); finite on black, white and tiled crops: {finite}")
    if not (gap <= MAX_AUC_GAP and finite):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
