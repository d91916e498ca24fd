"""Scores models on fixed subsets of the validation sets, small enough for SAM 2.1 on a CPU.

    python benchmarks/sam2_accuracy.py CLASSIC OBJECTS CROWD --model sam2 --model light [--backend NAME]

A subset has every Nth sequence of its set in the order of their names, from the first on, cut to 70 frames.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from siam_tracker_core import Tracker
from siam_tracker_core.evaluation import AnnotatedSequence, Run, load_sequences, score_clips
from siam_tracker_core.evaluation.runs import OnePassRecorder

SEQUENCE_STEPS = {"classic": 3, "objects": 9, "crowd": 7}
MAX_FRAME_COUNT = 70


def track_first_frames(
    tracker: Tracker, sequence: AnnotatedSequence, count: int | None
) -> tuple[AnnotatedSequence, Run]:
    """The sequence's ground truth cut to `count` frames, and the tracker's run on those."""
    truncated = replace(sequence, boxes=sequence.boxes[:count], unscored=~sequence.scored[:count])
    recorder = OnePassRecorder(tracker, truncated)
    for index, frame in enumerate(islice(sequence.read_frames(), count)):
        recorder.process_frame(index, frame)
    return truncated, recorder.run


def main(
    classic: Path,
    objects: Path,
    crowd: Path,
    model: Annotated[list[str], typer.Option(help="A model's name or directory. Repeatable.")],
    backend: str = "auto",
) -> None:
    for name in model:
        tracker = Tracker(name, backend)
        print(f"{name}: {tracker.model.backend.description}")
        for (set_name, step), directory in zip(SEQUENCE_STEPS.items(), (classic, objects, crowd), strict=True):
            subset = sorted(load_sequences(directory), key=lambda each: each.name)[::step]
            pairs = [track_first_frames(tracker, each, MAX_FRAME_COUNT) for each in subset]
            sequences, runs = map(list, zip(*pairs, strict=True))
            scores = score_clips(sequences, runs)
            absent_count = sum(each.absent.sum() for each in sequences)
            boxed_count = sum(run.found[sequence.absent].sum() for sequence, run in pairs)
            print(
                f"  {set_name}, {sum(map(len, sequences))} frames: AUC {scores.figures['success']:.3f}, "
                f"missed {scores.figures['missed']:.1%}, on a wrong object {scores.figures['wrong_object']:.1%}, "
                f"a box on {boxed_count} of {absent_count} absent frames"
            )
            print("    " + ", ".join(f"{key} {each.figures['success']:.2f}" for key, each in scores.sequences.items()))


if __name__ == "__main__":
    typer.run(main)
