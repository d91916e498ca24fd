"""A tracker's scores with their provenance, and their JSON form."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.benchmarks import Benchmark
from siam_tracker_core.evaluation.result_store import FORMAT_VERSION, read_manifest
from siam_tracker_core.evaluation.scoring.scores import Metrics, Scores
from siam_tracker_core.io.text_files import read_numbers


@dataclass(frozen=True)
class ScoredResult:
    benchmark: str
    tracker: str
    directory: Path
    scores: Scores
    manifest: dict[str, Any] | None  # weights, settings and versions, if `eval` made the results
    self_labelled: list[str]  # the sequences whose ground truth this tracker's model produced

    def to_json(self) -> dict[str, Any]:
        """The metrics are at the top level. Those without a value are null."""
        scores = self.scores
        return {
            "format_version": FORMAT_VERSION,
            "benchmark": self.benchmark,
            "tracker": self.tracker,
            "results": str(self.directory),
            **_summarize_scores(scores),
            "attributes": {name: _summarize_scores(each) for name, each in scores.attributes.items()},
            "per_sequence": {name: _convert_metrics(each.figures) for name, each in scores.sequences.items()},
            "curves": {
                name: {"x": curve.x.tolist(), "y": [convert_number(y) for y in curve.y.tolist()]}
                for name, curve in scores.curves.items()
            },
            "self_labelled": self.self_labelled,
            "run": self.manifest,
        }


def score_directories(
    benchmark: Benchmark, sequences: list[AnnotatedSequence], directories: list[Path]
) -> list[ScoredResult]:
    """Score each tracker's directory, in the order given."""
    manifests = [read_manifest(directory) for directory in directories]
    names = [
        str(manifest["tracker"]) if manifest else directory.resolve().name
        for directory, manifest in zip(directories, manifests, strict=True)
    ]
    scored_results = []
    for directory, manifest, name in zip(directories, manifests, names, strict=True):
        scores = benchmark.score_stored(sequences, directory)
        if manifest:  # Other toolkits' times have other units and meanings.
            seconds = np.concatenate([read_numbers(benchmark.layout.get_time_file(directory, s)) for s in sequences])
            scores.figures["update_ms"] = 1000 * float(np.nanmedian(seconds))
        self_labelled = find_self_labelled(sequences, manifest.get("fingerprint", {}) if manifest else {})
        tracker = name if names.count(name) == 1 else str(directory)
        scored_results.append(ScoredResult(benchmark.name, tracker, directory, scores, manifest, self_labelled))
    return scored_results


def find_self_labelled(sequences: list[AnnotatedSequence], fingerprint: Mapping[str, Any]) -> list[str]:
    """The names of the sequences that were labelled by a model that shares a file with the tracker's."""
    digests = set(fingerprint.get("files", {}).values())
    return [each.name for each in sequences if each.provenance and digests & set(each.provenance.files.values())]


def format_label_warning(tracker: str, sequence_names: list[str]) -> str:
    return (
        f"the model of {tracker} made the labels of {len(sequence_names)} of the sequences, such as "
        f"{sequence_names[0]}. Its scores there measure agreement with itself, and overstate its accuracy."
    )


def list_label_warnings(results: list[ScoredResult]) -> list[str]:
    return [format_label_warning(result.tracker, result.self_labelled) for result in results if result.self_labelled]


def _summarize_scores(scores: Scores) -> dict[str, float | None]:
    return {"sequences": len(scores.sequences), **_convert_metrics(scores.figures)}


def _convert_metrics(metrics: Metrics) -> dict[str, float | None]:
    return {name: convert_number(value) for name, value in metrics.items()}


def convert_number(value: float) -> float | None:
    """JSON has null in place of NaN and infinity."""
    return value if math.isfinite(value) else None
