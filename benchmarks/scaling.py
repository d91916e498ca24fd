"""How the time of one update grows with the frame size, with the number of targets, and after a loss.

    python benchmarks/scaling.py

The cases "host" play the network's outputs back, which leaves the part of an update that a GPU does not speed up.
"""

from collections import deque
from collections.abc import Callable
from itertools import cycle, islice

import cv2
import numpy as np

from siam_tracker_core import Model, MultiTracker
from siam_tracker_core.evaluation.reporting.terminal import Table, print_table
from siam_tracker_core.evaluation.timing import INTERLEAVE_FRAMES, summarize_durations, time_calls
from siam_tracker_core.io.demo_clip import generate_demo_clip

ROUND_COUNT = 10


def create_case(model: Model, scale: int = 1, target_count: int = 1, absent: bool = False) -> Callable[[], list[float]]:
    """A function that times a round of updates on the demo clip's first frames, played forward and backward."""
    frames, boxes = zip(*islice(generate_demo_clip(), 12), strict=True)
    frames = [cv2.resize(frame, None, fx=scale, fy=scale) for frame in frames]
    tracker: MultiTracker[int] = MultiTracker(model)
    for target_id in range(target_count):
        tracker.init(target_id, frames[0], np.multiply(boxes[0], scale))
    if absent:
        frames = [np.ascontiguousarray(np.tile(frame[:, 240 * scale : 400 * scale], (1, 4, 1))) for frame in frames]
    stream = cycle(frames + frames[::-1])

    def time_round() -> list[float]:
        results, durations_s = time_calls(tracker.update, islice(stream, INTERLEAVE_FRAMES))
        assert all(result.found != absent for result in results[-1].values()), "the tracker is in the wrong state"
        return durations_s

    time_round()  # warm-up, in which an absent target becomes lost
    return time_round


def create_host_case(target_count: int) -> Callable[[], list[float]]:
    """Two equal trackers take turns. The first records the network's outputs, and the second is timed on those."""
    recorder, player, outputs = Model(backend="cpu"), Model(backend="cpu"), deque()
    run_graph = recorder.backend.run_graph

    def record_outputs(graph, inputs):
        outputs.append(run_graph(graph, inputs))
        return outputs[-1]

    recorder.backend.run_graph, player.backend.run_graph = record_outputs, lambda *_: outputs.popleft()
    record_round, play_round = (create_case(model, target_count=target_count) for model in (recorder, player))

    def time_round() -> list[float]:
        record_round()
        return play_round()

    return time_round


def main() -> None:
    cv2.setNumThreads(1)
    model = Model(backend="cpu")
    cases = {
        "640x360": create_case(model),
        "3840x2160": create_case(model, scale=6),
        "lost, 640x360": create_case(model, absent=True),
        "lost, 3840x2160": create_case(model, scale=6, absent=True),
        "8 targets": create_case(model, target_count=8),
        "32 targets": create_case(model, target_count=32),
        "32 targets, 2 threads": create_case(Model(backend="cpu", threads=2), target_count=32),
        "host": create_host_case(1),
        "host, 8 targets": create_host_case(8),
    }
    durations_s: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUND_COUNT):
        for name, time_round in cases.items():
            durations_s[name] += time_round()
    means_ms = {name: summarize_durations(durations).mean_ms for name, durations in durations_s.items()}
    rows = [[name, f"{mean_ms:.2f}", f"{mean_ms / means_ms['640x360']:.2f}"] for name, mean_ms in means_ms.items()]
    print_table(Table("One update", ["Case", "Mean ms", "Ratio"], rows))


if __name__ == "__main__":
    main()
