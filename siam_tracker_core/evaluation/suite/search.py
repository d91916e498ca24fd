"""Coordinate search over the tracking settings, which accepts a step only if its gain exceeds the noise."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.evaluation.suite.cases import Case
from siam_tracker_core.evaluation.suite.tallies import BOOTSTRAP_SAMPLES, METRICS, GroupStatistics, Statistic

Overrides = dict[str, float]

DEFAULT_WEIGHTS = {
    "success": 1.0,
    "wrong_object": -1.0,
    "absent_boxed": -0.2,
    "ends_on_target": 0.1,
    "lost_after_change": -0.1,
}
INITIAL_STEP = 0.3  # as a fraction of a setting's scale
MIN_UNITS = 3


class Trial(NamedTuple):
    changes: Overrides  # to the best settings before the round
    gain: Statistic


class Round(NamedTuple):
    trials: list[Trial]
    best: Overrides  # all changes to the initial settings so far


def check_unit_count(cases: list[Case]) -> None:
    """With too few units in a split, every difference would look significant."""
    if (unit_count := len({case.target.unit for case in cases})) < MIN_UNITS:
        raise ValueError(
            f"tuning needs at least {MIN_UNITS} clips or sequences in each split; "
            f"{cases[0].target.split} has {unit_count}"
        )


def create_weights(overrides: Mapping[str, float]) -> dict[str, float]:
    for metric, weight in overrides.items():
        if metric not in METRICS or not math.isfinite(weight):
            raise ValueError(f"a weight must be finite and for one of {', '.join(METRICS)}; got {metric}={weight:g}")
    return {**DEFAULT_WEIGHTS, **overrides}


def compute_objective(statistics: GroupStatistics, weights: Mapping[str, float]) -> Statistic:
    """The weighted sum of the metrics, averaged over the groups. Higher is better."""
    value, samples = 0.0, np.zeros(BOOTSTRAP_SAMPLES)
    for row in statistics.values():
        for metric in row.keys() & weights.keys():
            value += weights[metric] * row[metric].value
            samples += weights[metric] * np.nan_to_num(row[metric].samples, nan=row[metric].value)
    return Statistic(value / len(statistics), samples / len(statistics))


def search_settings(
    initial: TrackingSettings,
    parameters: Mapping[str, list[float]],
    evaluate: Callable[[list[Overrides]], list[Statistic]],
    round_count: int,
) -> Iterator[Round]:
    """Each round changes one setting at a time, and keeps the best significant change or all of them together.

    `parameters` has the values to try for each setting, or an empty list for one step down and one up; without any
    entry, all settings are searched. A round without a significant change halves the step. `evaluate` gives the
    objective for each set of changes to `initial`.
    """
    for name, values in parameters.items():
        for value in values or [getattr(initial, name, 0)]:
            initial.override({name: value})  # rejects an unknown name or a value out of range
    parameters = parameters or {field.name: [] for field in fields(initial)}
    objectives: dict[TrackingSettings, Statistic] = {}
    best: Overrides = {}
    step = INITIAL_STEP

    def run_trials(changes: list[Overrides]) -> list[Trial]:
        candidates = {initial.override(best | each): best | each for each in [{}, *changes]}
        if pending := {settings: each for settings, each in candidates.items() if settings not in objectives}:
            objectives.update(zip(pending, evaluate(list(pending.values())), strict=True))
        baseline = objectives[initial.override(best)]
        return [Trial(each, objectives[initial.override(best | each)] - baseline) for each in changes]

    for _ in range(round_count):
        current = initial.override(best)
        steps = [
            {name: value}
            for name, values in parameters.items()
            for value in values or _compute_neighbors(current, name, step)
        ]
        trials = run_trials(_filter_changes(current, steps))
        accepted = sorted((t for t in trials if t.gain.value > t.gain.standard_error), key=lambda t: t.gain.value)
        # In ascending order of gain, so that a setting with several accepted values gets its best one.
        combined = {name: value for trial in accepted for name, value in trial.changes.items()}
        combined_trials = run_trials(_filter_changes(current, [combined])) if len(combined) > 1 else []
        if accepted:
            best = best | max(accepted + combined_trials, key=lambda trial: trial.gain.value).changes
        else:
            step /= 2
        yield Round(trials + combined_trials, best)


def _compute_neighbors(settings: TrackingSettings, name: str, step: float) -> list[float]:
    """One step down and one up. The scale is the value itself, because many ranges are only generous limits."""
    metadata = next(field.metadata for field in fields(settings) if field.name == name)
    value, low, high = getattr(settings, name), metadata["low"], metadata["high"]
    distance = step * min(abs(value) or 1, high - low)
    neighbors: list[float]
    if isinstance(value, int):
        neighbors = [value + sign * max(round(distance), 1) for sign in (-1, 1)]
    else:
        neighbors = [float(f"{value + sign * distance:.3g}") for sign in (-1, 1)]
    return [min(max(neighbor, low), high) for neighbor in neighbors]


def _filter_changes(settings: TrackingSettings, changes: list[Overrides]) -> list[Overrides]:
    """The changes that give valid settings that differ from `settings`."""
    valid = []
    for each in changes:
        with suppress(ValueError):
            if settings.override(each) != settings:
                valid.append(each)
    return valid
