"""ONNX Runtime on the CPU."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain, pairwise
from typing import Any

import numpy as np
import onnxruntime

from siam_tracker_core.backends.base import Backend, Item, Output
from siam_tracker_core.backends.graphs import SIGNATURES, Batch, find_graphs
from siam_tracker_core.bundle import INT8_SUFFIX, Bundle
from siam_tracker_core.common.arrays import Float32Array


class CpuBackend(Backend):
    """Runs one row at a time: a batch outgrows the cache and is no faster, and a row's result depends on no other."""

    name = "cpu"
    is_thread_safe = True

    def __init__(self, bundle: Bundle, threads: int) -> None:
        precision = "FP32" if bundle == bundle.in_fp32() else "int8"
        self.description = f"ONNX Runtime {onnxruntime.__version__}, {precision}, {threads} thread{'s' * (threads > 1)}"
        contents = {graph: _read_fastest_form(source, graph) for graph, source in find_graphs(bundle).items()}
        self._thread_count, self._executor = threads, _create_executor(threads)
        self._sessions = self._threaded_sessions = {graph: create_session(each) for graph, each in contents.items()}
        if threads > 1:
            self._threaded_sessions = {graph: create_session(each, threads) for graph, each in contents.items()}
            _threaded_backends.add(self)

    def map_partitions(
        self, function: Callable[[Sequence[Item]], Iterable[Output]], items: Sequence[Item]
    ) -> list[Output]:
        """Threads that take whole items scale better than threads that share each operator, given an item for each."""
        if _thread_state.is_worker or self._thread_count == 1 or len(items) < self._thread_count:
            return list(function(items))
        bounds = (len(items) * index // self._thread_count for index in range(self._thread_count + 1))
        futures = [self._executor.submit(function, items[start:stop]) for start, stop in pairwise(bounds)]
        try:
            return list(chain.from_iterable(future.result() for future in futures))
        finally:
            wait(futures)  # after an exception or Ctrl-C, no worker may go on changing the caller's tracks

    def _run_in_parts(self, graph: str, inputs: Sequence[Batch]) -> list[list[Float32Array]]:
        names = SIGNATURES[graph].inputs

        def run_rows(rows: Sequence[Sequence[Any]]) -> list[list[Float32Array]]:
            session = (self._sessions if _thread_state.is_worker else self._threaded_sessions)[graph]
            return [
                session.run(None, {name: np.asarray(values)[None] for name, values in zip(names, row, strict=True)})
                for row in rows
            ]

        return self.map_partitions(run_rows, list(zip(*inputs, strict=True)))

    def _replace_threads_after_fork(self) -> None:
        """A child process has none of the parent's threads. A session would wait for them forever when released."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._threaded_sessions))
        self._threaded_sessions = self._sessions
        self._executor = _create_executor(self._thread_count)


class _ThreadState(threading.local):
    is_worker = False


def _create_executor(thread_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count, "siam_tracker", initializer=_mark_worker_thread)


def _mark_worker_thread() -> None:
    """A worker must not submit partitions of its own: with all workers waiting for those, the pool would deadlock."""
    _thread_state.is_worker = True


def create_session(graph: bytes, thread_count: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    # Workers that spin between frames would take whole cores from the rest of the robot.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _read_fastest_form(bundle: Bundle, graph: str) -> bytes:
    int8_graph = graph.removesuffix(".onnx") + INT8_SUFFIX
    return bundle.read(int8_graph if int8_graph in bundle.files else graph)


def _handle_fork() -> None:
    for backend in _threaded_backends:
        backend._replace_threads_after_fork()


_thread_state = _ThreadState()
_threaded_backends: weakref.WeakSet[CpuBackend] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_handle_fork)
