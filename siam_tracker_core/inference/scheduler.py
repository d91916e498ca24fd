"""Runs many tracks' steps side by side, with one backend call for each round of requests."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import Request, Steps, Value

Key = TypeVar("Key", bound=Hashable)


def run_batched(model: Model, steps: Mapping[Key, Steps[Value]]) -> dict[Key, Value]:
    """Returns each generator's value, in the order of `steps`.

    Each of the backend's threads takes a partition, so that one's host work overlaps another's network time.
    """
    return dict(
        model.backend.map_partitions(lambda items: _run_rounds(model, dict(items)).items(), list(steps.items()))
    )


def _run_rounds(model: Model, steps: Mapping[Key, Steps[Value]]) -> dict[Key, Value]:
    """A round serves every pending request of one type.

    `Model.handlers` lists the types in the order in which a frame needs them, so a track that is ahead waits for the
    others, and the round count does not grow with the track count.
    """
    pending: dict[Key, Sequence[Request]] = {}
    values: dict[Key, Value] = {}

    def resume(key: Key, responses: Any) -> None:
        try:
            pending[key] = steps[key].send(responses)
        except StopIteration as finished:
            values[key] = finished.value

    for key in steps:
        resume(key, None)
    while pending:
        for request_type, handler in model.handlers.items():
            if keys := [key for key, requests in pending.items() if type(requests[0]) is request_type]:
                responses = iter(handler([request for key in keys for request in pending[key]]))
                for key in keys:
                    resume(key, list(islice(responses, len(pending.pop(key)))))
                break
        else:
            raise TypeError(f"the model has no handler for {type(next(iter(pending.values()))[0]).__name__}")
    return {key: values[key] for key in steps}


def run_steps(model: Model, steps: Steps[Value]) -> Value:
    return run_batched(model, {0: steps})[0]
