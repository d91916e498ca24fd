import os
import platform
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from siam_tracker_core import Model, MultiTracker
from siam_tracker_core.backends.graphs import create_stress_inputs, find_graphs

from ..imaging.synthetic_images import draw_scene, is_on_target, shift_box

FORK_SCRIPT = """
import os, signal, sys
import numpy as np
from siam_tracker_core import Model

model = Model(backend="cpu", threads=2)
crops, sizes = np.zeros((4, *[model.bundle.template_px] * 2, 3), np.uint8), np.full((4, 2), 30, np.float32)
expected = model.backend.embed(crops, sizes)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
for count in (1, 4):
    assert (model.backend.embed(crops[:count], sizes[:count]) == expected[:count]).all()
del model
"""


@pytest.mark.parametrize("row_count", [1, 5])
def test_the_thread_count_does_not_change_the_outputs(row_count):
    single, threaded = (Model(backend="cpu", threads=threads) for threads in (1, 2))
    for graph, bundle in find_graphs(single.bundle).items():
        inputs = create_stress_inputs(bundle, graph, single.backend.run_graph, row_count)
        outputs = (model.backend.run_graph(graph, inputs) for model in (threaded, single))
        for actual, expected in zip(*outputs, strict=True):
            # ONNX Runtime's FP32 kernels for ARM sum in another order when threads split an operator.
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 if platform.machine() == "aarch64" else 0)


@pytest.mark.parametrize("threads", [2, 3])
def test_targets_that_are_partitioned_over_threads_give_the_same_results(threads):
    boxes = [(30 + 110 * index, 60 + 40 * index, 50, 50) for index in range(5)]
    trackers = [MultiTracker(backend="cpu", threads=count) for count in (1, threads)]
    for tracker in trackers:
        for index, box in enumerate(boxes):
            tracker.init(index, draw_scene(*boxes), box)
    for step in range(1, 13):
        frame = draw_scene(*(shift_box(box, 3 * step) for box in boxes))
        expected, actual = (tracker.update(frame) for tracker in trackers)
        assert list(actual) == list(range(5))
        for index, result in actual.items():
            assert result.box == pytest.approx(expected[index].box, abs=1 if platform.machine() == "aarch64" else 0)
            assert is_on_target(result.box, shift_box(boxes[index], 3 * step))


@pytest.mark.parametrize("error_type", [ValueError, KeyboardInterrupt])
def test_an_exception_is_raised_only_after_all_partitions_have_finished(error_type):
    finished_items, has_started = [], threading.Event()

    def process_partition(items):
        if items == [0]:
            assert has_started.wait(60)
            raise error_type
        has_started.set()
        time.sleep(0.2)
        finished_items.extend(items)
        return items

    with pytest.raises(error_type):
        Model(backend="cpu", threads=2).backend.map_partitions(process_partition, [0, 1])
    assert finished_items == [1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_can_use_and_release_a_threaded_model():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", FORK_SCRIPT], check=True, env=environment)
