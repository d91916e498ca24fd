"""The trackers of an evaluation, as picklable factories that each worker process calls for itself."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.evaluation.baselines import OpenCVTracker
from siam_tracker_core.evaluation.runs import SingleTracker
from siam_tracker_core.inference.model import Model
from siam_tracker_core.tracking.tracker import Tracker

BASELINE_PREFIX = "opencv:"


class FingerprintedTracker(SingleTracker, Protocol):
    @property
    def fingerprint(self) -> Mapping[str, object]:
        """Everything that determines the tracker's output, as JSON values. Results are stored under its hash."""


@dataclass(frozen=True)
class TrackerSpec:
    name: str
    build: Callable[[], FingerprintedTracker]  # must pickle: a class, a module's function, or a `partial` of one


@dataclass(frozen=True)
class TrackerFactory:
    """Creates trackers that share one model, which each process loads once."""

    model_name: str  # `default`, a shipped model's name, or a bundle's directory
    backend: str = "auto"
    threads: int = 1

    @cached_property
    def model(self) -> Model:
        return Model(DEFAULT_MODEL if self.model_name == "default" else self.model_name, self.backend, self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), astuple(self)  # without the loaded model, which does not pickle

    def create_tracker(self, settings: Mapping[str, float]) -> Tracker:
        return Tracker(self.model, settings=settings)

    def create_spec(self, settings: Mapping[str, float]) -> TrackerSpec:
        path = Path(self.model_name).absolute()
        model_label = f"{path.parent.name}-bundle" if path.name == "bundle" else path.name  # each run has a `bundle`
        name = " ".join([model_label, *format_settings(settings)])
        return TrackerSpec(name, partial(self.create_tracker, dict(settings)))


def format_settings(settings: Mapping[str, float]) -> list[str]:
    return [f"{name}={value:g}" for name, value in settings.items()]


def create_tracker_specs(
    names: list[str],
    backend: str = "auto",
    threads: int = 1,
    settings: Mapping[str, float] | None = None,
    baseline_directory: Path | None = None,
) -> list[TrackerSpec]:
    """Each name is `default`, a model's name or directory, or `opencv:` and one of OpenCV's trackers."""
    if settings and all(name.startswith(BASELINE_PREFIX) for name in names):
        raise ValueError("OpenCV's trackers take no settings")
    return [
        TrackerSpec(name, partial(OpenCVTracker, name.removeprefix(BASELINE_PREFIX), baseline_directory))
        if name.startswith(BASELINE_PREFIX)
        else TrackerFactory(name, backend, threads).create_spec(settings or {})
        for name in names
    ]
