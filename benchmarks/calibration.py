"""How well the score predicts the box's IoU with the target, which is 0 where the target is absent.

python benchmarks/calibration.py SEQUENCES
"""

from pathlib import Path

import numpy as np
import typer

from siam_tracker_core import Tracker
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.evaluation import load_sequences, run_one_pass
from siam_tracker_core.evaluation.reporting.terminal import Table, print_table
from siam_tracker_core.evaluation.runs import find_start_index

BIN_COUNT = 5


def main(sequences: Path, model: str = "light") -> None:
    tracker, per_sequence = Tracker(model), []
    for sequence in load_sequences(sequences):
        run = run_one_pass(tracker, sequence)
        counted = sequence.scored & (np.arange(len(sequence)) > find_start_index(sequence))
        per_sequence.append(np.column_stack([run.confidence, compute_iou(run.boxes, sequence.boxes)])[counted])
    samples = np.concatenate(per_sequence)
    bins = np.minimum(samples[:, 0] * BIN_COUNT, BIN_COUNT - 1).astype(int)
    rows, calibration_error = [], 0.0
    for index in np.unique(bins):
        frame_count, (score, iou) = (bins == index).sum(), samples[bins == index].mean(axis=0)
        calibration_error += abs(score - iou) * frame_count / len(samples)
        score_range = f"{index / BIN_COUNT:.1f} to {(index + 1) / BIN_COUNT:.1f}"
        rows.append([score_range, f"{frame_count:,}", f"{score:.2f}", f"{iou:.2f}"])
    title = f"Expected calibration error: {calibration_error:.3f}"
    print_table(Table(title, ["Score", "Frames", "Mean score", "Mean IoU"], rows))


if __name__ == "__main__":
    typer.run(main)
