"""What every protocol's scoring returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from siam_tracker_core.common.arrays import Float64Array

Metrics = dict[str, float]


@dataclass(frozen=True, eq=False)
class Curve:
    x: Float64Array
    y: Float64Array
    averaged_over: tuple[float, float] | None = None  # the range of x that gives the metric, if not all of it


@dataclass(frozen=True, eq=False)
class SequenceScores:
    figures: Metrics  # the first one ranks the sequences, higher being better
    overlaps: Float64Array  # for each frame; NaN where the protocol does not score


@dataclass(frozen=True, eq=False)
class Scores:
    """One tracker on one dataset. A metric without any frame to compute it from is NaN."""

    figures: Metrics  # the first one ranks the trackers, higher being better
    curves: dict[str, Curve] = field(default_factory=dict)
    sequences: dict[str, SequenceScores] = field(default_factory=dict)
    attributes: dict[str, Scores] = field(default_factory=dict)  # the same over the sequences with each attribute


def get_primary_metric(metrics: Metrics) -> float:
    """The value to rank by, with NaN as 0."""
    value = next(iter(metrics.values()))
    return 0.0 if math.isnan(value) else value
