import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from siam_tracker_core.evaluation import BENCHMARKS, result_store
from siam_tracker_core.evaluation.runner import run_benchmark
from siam_tracker_core.evaluation.tracker_specs import TrackerSpec, create_tracker_specs

from ..datasets.synthetic_clips import create_boxes, save_clip, save_frames, save_table
from .helpers import ThresholdTracker


@pytest.fixture
def run_specs(tmp_path):
    """Runs specs on three clips, of 5, 4 and 3 frames."""
    for name, frames in (("a", 3), ("b", 4), ("c", 5)):
        save_clip(tmp_path / "data" / name, create_boxes(frames))

    def run(specs, directory_name="out", workers=1, **options):
        benchmark, dataset = BENCHMARKS["clips"], tmp_path / "data"
        sequences = benchmark.load(dataset)
        return run_benchmark(
            benchmark, dataset, sequences, specs, tmp_path / directory_name, workers=workers, **options
        )

    return run


def count_tracked_frames(run_specs, tracker):
    progress = []
    run_specs([TrackerSpec("finder", lambda: tracker)], on_progress=lambda done, total: progress.append(done))
    return progress[-1]


def test_an_interrupted_run_resumes(run_specs):
    class Interrupted(ThresholdTracker):
        def update(self, frame):
            if len(self.initial_boxes) == 2:
                raise KeyboardInterrupt
            return super().update(frame)

    with pytest.raises(KeyboardInterrupt):
        count_tracked_frames(run_specs, Interrupted())
    assert count_tracked_frames(run_specs, ThresholdTracker()) == 4 + 3
    assert count_tracked_frames(run_specs, ThresholdTracker()) == 0


def test_only_what_is_missing_or_changed_runs_again(run_specs, tmp_path):
    (directory,) = run_specs([TrackerSpec("finder", ThresholdTracker)])
    (directory / "a.txt").unlink()
    assert count_tracked_frames(run_specs, ThresholdTracker()) == 3
    save_table(tmp_path / "data/b/groundtruth.txt", create_boxes(4, step=1))
    assert count_tracked_frames(run_specs, ThresholdTracker()) == 4
    save_frames(tmp_path / "data/c", [[5, 5, 50, 50]] * 5)
    assert count_tracked_frames(run_specs, ThresholdTracker()) == 5


def test_other_weights_under_the_same_name_get_their_own_results(run_specs, tmp_path):
    assert count_tracked_frames(run_specs, ThresholdTracker({"weights": "old"})) == 12
    assert count_tracked_frames(run_specs, ThresholdTracker({"weights": "new"})) == 12
    assert count_tracked_frames(run_specs, ThresholdTracker({"weights": "old"})) == 0
    assert len(list(tmp_path.glob("out/clips/finder-*"))) == 2


def test_edits_to_the_tracking_source_start_new_results(run_specs, tmp_path, monkeypatch):
    assert all((result_store._PACKAGE / name).exists() for name in result_store._TRACKING_SOURCES)
    monkeypatch.setattr(result_store, "_PACKAGE", tmp_path / "package")
    count_tracked_frames(run_specs, ThresholdTracker())
    for directory, expected in (("tracking", 12), ("streaming", 0), ("inference", 12), ("evaluation", 0)):
        (tmp_path / "package" / directory).mkdir(parents=True)
        (tmp_path / "package" / directory / "module.py").write_text("edited = True\n")
        assert count_tracked_frames(run_specs, ThresholdTracker()) == expected


def test_bad_data_is_named_before_anything_runs(run_specs, tmp_path):
    (tmp_path / "data/a/00000002.jpg").unlink()
    with pytest.raises(ValueError, match=r"has 3 boxes, but .* has 2 frames"):
        count_tracked_frames(run_specs, ThresholdTracker())
    assert not (tmp_path / "out").exists()


def test_workers_give_the_boxes_of_a_single_process(run_specs):
    specs = create_tracker_specs(["default"], backend="cpu")
    (alone,), (together,) = run_specs(specs), run_specs(specs, directory_name="parallel", workers=2)
    assert alone.name == together.name
    for name in ("a.txt", "b.txt", "c.txt"):
        assert (alone / name).read_text() == (together / name).read_text()


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_session_processes(session_id):
    """The processes of a session that have not exited."""
    process_ids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
            if int(session) == session_id and state != "Z":
                process_ids.append(int(path.parent.name))
    return process_ids


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGINT", "SIGKILL"])
def test_no_worker_outlives_eval(tmp_path, signal_name):
    save_clip(tmp_path / "data/short", create_boxes(2))
    # A worker that opens this frame blocks until it is ended, like one in a very long sequence.
    save_clip(tmp_path / "data/blocked", create_boxes(3))
    (tmp_path / "data/blocked/00000003.jpg").unlink()
    os.mkfifo(tmp_path / "data/blocked/00000003.jpg")
    arguments = "eval", "clips", tmp_path / "data", "--workers", "2", "--backend", "cpu", "--out", tmp_path / "out"
    process = subprocess.Popen(
        [sys.executable, "-m", "siam_tracker_core", *arguments],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job inherits SIG_IGN
    )
    try:
        wait_until(lambda: any(tmp_path.glob("out/clips/*/.finished/short")))
        assert len(list_session_processes(process.pid)) >= 3
        process.send_signal(getattr(signal, signal_name))
        assert process.wait(30) != 0
        wait_until(lambda: not list_session_processes(process.pid), 30)
    finally:
        for process_id in list_session_processes(process.pid):
            os.kill(process_id, signal.SIGKILL)
