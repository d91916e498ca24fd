"""Curves and means that several protocols share."""

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import Run

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)


def compute_fraction_above(values: Float64Array, thresholds: Float64Array) -> Float64Array:
    """For each threshold, the fraction of values greater than it. The values hold no NaN."""
    return 1 - compute_fraction_within(values, thresholds)


def compute_fraction_within(values: Float64Array, thresholds: Float64Array) -> Float64Array:
    """For each threshold, the fraction of values at or below it. NaN is within none."""
    return np.searchsorted(np.sort(values), thresholds, side="right") / len(values)


def compute_nanmean(values: Float64Array) -> float:
    """The mean of the values that are not NaN."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else float("nan")


def group_repeats(sequences: list[AnnotatedSequence], runs: list[Run]) -> dict[AnnotatedSequence, list[Run]]:
    """The runs of each sequence. A tracker that was run several times comes with that sequence listed as often."""
    groups: dict[AnnotatedSequence, list[Run]] = {}
    for sequence, run in zip(sequences, runs, strict=True):
        groups.setdefault(sequence, []).append(run)
    return groups
