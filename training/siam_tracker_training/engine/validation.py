"""Validation by real tracking, through the same export and tracker that a robot would use."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from siam_tracker_core import Tracker
from siam_tracker_core.evaluation import AnnotatedSequence, run_one_pass, score_clips
from siam_tracker_training.export.checkpoint_export import TrainedModel


def validate_model(model: TrainedModel, sequences: list[AnnotatedSequence], on_gpu: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        bundle = replace(model, calibration=None).export(Path(directory, "bundle"))
        # Not TensorRT, which would build and cache an engine for each of these short-lived models.
        tracker = Tracker(bundle.directory, "cuda" if on_gpu else "cpu")
        metrics = score_clips(sequences, [run_one_pass(tracker, sequence) for sequence in sequences]).figures
    return {name: metrics[name] for name in ("success", "precision", "missed")}
