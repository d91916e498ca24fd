"""The suite's metrics. Each is a ratio of sums over runs, so a run's result is a numerator and a denominator."""

from dataclasses import dataclass

import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Float64Array
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.evaluation.runs import Run, find_start_index
from siam_tracker_core.evaluation.scoring.one_pass import MISSED_BELOW, score_clips
from siam_tracker_core.evaluation.suite.cases import Case
from siam_tracker_core.evaluation.suite.variants import Variant

Tally = dict[str, tuple[float, float]]  # metric: numerator and denominator
TrackerTallies = dict[str, Tally]  # by `Case.key`

METRICS = (
    "success",
    "mean_missed",
    "wrong_object",
    "absent_boxed",
    "ends_on_target",
    "lost_after_change",
    "mean_update_ms",
)
END_FRAMES, MIN_END_IOU = 10, 0.3  # a run ends on the target if most of its last visible frames reach this IoU
MIN_LOSS_FRAMES = 10  # consecutive missed frames that count as a loss
BOOTSTRAP_SAMPLES = 1000


def tally_run(variant: Variant, run: Run, unchanged_run: Run | None = None) -> Tally:
    """`lost_after_change` counts only if `unchanged_run`, on the variant's source, keeps the target in those frames."""
    scores = score_clips([variant], [run])
    ious = scores.sequences[variant.name].overlaps
    tally = {
        "success": (scores.figures["success"], 1.0),
        "mean_missed": (scores.figures["missed"], 1.0),
        "wrong_object": (scores.figures["wrong_object"], 1.0),
        "absent_boxed": (float(run.found[variant.absent].sum()), float(variant.absent.sum())),
        "ends_on_target": (float(np.median(ious[variant.visible][-END_FRAMES:]) >= MIN_END_IOU), 1.0),
    }
    if variant.change_index is not None and unchanged_run is not None:
        frames = slice(variant.change_index, len(variant))
        unchanged_ious = compute_iou(unchanged_run.reported_boxes[frames], variant.source.boxes[frames])
        if not _contains_loss(unchanged_ious < MISSED_BELOW):
            tally["lost_after_change"] = float(_contains_loss(ious[frames] < MISSED_BELOW)), 1.0
    if run.seconds is not None:
        update_seconds = run.seconds[find_start_index(variant) + 1 :]
        tally["mean_update_ms"] = 1000 * float(update_seconds.sum()), float(len(update_seconds))
    return tally


def _contains_loss(missed: BoolArray) -> bool:
    return bool(np.convolve(missed, np.ones(MIN_LOSS_FRAMES)).max() >= MIN_LOSS_FRAMES)


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value and its bootstrap samples. Differences between statistics of the same cases are paired."""

    value: float
    samples: Float64Array  # NaN if the value comes from a single unit, which shows no variance

    @property
    def standard_error(self) -> float:
        return float(self.samples.std())

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.samples - other.samples)


GroupStatistics = dict[str, dict[str, Statistic]]  # by group and metric, without the metrics that no run counts in


def compute_statistics(cases: list[Case], tallies: TrackerTallies) -> GroupStatistics:
    """Bayesian bootstrap (Rubin, 1981): each unit gets one random weight for all of its runs, in all groups."""
    units, unit_indices = np.unique([case.target.unit for case in cases], return_inverse=True)
    weights = np.random.default_rng(0).exponential(size=(BOOTSTRAP_SAMPLES, len(units)))[:, unit_indices]
    case_tallies = [tallies[case.key] for case in cases]
    counts = np.array([[tally.get(metric, (0, 0)) for tally in case_tallies] for metric in METRICS])
    statistics: GroupStatistics = {}
    for group in dict.fromkeys(case.group for case in cases):
        members = np.array([case.group == group for case in cases])
        statistics[group] = {}
        for metric, metric_counts in zip(METRICS, counts[:, members], strict=True):
            numerator, denominator = metric_counts.sum(axis=0).tolist()
            if denominator:
                sums = weights[:, members] @ metric_counts
                unit_count = len(set(unit_indices[members][metric_counts[:, 1] > 0]))
                samples = sums[:, 0] / sums[:, 1] if unit_count > 1 else np.full(BOOTSTRAP_SAMPLES, np.nan)
                statistics[group][metric] = Statistic(numerator / denominator, samples)
    return statistics
