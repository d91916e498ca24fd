"""VOT's accuracy, robustness and expected average overlap (EAO), from runs with resets."""

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import FAILED, STARTED, Run
from siam_tracker_core.evaluation.scoring.polygons import compute_corners, compute_pixel_iou
from siam_tracker_core.evaluation.scoring.scores import Curve, Scores, SequenceScores
from siam_tracker_core.evaluation.scoring.statistics import compute_nanmean, group_repeats

# The typical sequence lengths over which each year's EAO is averaged, both ends included.
EAO_LENGTHS = {"vot2016": (108, 371), "vot2018": (100, 356)}
_BURN_IN_FRAMES = 10


def score_vot(
    sequences: list[AnnotatedSequence], runs: list[Run], lengths: tuple[int, int] = EAO_LENGTHS["vot2018"]
) -> Scores:
    """Robustness is failures per 100 frames, as papers quote it. A sequence's repeated runs share its weight."""
    each: dict[str, SequenceScores] = {}
    segments: list[tuple[Float64Array, bool, float]] = []
    overlap_sum = counted_frames = failures = frames = 0.0
    for sequence, repeats in group_repeats(sequences, runs).items():
        if sequence.size is None:
            raise ValueError(f"{sequence.name} has no image size; read it with load_vot")
        ground_truth, weight = compute_corners(sequence.boxes, sequence.polygons), 1 / len(repeats)
        overlaps = np.array(
            [compute_pixel_iou(compute_corners(r.boxes, r.polygons), ground_truth, sequence.size) for r in repeats]
        )
        codes = np.array([_get_codes(run, sequence) for run in repeats])
        counted = np.isnan(codes) & sequence.visible
        for repeat in range(len(repeats)):
            starts = np.flatnonzero(codes[repeat] == STARTED).tolist()
            for start, end in zip(starts, [*starts[1:], len(sequence)], strict=True):
                counted[repeat, start : start + _BURN_IN_FRAMES] = False
                # The last segment counts as unfinished even if it fails, too late for a restart.
                segments.append((overlaps[repeat, start + 1 : end], end < len(sequence), weight))
        failed = float((codes == FAILED).sum()) * weight
        overlap_sum += float(overlaps[counted].sum()) * weight
        counted_frames += float(counted.sum()) * weight
        failures, frames = failures + failed, frames + len(sequence)
        timeline = np.where(np.isnan(codes[0]) | (codes[0] == FAILED), overlaps[0], np.nan)
        metrics = {"mean_overlap": float(overlaps.mean()), "accuracy": compute_nanmean(overlaps[counted])}
        each[sequence.name] = SequenceScores({**metrics, "failures": failed}, timeline)

    curve = _compute_expected_overlaps(segments, max(lengths[1], *(len(sequence) for sequence in sequences)))
    metrics = {
        "eao": compute_nanmean(curve.y[(curve.x >= lengths[0]) & (curve.x <= lengths[1])]),
        "accuracy": overlap_sum / counted_frames if counted_frames else float("nan"),
        "robustness": 100 * failures / frames,
        "failures": failures,
    }
    return Scores(metrics, {"eao": Curve(curve.x, curve.y, lengths)}, each)


def _get_codes(run: Run, sequence: AnnotatedSequence) -> Float64Array:
    if run.codes is None or STARTED not in run.codes:
        raise ValueError(f"the run on {sequence.name} has no code 1: VOT scores need a run with resets")
    return run.codes


def _compute_expected_overlaps(segments: list[tuple[Float64Array, bool, float]], max_length: int) -> Curve:
    """For each length L, the mean over segments of their mean overlap on frames 2 to L.

    A failed segment goes on with zeros; an unfinished one counts only as far as it reaches.
    """
    sums, weights = np.zeros(max_length - 1), np.zeros(max_length - 1)
    for overlaps, failed, weight in segments:
        sums[: len(overlaps)] += weight * overlaps.cumsum()
        weights[: None if failed else len(overlaps)] += weight
        if failed:
            sums[len(overlaps) :] += weight * overlaps.sum()
    lengths = np.arange(2.0, max_length + 1)
    return Curve(lengths, sums / np.where(weights > 0, weights * (lengths - 1), np.nan))
