"""The suite's statistics as tables and JSON, and the file that stores tallies for later comparisons."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from siam_tracker_core.common.errors import format_error
from siam_tracker_core.evaluation.reporting.scored_results import convert_number
from siam_tracker_core.evaluation.reporting.tables import format_metric, get_heading
from siam_tracker_core.evaluation.reporting.terminal import Table
from siam_tracker_core.evaluation.result_files import write_text
from siam_tracker_core.evaluation.suite.cases import Case
from siam_tracker_core.evaluation.suite.tallies import METRICS, GroupStatistics, Statistic, TrackerTallies

FORMAT_VERSION = 1


def create_tables(cases: list[Case], statistics: Mapping[str, GroupStatistics]) -> list[Table]:
    """Each tracker's metrics, and the other trackers' paired differences from the first."""
    (first_name, first), *others = statistics.items()
    differences = {
        name: {
            group: {metric: value - first[group][metric] for metric, value in row.items() if metric in first[group]}
            for group, row in groups.items()
        }
        for name, groups in others
    }
    splits = " and ".join(sorted({case.target.split for case in cases}, reverse=True))
    return [
        _create_table(f"Splits: {splits}; ± is the standard error", cases, statistics, signed=False),
        _create_table(f"Difference from {first_name}", cases, differences, signed=True),
    ]


def _create_table(title: str, cases: list[Case], statistics: Mapping[str, GroupStatistics], signed: bool) -> Table:
    def format_cell(metric: str, value: Statistic | None) -> str:
        if value is None:
            return "-"
        return f"{format_metric(metric, value.value, signed)} ±{format_metric(metric, value.standard_error)}"

    rows = [
        [f"{group}: {name}", str(run_count), *(format_cell(metric, groups[group].get(metric)) for metric in METRICS)]
        for group, run_count in Counter(case.group for case in cases).items()
        for name, groups in statistics.items()
    ]
    return Table(title, ["Group: tracker", "Runs", *map(get_heading, METRICS)], rows)


def convert_to_json(statistics: GroupStatistics) -> dict[str, Any]:
    return {
        group: {
            metric: {"value": value.value, "standard_error": convert_number(value.standard_error)}
            for metric, value in row.items()
        }
        for group, row in statistics.items()
    }


def check_output_path(path: Path) -> None:
    """Called before a long run. The suffix keeps a mistyped path from replacing a box file."""
    if path.suffix.lower() != ".json" or path.is_dir():
        raise ValueError(f"the file for the results must end in .json, got {path}")


def save_tallies(path: Path, tallies: Mapping[str, TrackerTallies]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, "trackers": tallies}))


def load_tallies(path: Path, cases: list[Case]) -> dict[str, TrackerTallies]:
    """The stored trackers' tallies for `cases`, each named after the file and the tracker.

    The update times are left out: those of another process, under another load, are not comparable.
    """
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] != FORMAT_VERSION:
            raise ValueError(f"it has format {stored['format_version']}, and this release reads {FORMAT_VERSION}")
        trackers = {
            f"{path.stem}/{name}": {
                key: {
                    metric: (float(total), float(count))
                    for metric, (total, count) in tally.items()
                    if metric != "mean_update_ms"
                }
                for key, tally in tallies.items()
            }
            for name, tallies in stored["trackers"].items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a file that suite --save wrote: {format_error(error)}") from None
    keys = {case.key for case in cases}
    for tallies in trackers.values():
        if missing := keys - tallies.keys():
            raise ValueError(
                f"{path} lacks {len(missing)} runs, such as {min(missing)!r}: it was saved with other sets, groups, "
                "variant options or ground truth"
            )
    return trackers
