"""One-pass scores: success and precision, by OTB's rules, LaSOT's, or those for a user's own clips."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import Run
from siam_tracker_core.evaluation.scoring.scores import Curve, Metrics, Scores, SequenceScores
from siam_tracker_core.evaluation.scoring.statistics import (
    OVERLAP_THRESHOLDS,
    compute_fraction_above,
    compute_fraction_within,
    compute_nanmean,
)

MISSED_BELOW = 0.1
_PRECISION_AT_PX = 20
_NORMALIZED_AT_HUNDREDTHS = 20
_THRESHOLDS = {
    "success": OVERLAP_THRESHOLDS,
    "precision": np.arange(51.0),
    "normalised_precision": np.arange(51) / 100,
}


@dataclass(frozen=True, eq=False)
class _SequenceCurves:
    """One sequence's curves, before they are averaged."""

    curves: dict[str, Float64Array]
    center_error_px: float
    overlaps: Float64Array


def score_otb(sequences: list[AnnotatedSequence], runs: list[Run]) -> Scores:
    """Every frame counts alike, as in the got10k and pysot toolkits that most papers use."""
    return _average_curves(
        sequences, [_compute_curves(s, _fill_missing_boxes(s, r)) for s, r in zip(sequences, runs, strict=True)]
    )


def score_lasot(sequences: list[AnnotatedSequence], runs: list[Run]) -> Scores:
    """As the official MATLAB toolkit: absent frames never pass and stay in the denominator."""
    sequence_curves = [
        _compute_curves(s, _fill_missing_boxes(s, r), matlab_edges=True) for s, r in zip(sequences, runs, strict=True)
    ]
    return _average_curves(sequences, sequence_curves)


def score_clips(sequences: list[AnnotatedSequence], runs: list[Run]) -> Scores:
    """Scores over the visible frames, where a frame reported as lost has overlap 0. Unscored frames count nowhere.

    Adds `missed`, the fraction of all visible frames with an overlap below 0.1; `wrong_object`, the fraction of a
    sequence's visible frames that are missed but reported as found, averaged over the sequences; and `absent_boxed`,
    the fraction of all absent frames that are reported as found.
    """
    pairs = list(zip(sequences, runs, strict=True))
    sequence_curves = [_compute_curves(sequence, run.reported_boxes, visible_only=True) for sequence, run in pairs]
    scores = _average_curves(sequences, sequence_curves)
    all_missed, all_boxed, wrong_fractions = [], [], []
    for (sequence, run), each in zip(pairs, sequence_curves, strict=True):
        missed, boxed = each.overlaps[sequence.visible] < MISSED_BELOW, run.found[sequence.absent]
        wrong = missed & run.found[sequence.visible]
        scores.sequences[sequence.name].figures.update(_compute_presence_metrics(missed, wrong, boxed))
        all_missed.append(missed)
        all_boxed.append(boxed)
        wrong_fractions.append(wrong.mean())
    scores.figures.update(
        _compute_presence_metrics(np.concatenate(all_missed), wrong_fractions, np.concatenate(all_boxed))
    )
    return scores


def _compute_presence_metrics(missed: ArrayLike, wrong_object: ArrayLike, absent_boxed: ArrayLike) -> Metrics:
    columns = {"missed": missed, "wrong_object": wrong_object, "absent_boxed": absent_boxed}
    return {name: compute_nanmean(np.asarray(values, np.float64)) for name, values in columns.items()}


def _fill_missing_boxes(sequence: AnnotatedSequence, run: Run) -> Float64Array:
    """Frame 1 is the ground truth, and a frame without a box repeats the one before."""
    boxes = run.boxes.copy(order="F")
    boxes[0] = sequence.boxes[0]
    empty = np.isnan(boxes[:, 0])
    return boxes[np.maximum.accumulate(np.where(empty, 0, np.arange(len(boxes))))] if empty.any() else boxes


def _compute_curves(
    sequence: AnnotatedSequence, boxes: Float64Array, *, visible_only: bool = False, matlab_edges: bool = False
) -> _SequenceCurves:
    ground_truth, visible = sequence.boxes, sequence.visible
    if not visible.any():
        raise ValueError(f"{sequence.box_file} has no box to score against")
    overlaps = compute_iou(boxes, ground_truth)
    dx, dy = (boxes[:, i] - ground_truth[:, i] + (boxes[:, i + 2] - ground_truth[:, i + 2]) / 2 for i in (0, 1))
    distances, normalized = _compute_norm(dx, dy), _compute_norm(dx / ground_truth[:, 2], dy / ground_truth[:, 3])
    center_error_px = compute_nanmean(distances)
    if matlab_edges:
        # In that toolkit, ground truth with a coordinate of 0 or less fails success and passes precision.
        invalid = (ground_truth[:, :2] + sequence.origin <= 0).any(axis=1)
        overlaps[invalid] = distances[invalid] = normalized[invalid] = 0
    counted = visible if visible_only else slice(None)
    curves = {
        "success": compute_fraction_above(overlaps[counted], _THRESHOLDS["success"]),
        "precision": compute_fraction_within(distances[counted], _THRESHOLDS["precision"]),
        "normalised_precision": compute_fraction_within(normalized[counted], _THRESHOLDS["normalised_precision"]),
    }
    return _SequenceCurves(curves, center_error_px, np.where(visible, overlaps, np.nan))


def _compute_norm(dx: Float64Array, dy: Float64Array) -> Float64Array:
    return np.sqrt(dx * dx + dy * dy)  # np.hypot guards against overflow, at several times the cost.


def _average_curves(sequences: list[AnnotatedSequence], sequence_curves: list[_SequenceCurves]) -> Scores:
    """Average the sequences equally, whatever their lengths."""
    curves = {name: np.array([each.curves[name] for each in sequence_curves]) for name in _THRESHOLDS}
    columns = {
        "success": curves["success"].mean(axis=1),
        "precision": curves["precision"][:, _PRECISION_AT_PX],
        "normalised_precision": curves["normalised_precision"][:, _NORMALIZED_AT_HUNDREDTHS],
        "centre_error_px": np.array([each.center_error_px for each in sequence_curves]),
    }
    rows = np.column_stack(list(columns.values())).tolist()
    each = [SequenceScores(dict(zip(columns, rows[i], strict=True)), m.overlaps) for i, m in enumerate(sequence_curves)]

    def average_scores(indices: list[int]) -> Scores:
        return Scores(
            {name: compute_nanmean(column[indices]) for name, column in columns.items()},
            {name: Curve(_THRESHOLDS[name], curve[indices].mean(axis=0)) for name, curve in curves.items()},
            {sequences[i].name: each[i] for i in indices},
        )

    scores = average_scores(list(range(len(sequences))))
    for attribute in sorted({attribute for sequence in sequences for attribute in sequence.attributes}):
        scores.attributes[attribute] = average_scores([i for i, s in enumerate(sequences) if attribute in s.attributes])
    return scores
