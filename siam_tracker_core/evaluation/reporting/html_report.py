"""A self-contained HTML file: tables, plots, and each sequence's overlap over time."""

import base64
import json
from itertools import cycle
from pathlib import Path
from typing import Any

import jinja2

from siam_tracker_core.datasets.otb_metadata import ATTRIBUTE_NAMES
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.reporting import plots, tables
from siam_tracker_core.evaluation.reporting.scored_results import ScoredResult, list_label_warnings
from siam_tracker_core.evaluation.reporting.terminal import escape_surrogates
from siam_tracker_core.evaluation.result_files import write_text
from siam_tracker_core.evaluation.scoring.scores import Scores, get_primary_metric

# Okabe and Ito's colors, which stay apart for color-blind readers.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")


def write_report(path: Path, sequences: list[AnnotatedSequence], scored_results: list[ScoredResult]) -> None:
    """The sequences are ordered by the first tracker's scores, the worst first."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the report's name must end in .html, got {path}")
    colors = {result.tracker: color for result, color in zip(scored_results, cycle(_COLORS))}
    scores = {result.tracker: result.scores for result in scored_results}
    first = scored_results[0].scores
    worst_first = sorted(sequences, key=lambda sequence: get_primary_metric(first.sequences[sequence.name].figures))
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(template).render(
        summary=tables.create_summary_table(scored_results),
        attribute_table=tables.create_attribute_table(scored_results),
        warnings=list_label_warnings(scored_results),
        colors=colors,
        plots=[_create_plot(kind, tables.get_heading(kind), scores, colors) for kind in first.curves],
        attribute_plots=[
            _create_plot(
                "success",
                ATTRIBUTE_NAMES.get(name, name),
                {tracker: each.attributes[name] for tracker, each in scores.items()},
                colors,
            )
            for name in first.attributes
        ],
        timelines=[_create_timeline(sequence, scores) for sequence in worst_first],
        timeline_width=plots.TIMELINE_STEPS,
        manifests={
            s.tracker: json.dumps(s.manifest, indent=2, ensure_ascii=False) for s in scored_results if s.manifest
        },
    )
    write_text(path, escape_surrogates(page))


def _create_plot(kind: str, title: str, scores: dict[str, Scores], colors: dict[str, str]) -> dict[str, Any]:
    metric = kind if kind in next(iter(scores.values())).figures else "ao"  # GOT-10k's success curve stands for AO.
    ranked = sorted(scores, key=lambda tracker: -scores[tracker].figures[metric])
    svg = plots.plot_curves(kind, [scores[name].curves[kind] for name in ranked], [colors[name] for name in ranked])
    legend = {name: tables.format_metric(metric, scores[name].figures[metric]) for name in ranked}
    return {"title": title, "svg": base64.b64encode(svg).decode(), "legend": legend}


def _create_timeline(sequence: AnnotatedSequence, scores: dict[str, Scores]) -> dict[str, Any]:
    lines = {}
    for tracker, tracker_scores in scores.items():
        each = tracker_scores.sequences[sequence.name]
        metrics = [
            f"{tables.get_heading(name)} {tables.format_metric(name, value)}" for name, value in each.figures.items()
        ]
        lines[tracker] = {"path": plots.create_timeline_path(each.overlaps), "metrics": metrics}
    return {"sequence": sequence, "absent": plots.create_shaded_path(sequence.absent), "lines": lines}
