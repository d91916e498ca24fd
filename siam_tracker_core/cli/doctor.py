"""Checks a machine: opens each backend, runs it on the demo clip, and compares it with the CPU."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from siam_tracker_core.backends import BACKEND_NAMES
from siam_tracker_core.backends.availability import NotInstalledError
from siam_tracker_core.backends.gpu import get_batch_sizes
from siam_tracker_core.backends.graphs import find_graphs
from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.errors import format_error
from siam_tracker_core.common.geometry import Box, compute_iou
from siam_tracker_core.common.result import Result
from siam_tracker_core.evaluation.timing import summarize_durations, time_calls
from siam_tracker_core.inference.model import Model
from siam_tracker_core.io.demo_clip import generate_demo_clip
from siam_tracker_core.tracking.tracker import MultiTracker, Tracker

GPU_BACKEND_NAMES = [name for name in BACKEND_NAMES if name not in ("auto", "cpu")]
FRAME_COUNT = 60  # the target is in view in all of them, so rounding cannot send two backends on different searches
MASK_MODEL_FRAME_COUNT = 10  # a frame takes seconds on a robot's CPU
MIN_IOU = 0.9
MAX_SCORE_ERROR = 0.05
CPU_DIRECTORY = Path("/sys/devices/system/cpu")


@dataclass(frozen=True)
class BackendReport:
    backend: str
    passed: bool | None  # None: it is not installed, and was not requested
    detail: str  # the runtime and the device, or the error
    load_s: float | None = None
    update_ms: float | None = None  # the median
    iou: float | None = None  # the mean, with the CPU's boxes; for the CPU, with the ground truth
    score_error: float | None = None  # the mean absolute difference from the CPU's scores


def describe_machine() -> str:
    parts = [platform.platform(), f"Python {platform.python_version()}", f"NumPy {np.__version__}"]
    parts.append(f"OpenCV {cv2.__version__}")
    if nvpmodel := shutil.which("nvpmodel"):  # a Jetson's power mode changes its timings several times over
        parts += subprocess.run([nvpmodel, "-q"], capture_output=True, text=True, check=False).stdout.splitlines()[:1]
    return ", ".join(parts)


def describe_offline_cores() -> str | None:
    """A warning for ARM machines with cores offline: https://github.com/microsoft/onnxruntime/issues/24092"""
    if platform.machine() != "aarch64" or not (CPU_DIRECTORY / "present").exists():
        return None
    online, present = ((CPU_DIRECTORY / name).read_text().strip() for name in ("online", "present"))
    if online == present:
        return None
    return (
        f"warning: only cores {online} of {present} are online. ONNX Runtime can then abort the process, in the cpu "
        "backend and in this check; the tensorrt backend does not use it. Choose a power mode with all cores online."
    )


def check_backends(model: str | os.PathLike[str], required: Sequence[str] = ()) -> Iterator[BackendReport]:
    """The CPU's report, then one for each GPU backend. With `required`, only those, and an absent one fails."""
    if unknown := [name for name in required if name not in ("cpu", *GPU_BACKEND_NAMES)]:
        raise ValueError(f"unknown backend {unknown[0]!r}: choose from cpu, {', '.join(GPU_BACKEND_NAMES)}")
    cpu_model, load_s = _load_model(model, "cpu")
    frame_count = MASK_MODEL_FRAME_COUNT if cpu_model.has_masks else FRAME_COUNT
    frames, ground_truth = zip(*islice(generate_demo_clip(), frame_count), strict=True)
    results, update_ms = _track_single_target(cpu_model, frames, ground_truth[0])
    iou = float(compute_iou([result.box for result in results], ground_truth[1:]).mean())
    yield BackendReport("cpu", True, cpu_model.backend.description, load_s, update_ms, iou)
    reference: list[Result] = []
    for name in GPU_BACKEND_NAMES:
        if name in required or not required:
            try:
                gpu_model, load_s = _load_model(model, name)
                if not reference:
                    reference, _ = _track_single_target(
                        Model(cpu_model.bundle.in_fp32(), "cpu"), frames, ground_truth[0]
                    )
                yield _compare_with_reference(gpu_model, load_s, frames, ground_truth[0], reference)
            except NotInstalledError as error:
                yield BackendReport(name, False if required else None, str(error))
            except RuntimeError as error:  # ours and torch's: the other backends are still checked
                yield BackendReport(name, False, format_error(error))


def _compare_with_reference(
    model: Model, load_s: float, frames: Sequence[Image], box: Box, reference: list[Result]
) -> BackendReport:
    single_results, update_ms = _track_single_target(model, frames, box)
    runs = single_results, _track_in_batches(model, frames, box)
    boxes, scores = [result.box for result in reference], np.array([result.score for result in reference])
    iou = min(float(compute_iou([result.box for result in run], boxes).mean()) for run in runs)
    score_error = max(float(np.abs([result.score for result in run] - scores).mean()) for run in runs)
    passed = iou >= MIN_IOU and score_error <= MAX_SCORE_ERROR
    detail = model.backend.description + ("" if passed else ": its results differ from the CPU's")
    return BackendReport(model.backend.name, passed, detail, load_s, update_ms, iou, score_error)


def _load_model(model: str | os.PathLike[str], backend: str) -> tuple[Model, float]:
    (loaded,), (load_s,) = time_calls(lambda name: Model(model, name), [backend])
    return loaded, load_s


def _track_single_target(model: Model, frames: Sequence[Image], box: Box) -> tuple[list[Result], float]:
    tracker = Tracker(model)
    tracker.init(frames[0], box)
    results, durations_s = time_calls(tracker.update, frames[1:])
    return results, summarize_durations(durations_s).median_ms


def _track_in_batches(model: Model, frames: Sequence[Image], box: Box) -> list[Result]:
    """The target comes last in batches of every size, each of which has its own kernels and buffers."""
    tracker: MultiTracker[int] = MultiTracker(model)
    height, width = frames[0].shape[:2]
    target_id = other_count = max(get_batch_sizes(next(iter(find_graphs(model.bundle)))))
    for other_id in range(other_count):
        tracker.init(other_id, frames[0], (width * other_id / other_count, height / 8, width / 8, height / 8))
    tracker.init(target_id, frames[0], box)
    return [
        tracker.update(frame, [*range(index % (other_count + 1)), target_id])[target_id]
        for index, frame in enumerate(frames[1:])
    ]
