"""Buffers, launches and faults, against the fake for the device."""

import gc
import itertools
from collections import Counter

import numpy as np
import onnx
import pytest

from siam_tracker_core import Model, Tracker
from siam_tracker_core.backends import BackendUnavailableError
from siam_tracker_core.backends.gpu import BATCH_SIZES, PRECISION_VARIABLE
from siam_tracker_core.backends.tensorrt.device import Device
from siam_tracker_core.backends.tensorrt.graphs import create_engine_graph
from siam_tracker_core.bundle import SEARCH_GRAPH, TEMPLATE_GRAPH, load_bundle
from siam_tracker_core.common.settings import CropOptions
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.inference.requests import TemplateRequest

from .fake_cuda import ERRORS, ApiMisuse
from .fake_machines import install_fake_tensorrt


def count_calls(cuda, action):
    cuda.calls.clear()
    action()
    return Counter(name for name, _ in cuda.calls if name not in ("cudaGetDevice", "cudaSetDevice"))


def create_search_inputs(model, clip):
    (frame, *_), box = clip
    side = model.bundle.search_px
    return frame[None, 100 : 100 + side, 30 : 30 + side], model.extract_templates(
        [TemplateRequest(ArrayFrame(frame), box, CropOptions())]
    )


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_batch_is_one_launch_and_one_wait_and_templates_are_uploaded_once(trt, clip, count):
    model = Model(backend="tensorrt")
    crop, (template,) = create_search_inputs(model, clip)
    crops, templates = crop.repeat(count, 0), [template.copy() for _ in range(count)]
    frame = {"cudaGraphLaunch": 1, "cudaStreamSynchronize": 1}
    assert count_calls(trt.state.cuda, lambda: model.backend.search(crops, templates)) == {
        **frame,
        "cudaMemcpyAsync": count,
    }
    for order in (templates, templates[::-1], templates[:1] * count):
        assert count_calls(trt.state.cuda, lambda order=order: model.backend.search(crops, order)) == frame


@pytest.mark.parametrize("count", [3, 8])
def test_a_batch_of_templates_is_extracted_in_one_launch(trt, clip, count):
    model = Model(backend="tensorrt")
    requests = [TemplateRequest(ArrayFrame(clip[0][0]), clip[1], CropOptions())] * count
    calls = count_calls(trt.state.cuda, lambda: model.extract_templates(requests))
    assert calls == {"cudaGraphLaunch": 1, "cudaStreamSynchronize": 1}


def test_fp32_gives_the_cpus_outputs(trt, cpu_model, clip, monkeypatch):
    monkeypatch.setenv(PRECISION_VARIABLE, "FP32")
    model = Model(backend="tensorrt")
    assert model.backend.description == "TensorRT 10.3.0, FP32, Orin"
    actual, expected = (each.backend.search(*create_search_inputs(each, clip)) for each in (model, cpu_model))
    for output, expected_output in zip(actual, expected, strict=True):
        np.testing.assert_allclose(output, expected_output, atol=1e-3, rtol=1e-4)


def test_an_unknown_precision_is_rejected(trt, monkeypatch):
    monkeypatch.setenv(PRECISION_VARIABLE, "int8")
    with pytest.raises(BackendUnavailableError, match="SIAM_TRACKER_PRECISION must be fp16 or fp32, got 'int8'"):
        Model(backend="tensorrt")


@pytest.mark.parametrize("fault", ["in TensorRT", "in CUDA"])
def test_a_failed_capture_costs_only_speed(trt, clip, caplog, graph_count, fault):
    captured = Model(backend="tensorrt")
    if fault == "in TensorRT":
        trt.state.failing.add("capture")
    else:
        trt.state.cuda.failures["cudaGraphInstantiate"] = ERRORS.cudaErrorNotSupported
    plain = Model(backend="tensorrt")
    assert caplog.text.count("without a CUDA graph") == graph_count * len(BATCH_SIZES)
    assert trt.state.cuda.last_error == ERRORS.cudaSuccess
    inputs = create_search_inputs(plain, clip)
    assert "cudaGraphLaunch" not in count_calls(trt.state.cuda, lambda: plain.backend.search(*inputs))
    np.testing.assert_equal(plain.backend.search(*inputs), captured.backend.search(*inputs))


def test_dropping_the_model_frees_the_device_at_once(trt):
    gc.disable()
    try:
        model = Model(backend="tensorrt")
        assert trt.state.cuda.count_live_resources()
        del model
        assert not trt.state.cuda.count_live_resources()
    finally:
        gc.enable()


