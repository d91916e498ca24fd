"""The benchmarks are tested without a GPU, so that they work on one."""

import cv2
import fp16_accuracy
import gpu
import numpy as np
import pytest
import typer
from fp16_emulation import EmulatedBackend

from siam_tracker_core.evaluation import timing
from siam_tracker_core.io.demo_clip import generate_demo_clip


def test_the_eager_baseline_computes_what_the_cpu_does(cpu_model, clip):
    bundle, frame = cpu_model.bundle, clip[0][0]
    template_crop, crop = (
        frame[None, 120 : 120 + side, 40 : 40 + side].copy() for side in (bundle.template_px, bundle.search_px)
    )
    actual, expected = (
        backend.search(crop, list(backend.embed(template_crop, np.array([[40, 30]], np.float32))))
        for backend in (gpu.EagerBackend(bundle, "cpu"), cpu_model.backend)
    )
    for output, expected_output in zip(actual, expected, strict=True):
        np.testing.assert_allclose(output, expected_output, atol=0.05)


def test_a_backend_is_timed_with_one_target_and_with_eight(trt, monkeypatch):
    def count_launches():
        return sum(name == "cudaGraphLaunch" for name, _ in trt.state.cuda.calls) / 1000

    monkeypatch.setattr(timing, "perf_counter", count_launches)
    result = gpu.time_backend("TensorRT", "light", frame_count=3, pass_count=1)
    assert result == ("TensorRT 10.3.0, FP16, Orin", pytest.approx(1), pytest.approx(1))


@pytest.mark.parametrize(
    ("single_target_ms", "multi_target_ms", "resnet_ms", "met"),
    [(0.4, 0.8, 2.0, [True] * 3), (0.4, 0.9, 2.1, [False, True, False]), (0.5, 0.6, 1.0, [True, False, True])],
)
def test_the_targets_are_judged_on_the_backend_that_auto_takes(single_target_ms, multi_target_ms, resnet_ms, met):
    def create_timings(*shipped, resnet):
        return {gpu.SHIPPED: gpu.BackendTiming("", *shipped), gpu.RESNET: gpu.BackendTiming("", resnet, 99)}

    timings = {
        "TensorRT": {},
        "TensorRT-RTX": create_timings(single_target_ms, multi_target_ms, resnet=resnet_ms),
        gpu.EAGER: create_timings(3, 4, resnet=8),
    }
    assert [each for each, _ in gpu.check_targets(timings)] == met
    assert [each for each, _ in gpu.check_targets({gpu.EAGER: timings[gpu.EAGER]})] == [False]


def test_the_fp16_benchmark_passes_our_graphs_and_fails_wrong_ones(tmp_path, monkeypatch, capsys):
    with (tmp_path / "groundtruth.txt").open("w") as boxes:
        for index, (frame, box) in zip(range(30), generate_demo_clip(), strict=False):
            cv2.imwrite(str(tmp_path / f"{index}.bmp"), frame)
            print(*box, sep=",", file=boxes)
    fp16_accuracy.main(tmp_path)
    assert "finite on black, white and tiled crops: True" in capsys.readouterr().out
    search = EmulatedBackend.search

    def search_with_error(backend, *inputs):
        return [output * (0.8 if "FP16" in backend.description else 1) for output in search(backend, *inputs)]

    monkeypatch.setattr(EmulatedBackend, "search", search_with_error)
    with pytest.raises(typer.Exit):
        fp16_accuracy.main(tmp_path)
