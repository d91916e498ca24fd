"""Trains and scores the rows of the ablation tables. Finished runs and results are reused."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from siam_tracker_core.bundle import MANIFEST, Bundle, load_bundle
from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.evaluation.benchmarks import find_benchmark
from siam_tracker_core.evaluation.result_store import compute_sequence_hash
from siam_tracker_core.evaluation.runner import run_benchmark
from siam_tracker_core.evaluation.scoring.scores import Metrics
from siam_tracker_core.evaluation.tracker_specs import create_tracker_specs
from siam_tracker_training.ablations.report import format_table
from siam_tracker_training.ablations.tables import TABLES, Row
from siam_tracker_training.config import TrainConfig
from siam_tracker_training.engine.loop import RESUMABLE_KEYS, train

FORMAT_VERSION = 1
DEFAULT_SEEDS = (0, 1, 2)
# At these defaults the keys are left out of a run's name, so that runs from releases without them keep their names.
UNHASHED_DEFAULTS = {"distill_from": None, "task": "tracker", "data.augment.distractor": 0.0}

logger = logging.getLogger(__name__)


def run_ablations(
    base: TrainConfig,
    validation: Path,
    output_directory: Path,
    tables: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    benchmark: str = "clips",
    workers: int | None = None,
) -> str:
    """The report. `output_directory` gets it as `ablations.md`, and every seed's metrics as `ablations.json`."""
    tables, seeds = tables or list(TABLES), seeds or DEFAULT_SEEDS
    _check_request(tables, seeds)
    evaluator = _Evaluator(benchmark, validation, output_directory / "results", workers)
    rows = [(name, row) for name in dict.fromkeys(tables) for row in TABLES[name].rows]
    metrics: dict[str, dict[str, list[Metrics]]] = {name: {} for name, _ in rows}
    runs = []
    for seed in seeds:
        for name, row in rows:
            logger.info("%s: %s, seed %d", name, row.name, seed)
            bundle = _train_or_load(create_row_config(base, row, seed), output_directory / "runs")
            settings = base.tracking | row.get_tracking_overrides(bundle.tracking.override(base.tracking))
            scores = evaluator.score(bundle, settings)
            metrics[name].setdefault(row.name, []).append(scores)
            run = bundle.directory.parent.name
            runs.append({"table": name, "row": row.name, "seed": seed, "run": run, "settings": settings, **scores})
    scale = (
        f"Network: {', '.join(f'{key} {value}' for key, value in bundle.network.items())}.\n"
        f"Each run: {bundle.origin['pairs']:,} pairs from {', '.join(bundle.origin['data'])}.\n"
        f"Scored on {len(evaluator.sequences)} sequences of {validation.resolve().name}, by the {benchmark} protocol.\n"
        f"Seeds: {', '.join(map(str, seeds))}. Our figures are their mean ± standard deviation.\n"
    )
    report = "\n".join(["# Ablations\n", scale, *(format_table(TABLES[name], metrics[name]) for name in metrics)])
    stored = {"format_version": FORMAT_VERSION, "benchmark": benchmark, "config": asdict(base), "runs": runs}
    for name, text in {"ablations.json": json.dumps(stored, indent=2) + "\n", "ablations.md": report}.items():
        with write_atomically(output_directory / name) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
    return report


def create_row_config(base: TrainConfig, row: Row, seed: int) -> TrainConfig:
    changes: dict[str, Any] = row.objective
    return replace(base, objective=replace(base.objective, **changes), seed=seed)


def compute_run_name(config: TrainConfig) -> str:
    """Equal for configs that train the same weights, so that rows share their runs."""
    settings = asdict(config)
    for name in {*RESUMABLE_KEYS, *UNHASHED_DEFAULTS} - {"steps"}:  # the schedule follows the number of steps
        *section_names, key = name.split(".")
        section = reduce(getitem, section_names, settings)
        if name in RESUMABLE_KEYS or section[key] == UNHASHED_DEFAULTS[name]:
            del section[key]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:10]
    objective = config.objective
    labels = f"{objective.inner_shape}-{objective.outer_shape}" if objective.labels == "shapes" else objective.labels
    return f"{objective.box_loss}-{labels}-seed{config.seed}-{digest}"


def _train_or_load(config: TrainConfig, runs: Path) -> Bundle:
    directory = runs / compute_run_name(config)
    if (directory / "bundle" / MANIFEST).is_file():  # a run writes its bundle last
        return load_bundle(directory / "bundle")
    return train(config, directory)


def _check_request(tables: Sequence[str], seeds: Sequence[int]) -> None:
    if not set(tables) <= TABLES.keys():
        raise ValueError(f"tables must be among {', '.join(TABLES)}; got {list(tables)}")
    if min(seeds) < 0 or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must differ and not be negative; got {list(seeds)}")
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise ValueError("ablations run in one process: to use several GPUs, start one command for each seed")


class _Evaluator:
    def __init__(self, benchmark: str, dataset: Path, results: Path, workers: int | None) -> None:
        self._benchmark = find_benchmark(benchmark)
        self._dataset, self._results, self._workers = dataset, results, workers
        self.sequences = self._benchmark.load(dataset)
        for sequence in self.sequences:
            if sequence.withheld:
                raise ValueError(f"{sequence.box_file} has no ground truth to score against: use a validation split")
            compute_sequence_hash(sequence)  # names missing frames now, not after the first training run

    def score(self, bundle: Bundle, settings: dict[str, float]) -> Metrics:
        specs = create_tracker_specs([str(bundle.directory)], settings=settings)
        (directory,) = run_benchmark(
            self._benchmark, self._dataset, self.sequences, specs, self._results, workers=self._workers
        )
        return self._benchmark.score_stored(self.sequences, directory).figures
