"""VOT's long-term precision, recall and F-score, at the confidence threshold with the best F."""

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import Run
from siam_tracker_core.evaluation.scoring.scores import Curve, Metrics, Scores, SequenceScores

_RANKED_THRESHOLD_COUNT = 98


def score_long_term(sequences: list[AnnotatedSequence], runs: list[Run]) -> Scores:
    """As in VOT's toolkit, the starting frame has no confidence but counts among those with the target."""
    confidences = [_get_scored_confidences(sequence, run) for sequence, run in zip(sequences, runs, strict=True)]
    overlaps = [compute_iou(run.boxes, sequence.boxes) for sequence, run in zip(sequences, runs, strict=True)]
    thresholds = _select_thresholds(np.concatenate(confidences))
    # (sequence, precision or recall, threshold)
    curves = np.array(
        [_compute_precision_recall(*each, thresholds) for each in zip(sequences, overlaps, confidences, strict=True)]
    )
    precision, recall = curves.mean(axis=0)
    best = int(_compute_f_score(precision, recall).argmax())
    each = {
        sequence.name: SequenceScores(
            _get_metrics_at(curves[i, 0], curves[i, 1], best), np.where(sequence.visible, overlaps[i], np.nan)
        )
        for i, sequence in enumerate(sequences)
    }
    metrics = {**_get_metrics_at(precision, recall, best), "threshold": float(thresholds[best])}
    return Scores(metrics, {"f_score": Curve(recall, precision)}, each)


def _get_scored_confidences(sequence: AnnotatedSequence, run: Run) -> Float64Array:
    if run.confidence is None:
        raise ValueError(f"the run on {sequence.name} has no confidences, which long-term scores need")
    if not sequence.visible.any():
        raise ValueError(f"{sequence.box_file} has no box to score against")
    return np.where(sequence.scored & (np.arange(len(sequence)) > sequence.visible.argmax()), run.confidence, np.nan)


def _select_thresholds(confidences: Float64Array) -> Float64Array:
    """Evenly ranked confidences from the highest down, between the two infinities."""
    ranked = np.sort(confidences[~np.isnan(confidences)])[::-1]
    if len(ranked) > _RANKED_THRESHOLD_COUNT:
        margin = len(ranked) // _RANKED_THRESHOLD_COUNT
        ranked = ranked[np.rint(np.linspace(margin, len(ranked) - margin, _RANKED_THRESHOLD_COUNT)).astype(np.intp)]
    return np.concatenate([[np.inf], ranked, [-np.inf]])


def _compute_precision_recall(
    sequence: AnnotatedSequence, overlaps: Float64Array, confidence: Float64Array, thresholds: Float64Array
) -> tuple[Float64Array, Float64Array]:
    order = np.argsort(-confidence)  # NaN sorts last, so no threshold takes it.
    selected_counts = np.searchsorted(-confidence[order], -thresholds, side="right")
    overlap_sums = np.concatenate([[0.0], overlaps[order].cumsum()])[selected_counts]
    precision = np.where(selected_counts > 0, overlap_sums / np.maximum(selected_counts, 1), 1.0)
    return precision, overlap_sums / sequence.visible.sum()


def _compute_f_score(precision: Float64Array, recall: Float64Array) -> Float64Array:
    return 2 * precision * recall / np.where(precision + recall > 0, precision + recall, 1.0)


def _get_metrics_at(precision: Float64Array, recall: Float64Array, index: int) -> Metrics:
    curves = {"f_score": _compute_f_score(precision, recall), "precision": precision, "recall": recall}
    return {name: float(curve[index]) for name, curve in curves.items()}
