import itertools
import shutil
import sys
from pathlib import Path

import pytest

from siam_tracker_core import Model
from siam_tracker_core.backends.gpu import PRECISION_VARIABLE
from siam_tracker_core.backends.graphs import find_graphs
from siam_tracker_core.bundle import load_bundle
from siam_tracker_core.io.demo_clip import generate_demo_clip

# The fake computes with the FP16 benchmark's emulation, and the GPU benchmarks are tested here too.
sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

if sys.platform not in ("linux", "win32"):
    collect_ignore_glob = ["test_*.py"]  # NVIDIA publishes no bindings there


@pytest.fixture(scope="session")
def clip():
    """The demo clip's first frames, and the box on the first."""
    frames, boxes = zip(*itertools.islice(generate_demo_clip(), 12), strict=True)
    return frames, boxes[0]


@pytest.fixture(scope="session")
def cpu_model():
    """The reference: the shipped model's FP32 graphs."""
    from fp16_emulation import load_emulated_model

    return load_emulated_model("light", "fp32")


@pytest.fixture(scope="session")
def graph_count():
    """Of the default model."""
    return len(find_graphs(load_bundle()))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty engine cache. No test reads or writes the user's own."""
    monkeypatch.setenv("SIAM_TRACKER_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(PRECISION_VARIABLE, raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def _prebuilt_cache(tmp_path_factory):
    from .fake_machines import install_fake_tensorrt

    directory = tmp_path_factory.mktemp("engines")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("SIAM_TRACKER_CACHE", str(directory))
        monkeypatch.delenv(PRECISION_VARIABLE, raising=False)
        install_fake_tensorrt(monkeypatch)
        Model(backend="tensorrt")
    return directory


@pytest.fixture
def trt(monkeypatch, cache, _prebuilt_cache):
    """A fake for a Jetson, with the shipped model's engines in its cache."""
    from .fake_machines import install_fake_tensorrt

    shutil.copytree(_prebuilt_cache, cache)
    return install_fake_tensorrt(monkeypatch)
