"""Metrics as rows of text, for the terminal and the HTML report."""

import math

from siam_tracker_core.datasets.otb_metadata import ATTRIBUTE_NAMES
from siam_tracker_core.evaluation.reporting.scored_results import ScoredResult
from siam_tracker_core.evaluation.reporting.terminal import Table
from siam_tracker_core.evaluation.scoring.scores import Scores, get_primary_metric

# Metric: its heading and its format.
_COLUMNS = {
    "success": ("Success", ".3f"),
    "precision": ("Precision", ".3f"),
    "normalised_precision": ("Norm. precision", ".3f"),
    "centre_error_px": ("Error, px", ".1f"),
    "missed": ("Missed", ".1%"),
    "mean_missed": ("Missed, mean", ".1%"),
    "wrong_object": ("Wrong object", ".1%"),
    "absent_boxed": ("Absent, boxed", ".1%"),
    "ends_on_target": ("Ends on target", ".0%"),
    "lost_after_change": ("Lost after change", ".0%"),
    "eao": ("EAO", ".3f"),
    "accuracy": ("Accuracy", ".3f"),
    "robustness": ("Robustness", ".3f"),
    "failures": ("Failures", ".4g"),
    "mean_overlap": ("Mean overlap", ".3f"),
    "ao": ("AO", ".3f"),
    "sr50": ("SR 0.5", ".3f"),
    "sr75": ("SR 0.75", ".3f"),
    "f_score": ("F", ".3f"),
    "recall": ("Recall", ".3f"),
    "threshold": ("Threshold", ".3g"),
    "update_ms": ("Update, ms", ".2f"),
    "mean_update_ms": ("Mean ms", ".2f"),
}


def get_heading(metric: str) -> str:
    return _COLUMNS[metric][0]


def format_metric(metric: str, value: float, signed: bool = False) -> str:
    return "-" if math.isnan(value) else format(value, "+" * signed + _COLUMNS[metric][1])


def create_summary_table(results: list[ScoredResult]) -> Table:
    """A row for each tracker, the best first."""
    metrics = list(dict.fromkeys(metric for result in results for metric in result.scores.figures))
    rows = [
        [result.tracker, *(format_metric(metric, result.scores.figures.get(metric, math.nan)) for metric in metrics)]
        for result in _rank_results(results)
    ]
    sequence_count = len(results[0].scores.sequences)
    title = f"{results[0].benchmark}, {sequence_count} sequence{'s' * (sequence_count != 1)}"
    return Table(title, ["Tracker", *map(get_heading, metrics)], rows)


def create_attribute_table(results: list[ScoredResult]) -> Table:
    """A row for each attribute, and a column for each tracker."""

    def format_cell(scores: Scores) -> str:
        return " / ".join(format_metric(metric, scores.figures[metric]) for metric in ("success", "precision"))

    ranked = _rank_results(results)
    rows = [
        [
            f"{name:3} {ATTRIBUTE_NAMES.get(name, '')}",
            str(len(scores.sequences)),
            *(format_cell(result.scores.attributes[name]) for result in ranked),
        ]
        for name, scores in ranked[0].scores.attributes.items()
    ]
    headings = ["Attribute", "Sequences", *(result.tracker for result in ranked)]
    return Table("Success / precision by attribute", headings, rows)


def _rank_results(results: list[ScoredResult]) -> list[ScoredResult]:
    return sorted(results, key=lambda result: -get_primary_metric(result.scores.figures))
