"""Times every GPU backend from a frame in host memory to its boxes, and checks the project's three speed targets.

    python benchmarks/gpu.py [--resnet BUNDLE] [--json FILE]

Needs a GPU, the extra "train" and a TensorRT. Exits with 1 unless the backend that `auto` would take meets all three.
"""

from __future__ import annotations

import json
import multiprocessing
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from siam_tracker_core import Model, MultiTracker
from siam_tracker_core.backends import Backend, open_backend
from siam_tracker_core.backends.availability import require_gpu
from siam_tracker_core.backends.base import BackendUnavailableError
from siam_tracker_core.backends.graphs import SIGNATURES, TEMPLATES, Batch, create_stress_crops, find_graphs
from siam_tracker_core.bundle import DEFAULT_MODEL, Bundle
from siam_tracker_core.cli.doctor import FRAME_COUNT, describe_machine
from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.errors import format_error
from siam_tracker_core.evaluation.timing import summarize_durations, time_calls
from siam_tracker_core.io.demo_clip import generate_demo_clip

EAGER, SHIPPED, RESNET = "eager FP32 torch", "shipped", "TA-Siam ResNet-50"
TARGET_COUNT = 8
PASS_COUNT = 10
MIN_SPEEDUP, MAX_SHIPPED_MS, MAX_MULTI_TARGET_RATIO = 4.0, 0.5, 2.0


class BackendTiming(NamedTuple):
    description: str
    single_target_ms: float  # the median update, with one target
    multi_target_ms: float


class EagerBackend(Backend):
    """The network as the papers' code runs it: torch's defaults, one launch for each layer, the template on the GPU."""

    name = "eager"

    def __init__(self, bundle: Bundle, device: str = "cuda") -> None:
        import torch

        from siam_tracker_core.nn.graphs import load_graph_modules

        self.description = f"torch {torch.__version__}"
        self._modules = {graph: each.to(device) for graph, each in load_graph_modules(find_graphs(bundle)).items()}
        self._upload = lambda rows: torch.from_numpy(np.array(rows)).to(device)
        self._resident_templates: Batch = ()

    def _run_in_parts(self, graph: str, inputs: Sequence[Batch]) -> list[list[Float32Array]]:
        # Made contiguous in the order of planes, which is how the papers' code lays out a crop.
        tensors = [self._upload(inputs[0]).permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)]
        for name, rows in zip(SIGNATURES[graph].inputs[1:], inputs[1:], strict=True):
            if name == TEMPLATES and list(map(id, rows)) != list(map(id, self._resident_templates)):
                self._resident_templates, self._device_templates = rows, self._upload(rows)
            tensors.append(self._device_templates if name == TEMPLATES else self._upload(rows))
        outputs = self._modules[graph](*tensors)
        return [[output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]]


def _open_tensorrt(bundle: Bundle, product: str) -> Backend:
    from siam_tracker_core.backends.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(bundle, product)


BACKEND_OPENERS: dict[str, Callable[[Bundle], Backend]] = {  # in the order in which `auto` prefers them
    "TensorRT": lambda bundle: _open_tensorrt(bundle, "tensorrt"),
    "TensorRT-RTX": lambda bundle: _open_tensorrt(bundle, "tensorrt_rtx"),
    "torch with CUDA graphs": lambda bundle: open_backend("cuda", bundle, 1),
    EAGER: EagerBackend,
}


def time_backend(
    backend_name: str, model_name: str, frame_count: int = FRAME_COUNT, pass_count: int = PASS_COUNT
) -> BackendTiming:
    model = Model(model_name, "cpu")
    model.backend = BACKEND_OPENERS[backend_name](model.bundle)
    frames, boxes = zip(*islice(generate_demo_clip(), frame_count), strict=True)
    medians_ms = []
    for target_count in (1, TARGET_COUNT):
        # Never lost, so that each target costs one search whatever the weights are.
        tracker: MultiTracker[int] = MultiTracker(model, settings={"lost_below": 0, "sure_above": 0})
        durations_s = []
        for _ in range(1 + pass_count):
            for target_id in range(target_count):
                tracker.init(target_id, frames[0], np.add(boxes[0], (target_id, 0, 0, 0)))
            durations_s += time_calls(tracker.update, frames[1:])[1]
        # The first pass lets the GPU's clock rise.
        medians_ms.append(summarize_durations(durations_s[frame_count - 1 :]).median_ms)
    return BackendTiming(model.backend.description, *medians_ms)


