"""Which backend opens, and what is logged about the others."""

import ctypes
import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest

from siam_tracker_core import Model, backends
from siam_tracker_core.backends import BackendUnavailableError, availability

from .fake_machines import install_fake_torch_cuda


def get_messages(caplog, level):
    return [record.getMessage() for record in caplog.records if record.levelno == level]


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.INFO, "siam_tracker_core")


@pytest.fixture
def _no_driver(monkeypatch):
    monkeypatch.setattr(availability, "DRIVER_LIBRARY", "no-such-driver")


def test_without_a_driver_auto_imports_nothing_of_the_gpus():
    script = (
        "import sys, siam_tracker_core as core; core.backends.availability.DRIVER_LIBRARY = 'no-such-driver';"
        "heavy = {'torch', 'tensorrt', 'tensorrt_rtx', 'cuda.bindings', 'onnx', 'filelock'};"
        "print(core.Model().backend.name, sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "cpu []"


@pytest.mark.usefixtures("_no_driver")
def test_without_a_driver_auto_says_so_quietly(caplog):
    assert Model().backend.name == "cpu"
    skip_message, backend_message = get_messages(caplog, logging.INFO)
    assert skip_message.startswith("no GPU backend: there is no NVIDIA driver")
    assert backend_message.startswith("backend: cpu (")
    assert not get_messages(caplog, logging.WARNING)


@pytest.mark.usefixtures("_no_driver")
@pytest.mark.parametrize("name", ["cuda", "tensorrt"])
def test_a_named_backend_never_falls_back(name):
    with pytest.raises(BackendUnavailableError, match=f"^backend {name} is unavailable: there is no NVIDIA driver"):
        Model(backend=name)


def test_an_unknown_name_is_rejected():
    with pytest.raises(ValueError, match="unknown backend 'gpu': choose from auto, cpu, cuda, tensorrt"):
        Model(backend="gpu")


@pytest.mark.parametrize(
    ("code", "level", "reason"), [(100, logging.INFO, "shows no GPU"), (804, logging.WARNING, "CUDA error 804")]
)
def test_a_driver_without_a_working_gpu(monkeypatch, caplog, code, level, reason):
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(cuInit=lambda _: code))
    assert backends._open_fastest_gpu(None) is None
    assert reason in get_messages(caplog, level)[0]


def test_auto_takes_tensorrt_first(trt, caplog):
    assert Model().backend.name == "tensorrt"
    assert get_messages(caplog, logging.INFO) == ["backend: tensorrt (TensorRT 10.3.0, FP16, Orin)"]


def test_auto_drops_a_backend_whose_warm_up_fails_and_frees_its_memory(trt, caplog):
    trt.state.outputs_nan = True
    assert Model().backend.name == "cpu"
    (warning,) = get_messages(caplog, logging.WARNING)
    assert warning.startswith("backend tensorrt is unavailable: its warm-up gave values that are not finite")
    assert get_messages(caplog, logging.INFO)[0].startswith("backend cuda is unavailable")
    assert not trt.state.cuda.count_live_resources()


def test_auto_takes_torch_where_tensorrt_is_missing(monkeypatch, caplog):
    install_fake_torch_cuda(monkeypatch)
    monkeypatch.setenv("SIAM_TRACKER_PRECISION", "fp32")  # far quicker on a CPU
    assert Model().backend.name == "cuda"
    assert 'cannot find tensorrt or tensorrt_rtx: install the extra "tensorrt"' in get_messages(caplog, logging.INFO)[0]


def test_a_missing_package_is_named_with_its_extra(trt, monkeypatch):
    monkeypatch.setitem(sys.modules, "platformdirs", None)
    with pytest.raises(BackendUnavailableError, match='cannot find platformdirs: install the extra "tensorrt"'):
        Model(backend="tensorrt")


def test_the_tensorrt_backend_builds_fp16_graphs_without_importing_onnx_runtime():
    script = (
        "import sys, siam_tracker_core.backends.tensorrt.backend;"
        "from siam_tracker_core.backends.tensorrt.graphs import create_engine_graph;"
        "from siam_tracker_core.bundle import SEARCH_GRAPH, load_bundle;"
        "create_engine_graph(load_bundle(), SEARCH_GRAPH, 'fp16');"
        "print(sorted({'onnxruntime', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
