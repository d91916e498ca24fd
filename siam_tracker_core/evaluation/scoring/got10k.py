"""GOT-10k's average overlap (AO) and success rates (SR)."""

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import Run
from siam_tracker_core.evaluation.scoring.scores import Curve, Metrics, Scores, SequenceScores
from siam_tracker_core.evaluation.scoring.statistics import compute_fraction_above, compute_nanmean, group_repeats

_THRESHOLDS = np.linspace(0, 1, 101)


def score_got10k(sequences: list[AnnotatedSequence], runs: list[Run]) -> Scores:
    """Pool the frames of all sequences and runs, without each first frame and those where the target is covered."""
    each, pooled = {}, []
    for sequence, repeats in group_repeats(sequences, runs).items():
        if sequence.size is None:
            raise ValueError(f"{sequence.box_file} holds only the first box: GOT-10k's server scores the test split")
        counted = sequence.visible & (np.arange(len(sequence)) > 0)
        ground_truth = _clamp_boxes(sequence.boxes, sequence.size)
        overlaps = np.array([compute_iou(_clamp_boxes(run.boxes, sequence.size), ground_truth) for run in repeats])
        pooled.append(overlaps[:, counted].ravel())
        each[sequence.name] = SequenceScores(_compute_metrics(pooled[-1]), np.where(counted, overlaps[0], np.nan))
    overlaps = np.concatenate(pooled)
    return Scores(
        _compute_metrics(overlaps), {"success": Curve(_THRESHOLDS, compute_fraction_above(overlaps, _THRESHOLDS))}, each
    )


def _compute_metrics(overlaps: Float64Array) -> Metrics:
    rates = {f"sr{percent}": compute_nanmean((overlaps > percent / 100).astype(np.float64)) for percent in (50, 75)}
    return {"ao": compute_nanmean(overlaps), **rates}


def _clamp_boxes(boxes: Float64Array, size: tuple[int, int]) -> Float64Array:
    """The toolkit's rule, which is no true clipping: a box that extends past the left edge is shifted, not cut."""
    corner = boxes[:, :2].clip(0, size)
    return np.hstack([corner, np.minimum(boxes[:, 2:], size - corner)])
