import json
import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import filelock
import onnx
import pytest

from siam_tracker_core import Model
from siam_tracker_core.backends import BackendUnavailableError
from siam_tracker_core.backends.gpu import BATCH_SIZES, PRECISION_VARIABLE
from siam_tracker_core.backends.tensorrt import engine
from siam_tracker_core.backends.tensorrt.cache import CacheEntry
from siam_tracker_core.bundle import SEARCH_GRAPH, load_bundle
from siam_tracker_core.common.files import CACHE_VARIABLE

from .fake_machines import install_fake_tensorrt


def find_only_file(cache, pattern):
    (path,) = cache.glob(pattern)
    return path


def test_the_first_start_builds_and_the_second_does_not(monkeypatch, cache, caplog, graph_count):
    trt = install_fake_tensorrt(monkeypatch)
    files = Model(backend="tensorrt").backend.engine_files
    assert trt.state.builds == caplog.text.count("there is none for this model yet") == graph_count
    assert sorted(files) == sorted(path for path in cache.iterdir() if path.suffix != ".lock")
    assert cache.stat().st_mode & 0o077 == 0
    monkeypatch.setattr(filelock.FileLock, "acquire", lambda *_, **__: pytest.fail("a read-only cache must serve"))
    Model(backend="tensorrt")
    assert trt.state.builds == graph_count


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda trt, _: setattr(trt.state.cuda, "gpu_name", "Thor"), "GPU Orin (compute capability 8.7), not Thor"),
        (lambda trt, _: setattr(trt, "__version__", "10.7.0.23"), "TensorRT 10.3.0, not TensorRT 10.7.0.23"),
        (lambda _, patch: patch.setenv(PRECISION_VARIABLE, "fp32"), "precision fp16, not fp32"),
        (lambda _, patch: patch.setattr(engine, "BUILD_VERSION", -1), "templates), not -1"),
    ],
    ids=["GPU", "version", "precision", "build version"],
)
def test_a_change_of_machine_rebuilds_and_says_what_changed(
    trt, monkeypatch, cache, caplog, graph_count, change, reason
):
    change(trt, monkeypatch)
    Model(backend="tensorrt")
    assert trt.state.builds == caplog.text.count(reason) == graph_count
    assert len(list(cache.glob("*.engine"))) == 2 * graph_count  # the other machine keeps its own


def replace_header(content, **changes):
    header, _, plan = content.partition(b"\n")
    return json.dumps({**json.loads(header), **changes}).encode() + b"\n" + plan


@pytest.mark.parametrize(
    ("corrupt", "reason"),
    [
        (lambda content: content[: len(content) // 2], "corrupt or truncated"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "corrupt or truncated"),
        (lambda content: b"", "corrupt or truncated"),
        (lambda content: b"ftrt\xff\xfe\x00\n" + content, "corrupt or truncated"),
        (lambda content: b"[1]\n" + content, "corrupt or truncated"),
        (lambda content: replace_header(content, GPU="Xavier"), "built for GPU Xavier, not Orin"),
        (lambda content: replace_header(content, cache_key="search-0"), "built for cache_key search-0, not search-"),
    ],
    ids=["cut", "flipped bit", "empty", "bare plan", "other JSON", "other GPU", "other weights"],
)
def test_a_foreign_or_corrupt_file_is_rebuilt_with_the_reason(trt, cache, caplog, corrupt, reason):
    path = find_only_file(cache, "search-*")
    original = path.read_bytes()
    path.write_bytes(corrupt(original))
    Model(backend="tensorrt")
    assert trt.state.builds == caplog.text.count(reason) == 1
    assert path.read_bytes() == original


def test_other_weights_get_their_own_engine_and_none_comes_from_a_bundle(trt, cache, tmp_path, graph_count):
    shipped = load_bundle()
    graph = onnx.load_from_string(shipped.read(SEARCH_GRAPH))
    graph.doc_string = "fine-tuned"
    contents = {name: shipped.read(name) for name in shipped.files} | {SEARCH_GRAPH: graph.SerializeToString()}
    directory = replace(shipped, directory=tmp_path / "tuned").write(contents).directory
    for path in Model(directory, "tensorrt").backend.engine_files:
        shutil.move(path, directory)
    assert trt.state.builds == 1
    Model(directory, "tensorrt")
    assert trt.state.builds == 1 + graph_count


def test_a_failed_fp16_build_is_retried_in_fp32_once(monkeypatch, caplog, graph_count):
    state = install_fake_tensorrt(monkeypatch).state
    state.failing.add("fp16 build")
    for _ in range(2):
        assert Model(backend="tensorrt").backend.description == "TensorRT 10.3.0, FP32, Orin"
    assert state.builds == caplog.text.count("so it is retried in FP32") == graph_count
    assert caplog.text.count("runs in FP32 because its FP16 build failed") == 2 * graph_count


def test_content_that_the_runtime_rejects_is_rebuilt(caplog):
    entry = CacheEntry("search", {}, ".engine")
    entry.store(b"old")
    assert entry.fetch(lambda: b"new", lambda content: None if content == b"old" else content) == b"new"
    assert "TensorRT rejects the cached file" in caplog.text
    assert entry.load(bytes) == b"new"


def test_an_interrupted_write_leaves_the_old_file_whole(cache, monkeypatch):
    entry = CacheEntry("search", {}, ".engine")
    entry.store(b"old")
    write = Path.write_bytes

    def write_partly(path, content):
        write(path, content[:5])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", write_partly)
    with pytest.raises(KeyboardInterrupt):
        entry.store(b"new")
    assert entry.load(bytes) == b"old"
    assert not list(cache.glob(".partial*"))


def test_two_starts_at_once_build_once(monkeypatch):
    building, waiting = threading.Event(), threading.Event()
    log = logging.getLogger("siam_tracker_core.backends.tensorrt.cache")
    monkeypatch.setattr(log, "warning", lambda text, *_: text.startswith("waiting") and waiting.set())

    def build_slowly():
        building.set()
        assert waiting.wait(60)
        return b"the first one's"

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(CacheEntry("search", {}, ".engine").fetch, build_slowly, bytes)
        assert building.wait(60)
        second = CacheEntry("search", {}, ".engine").fetch(lambda: b"the second one's", bytes)
    assert first.result() == second == b"the first one's"


def test_an_unusable_cache_directory_is_named_before_any_build(trt, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "file" / "cache"))
    with pytest.raises(BackendUnavailableError, match=r"cannot write in .*file/cache .* set SIAM_TRACKER_CACHE"):
        Model(backend="tensorrt")
    assert trt.state.builds == 0


def test_tensorrt_rtx_compiles_its_kernels_once_unless_the_driver_rejects_them(monkeypatch, graph_count):
    monkeypatch.setenv(PRECISION_VARIABLE, "fp32")
    state = install_fake_tensorrt(monkeypatch, rtx=True).state
    for _ in range(2):
        Model(backend="tensorrt")
        assert state.compilations == graph_count * len(BATCH_SIZES)
    state.failing.add("deserialize")
    Model(backend="tensorrt")
    assert (state.builds, state.compilations) == (graph_count, 2 * graph_count * len(BATCH_SIZES))