def check_targets(timings: Mapping[str, Mapping[str, BackendTiming]]) -> list[tuple[bool, str]]:
    """`timings` are by backend and then by model, and lack whatever did not run."""
    complete = [name for name in BACKEND_OPENERS if set(timings.get(name, ())) == {SHIPPED, RESNET}]
    if EAGER not in complete or complete[0] == EAGER:
        return [(False, "the targets need eager torch and one of our GPU backends to run both models")]
    name = complete[0]
    shipped, speedup = (
        timings[name][SHIPPED],
        timings[EAGER][RESNET].single_target_ms / timings[name][RESNET].single_target_ms,
    )
    ratio = shipped.multi_target_ms / shipped.single_target_ms
    return [
        (speedup >= MIN_SPEEDUP, f"{name}, {RESNET}: {speedup:.1f} times {EAGER} (at least {MIN_SPEEDUP:g})"),
        (
            shipped.single_target_ms < MAX_SHIPPED_MS,
            f"{name}, {SHIPPED}: {shipped.single_target_ms:.3f} ms (under {MAX_SHIPPED_MS})",
        ),
        (
            ratio <= MAX_MULTI_TARGET_RATIO,
            f"{name}, {SHIPPED}: {TARGET_COUNT} targets take {ratio:.2f}x (at most {MAX_MULTI_TARGET_RATIO:g})",
        ),
    ]


def export_untrained(config_name: str, directory: Path) -> Path:
    """Time does not depend on the weights, once batch norm keeps the activations in a trained network's range."""
    import torch

    from siam_tracker_core.common.settings import TrackingSettings
    from siam_tracker_core.nn import build_network
    from siam_tracker_core.nn.graphs import SearchGraph, TemplateGraph
    from siam_tracker_training.config import load_config
    from siam_tracker_training.export.bundle_export import export_bundle

    torch.manual_seed(0)
    config = load_config(config_name)
    network = build_network(config.network).train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # timm initializes some of these weights to 0, and a builder could prune the layers that they zero.
            torch.nn.init.ones_(layer.weight)
    template_crops, crops = (
        torch.from_numpy(create_stress_crops(side, side)) for side in (network.template_px, network.search_px)
    )
    with torch.no_grad():
        SearchGraph(network)(crops, TemplateGraph(network)(template_crops, torch.full((len(crops), 2), 40.0)))
    return export_bundle(network, directory, config.network, TrackingSettings().override(config.tracking), {}).directory


def main(
    resnet: Annotated[Path | None, typer.Option(help="A TA-Siam bundle; by default, one with random weights.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Also write the timings here.")] = None,
) -> None:
    try:
        require_gpu()
    except BackendUnavailableError as error:
        raise SystemExit(f"error: {error}") from None
    print(describe_machine())
    timings: dict[str, dict[str, BackendTiming]] = {name: {} for name in BACKEND_OPENERS}
    with tempfile.TemporaryDirectory() as temporary_directory:
        models = {
            SHIPPED: DEFAULT_MODEL,
            RESNET: str(resnet or export_untrained("ta-siam", Path(temporary_directory) / "bundle")),
        }
        for label, model in models.items():
            for name in BACKEND_OPENERS:
                # A process for each, so that one runtime's crash or allocations cannot affect the next one's timings.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    try:
                        timing = timings[name][label] = pool.submit(time_backend, name, model).result()
                    except Exception as error:
                        print(f"{label:<19}{name:<24}did not run: {format_error(error)}", flush=True)
                        continue
                summary = f"{timing.single_target_ms:8.3f} ms, {TARGET_COUNT} targets {timing.multi_target_ms:8.3f} ms"
                print(f"{label:<19}{name:<24}{summary}  ({timing.description})", flush=True)
    outcome = check_targets(timings)
    for met, line in outcome:
        print(f"{'met' if met else 'MISSED':<8}{line}")
    if json_file:
        named = {name: {label: timing._asdict() for label, timing in each.items()} for name, each in timings.items()}
        json_file.write_text(json.dumps({"machine": describe_machine(), "timings": named}, indent=2) + "\n")
    if not all(met for met, _ in outcome):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