def test_running_out_of_memory_half_way_is_named_and_leaks_nothing(trt):
    calls = itertools.count()
    trt.state.cuda.failures["cudaMalloc"] = lambda: ERRORS.cudaErrorMemoryAllocation if next(calls) == 9 else None
    with pytest.raises(BackendUnavailableError, match=r"cudaMalloc gave cudaErrorMemoryAllocation: .* out of memory"):
        Model(backend="tensorrt")
    gc.collect()
    assert not trt.state.cuda.count_live_resources()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("parse", "cannot read the graph: no importer for node 3"),
        ("build_serialized_network", "could not build the engine"),
        ("deserialize_cuda_engine", "could not load .*engine"),
        ("create_execution_context", "could not create an execution context"),
        ("execute_async_v3", "could not run the engine"),
    ],
)
def test_each_failure_by_tensorrt_is_named(monkeypatch, call, message):
    monkeypatch.setenv(PRECISION_VARIABLE, "fp32")
    install_fake_tensorrt(monkeypatch).state.failing.add(call)
    with pytest.raises(BackendUnavailableError, match=f"backend tensorrt is unavailable: TensorRT 10.3.0 {message}"):
        Model(backend="tensorrt")


def test_bindings_that_are_newer_than_the_driver_get_a_hint(trt):
    trt.state.cuda.failures["cudaGetDevice"] = ERRORS.cudaErrorInsufficientDriver
    with pytest.raises(BackendUnavailableError, match="install cuda-bindings<13"):
        Model(backend="tensorrt")


@pytest.mark.parametrize("version", ["8.6.2", "10.2.0.19"])
def test_an_old_tensorrt_is_rejected(trt, version):
    trt.__version__ = version
    with pytest.raises(BackendUnavailableError, match=f"TensorRT {version} is too old"):
        Model(backend="tensorrt")


def test_a_failed_upload_is_not_taken_for_done(trt, cpu_model, clip):
    model = Model(backend="tensorrt")
    inputs = create_search_inputs(model, clip)
    trt.state.cuda.failures["cudaMemcpyAsync"] = ERRORS.cudaErrorUnknown
    with pytest.raises(BackendUnavailableError, match="cudaMemcpyAsync gave cudaErrorUnknown"):
        model.backend.search(*inputs)
    trt.state.cuda.failures.clear()
    assert count_calls(trt.state.cuda, lambda: model.backend.search(*inputs))["cudaMemcpyAsync"] == 1


def test_a_nan_from_the_device_gives_lost_and_never_enters_the_box(trt, clip):
    frames, box = clip
    tracker = Tracker(backend="tensorrt")
    tracker.init(frames[0], box)
    before = tracker.update(frames[1])
    trt.state.outputs_nan = True
    during = tracker.update(frames[2])
    trt.state.outputs_nan = False
    assert (during.found, during.box) == (False, before.box)
    assert any(tracker.update(frame).found for frame in frames[3:])


def test_the_callers_choice_of_gpu_survives(trt, clip):
    model = Model(backend="tensorrt")
    trt.state.cuda.cudaSetDevice(1)
    model.backend.search(*create_search_inputs(model, clip))
    assert trt.state.cuda.get_current_gpu() == 1


def test_crops_and_templates_must_pair_up(trt, clip):
    model = Model(backend="tensorrt")
    crops, templates = create_search_inputs(model, clip)
    with pytest.raises(ValueError, match="equal row counts, got 2 crops, 1 templates"):
        model.backend.search(crops.repeat(2, 0), templates)


def test_the_fake_is_asynchronous_and_guards_its_memory(trt):
    device = Device()
    with device.make_current():
        buffer = device.create_buffer([4], np.int32)
        buffer.host[:] = 7
        device.download(buffer)
        assert buffer.host.tolist() == [7] * 4
        device.synchronize()
        assert buffer.host.tolist() == [0] * 4
        device.upload(buffer._replace(device_address=buffer.device_address + 4))
        with pytest.raises(ApiMisuse, match="not inside one live block"):
            device.synchronize()


def test_only_a_cast_reads_the_uint8_crops_of_a_stored_bundle():
    bundle = load_bundle("accurate")

    def list_readers(model):
        return [node.op_type for node in model.graph.node if "crops" in node.input]

    for graph in (TEMPLATE_GRAPH, SEARCH_GRAPH):
        assert "Shape" in list_readers(onnx.load_from_string(bundle.read(graph)))
        assert list_readers(create_engine_graph(bundle, graph, "fp32")) == ["Cast"]
