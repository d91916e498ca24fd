"""The public trackers: one target, or several by id."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from numbers import Real
from typing import Any, Generic, TypeVar

import numpy as np

from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.common.arrays import Float64Array, Image
from siam_tracker_core.common.geometry import validate_box, validate_point
from siam_tracker_core.common.result import Result
from siam_tracker_core.imaging.crops import Frame, as_frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import AppearanceRequest
from siam_tracker_core.inference.scheduler import run_batched, run_steps
from siam_tracker_core.tracking.track import Track

Id = TypeVar("Id", bound=Hashable)

MAX_TARGET_COUNT = 1024


class _TrackerBase:
    def __init__(
        self,
        model: str | os.PathLike[str] | Model = DEFAULT_MODEL,
        backend: str = "auto",
        threads: int = 1,
        settings: Mapping[str, float] | None = None,
    ) -> None:
        """`model` is a shipped model's name, a bundle's directory, or a loaded Model to share, with its backend.

        `settings` overrides the bundle's TrackingSettings by name.
        """
        self.model = model if isinstance(model, Model) else Model(model, backend, threads)
        if backend not in ("auto", self.model.backend.name):
            raise ValueError(f"backend {backend!r} was requested, but the model runs on {self.model.backend.name!r}")
        self.settings = self.model.bundle.tracking.override(settings or {})

    @property
    def fingerprint(self) -> dict[str, Any]:
        """Everything that determines the results, to store beside them."""
        return {"files": self.model.file_digests, "settings": asdict(self.settings), "backend": self.model.backend.name}

    def _create_track(
        self, frame: Image | Frame, box: Sequence[float] | None, point: Sequence[float] | None, time_s: float | None
    ) -> tuple[Track, Result]:
        frame = as_frame(frame)
        _validate_time(time_s)
        if point is not None and box is not None:
            raise ValueError("init takes either a box or a point, got both")
        prompt = validate_box(box, *frame.size) if point is None else validate_point(point, *frame.size)
        return run_steps(self.model, Track.create(self.model, frame, prompt, self.settings, time_s))

    def _process_frame(
        self, frame: Image | Frame, tracks: Mapping[Id, Track], time_s: float | None
    ) -> dict[Id, Result]:
        frame = as_frame(frame)
        _validate_time(time_s)
        steps = {key: track.process_frame(frame, self.settings, time_s) for key, track in tracks.items()}
        return run_batched(self.model, steps)


class Tracker(_TrackerBase):
    """Follows one target. Frames are BGR uint8 arrays; boxes are (x, y, w, h) in pixels.

    `time_s` is the frame's timestamp in seconds. Frames without one count as 1/30 s apart.
    """

    _track: Track | None = None

    def init(
        self,
        frame: Image | Frame,
        box: Sequence[float] | None = None,
        *,
        point: Sequence[float] | None = None,
        time_s: float | None = None,
    ) -> Result:
        """Starts or restarts on the part of `box` inside the frame or, with a model that has masks, on an (x, y) point.

        A rejected argument leaves the old track unchanged.
        """
        self._track, result = self._create_track(frame, box, point, time_s)
        return result

    def update(self, frame: Image | Frame, time_s: float | None = None) -> Result:
        if self._track is None:
            raise ValueError("there is no target yet: call init(frame, box) before update(frame)")
        return self._process_frame(frame, {0: self._track}, time_s)[0]


class MultiTracker(_TrackerBase, Generic[Id]):
    """Follows several targets on one model. Each behaves as it would alone in a Tracker."""

    @cached_property
    def _tracks(self) -> dict[Id, Track]:
        return {}

    @property
    def ids(self) -> list[Id]:
        return list(self._tracks)

    def init(
        self,
        target_id: Id,
        frame: Image | Frame,
        box: Sequence[float] | None = None,
        *,
        point: Sequence[float] | None = None,
        time_s: float | None = None,
    ) -> Result:
        """Adds or restarts a target. A rejected argument leaves all tracks unchanged."""
        if target_id not in self._tracks and len(self._tracks) >= MAX_TARGET_COUNT:
            raise ValueError(f"cannot add target {target_id!r}: the limit is {MAX_TARGET_COUNT} targets")
        self._tracks[target_id], result = self._create_track(frame, box, point, time_s)
        return result

    def remove(self, target_id: Id) -> None:
        self._get_track(target_id)
        del self._tracks[target_id]

    def update(
        self, frame: Image | Frame, ids: Iterable[Id] | None = None, time_s: float | None = None
    ) -> dict[Id, Result]:
        """Advances all targets, or only those in `ids`."""
        return self._process_frame(frame, self._select_tracks(ids), time_s)

    def match_appearance(
        self, frame: Image | Frame, boxes: Sequence[Sequence[float]], ids: Iterable[Id] | None = None
    ) -> dict[Id, Float64Array]:
        """Each target's appearance similarity with each box, or 0 for a box that is more like one of its distractors.

        `settings.identity_above` is the threshold for a box at a found target's position, and
        `settings.regain_identity_above` for any other.
        """
        frame, tracks = as_frame(frame), self._select_tracks(ids)
        requests = [AppearanceRequest(frame, validate_box(box, *frame.size)) for box in boxes]
        embeddings = self.model.compute_embeddings(requests) if requests and tracks else []
        return {
            key: np.array([track.match_appearance(embedding, self.settings) for embedding in embeddings])
            for key, track in tracks.items()
        }

    def correct(self, target_id: Id, frame: Image | Frame, box: Sequence[float]) -> Result:
        """Moves a target onto a box that is known to show it. Unlike `init`, this keeps what the track has learned."""
        frame, track = as_frame(frame), self._get_track(target_id)
        return run_steps(self.model, track.correct(frame, validate_box(box, *frame.size), self.settings))

    def _select_tracks(self, ids: Iterable[Id] | None) -> dict[Id, Track]:
        return self._tracks if ids is None else {key: self._get_track(key) for key in ids}

    def _get_track(self, target_id: Id) -> Track:
        if target_id not in self._tracks:
            raise ValueError(f"there is no target with id {target_id!r}")
        return self._tracks[target_id]


def _validate_time(time_s: float | None) -> None:
    if time_s is not None and not (isinstance(time_s, Real) and math.isfinite(time_s)):
        raise ValueError(f"time_s must be a finite number of seconds, got {time_s!r}")
