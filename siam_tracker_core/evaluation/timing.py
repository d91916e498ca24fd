"""The timing loop, and the comparison of trackers' update times on the same frames."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box
from siam_tracker_core.evaluation.runs import SingleTracker

Input = TypeVar("Input")
Output = TypeVar("Output")

# Trackers alternate on batches of this many frames, so that a change in the machine's speed affects them equally.
INTERLEAVE_FRAMES = 20


class Timing(NamedTuple):
    updates: int
    mean_ms: float
    median_ms: float
    p99_ms: float


def time_calls(function: Callable[[Input], Output], inputs: Iterable[Input]) -> tuple[list[Output], list[float]]:
    """The output and the wall time in seconds of each call. Producing the inputs is not timed."""
    outputs, durations_s = [], []
    for value in inputs:
        start_s = perf_counter()
        output = function(value)
        durations_s.append(perf_counter() - start_s)
        outputs.append(output)
    return outputs, durations_s


def summarize_durations(durations_s: list[float]) -> Timing:
    durations_ms = np.array(durations_s) * 1000
    return Timing(len(durations_ms), float(durations_ms.mean()), *np.percentile(durations_ms, (50, 99)).tolist())


def time_updates(
    trackers: Mapping[str, SingleTracker], clips: Iterable[tuple[Iterable[Image], Box]]
) -> dict[str, Timing]:
    """Each clip is its frames and the target's box in the first one. Decoding and `init` are not timed."""
    durations_s: dict[str, list[float]] = {name: [] for name in trackers}
    for frames, box in clips:
        remaining_frames = iter(frames)
        first_frame = next(remaining_frames)
        for tracker in trackers.values():
            tracker.init(first_frame, box)
        while batch := list(islice(remaining_frames, INTERLEAVE_FRAMES)):
            for name, tracker in trackers.items():
                durations_s[name] += time_calls(tracker.update, batch)[1]
    if not all(durations_s.values()):
        raise ValueError("there is nothing to time: no clip has a second frame")
    return {name: summarize_durations(durations) for name, durations in durations_s.items()}
