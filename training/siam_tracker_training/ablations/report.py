"""Our metrics beside the papers', as Markdown."""

from __future__ import annotations

from statistics import fmean, stdev

from siam_tracker_core.evaluation.scoring.scores import Metrics
from siam_tracker_training.ablations.tables import Table


def format_table(table: Table, metrics: dict[str, list[Metrics]]) -> str:
    """`metrics` has each row's scores for each seed. The benchmark's main metric is the one shown."""
    main = next(iter(metrics[table.rows[0].name][0]))
    values = {name: [each[main] for each in seeds] for name, seeds in metrics.items()}
    lines = [["Row", f"Ours: {main}", "Against the first row", *(f"Paper: {name}" for name in table.published_names)]]
    for row in table.rows:
        own = values[row.name]
        spread = f" ± {stdev(own):.3f}" if len(own) > 1 else ""
        comparison = "" if row is table.rows[0] else _format_comparison(own, values[table.rows[0].name])
        published = ["" if value is None else f"{value:.3f}" for value in row.published]
        lines.append([row.name, f"{fmean(own):.3f}{spread}", comparison, *published])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) for line in lines)
    return f"## {table.title}\n\n" + "".join(f"| {line} |\n" for line in padded)


def _format_comparison(own: list[float], first: list[float]) -> str:
    gain = fmean(own) - fmean(first)
    if len(own) < 2:
        return f"{gain:+.3f}, spread unknown"
    if abs(gain) <= stdev(own) + stdev(first):
        return f"{gain:+.3f}, within the spread"
    return f"{gain:+.3f}, {'agrees with' if gain > 0 else 'contradicts'} the paper"
