"""Runs jobs in worker processes that never outlive the caller."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import closing
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cv2

Job = TypeVar("Job")
Output = TypeVar("Output")
ProgressCallback = Callable[[int, int], None]  # takes the frames done and the total

_worker_function: Callable[[Any], Any]  # set in each worker, so that what it caches lasts from job to job


def ignore_progress(done: int, total: int) -> None:
    pass


def run_jobs(
    function: Callable[[Job], Output],
    jobs: list[tuple[Job, int]],
    workers: int | None,
    threads: int,
    on_progress: ProgressCallback,
) -> list[Output]:
    """The output of `function` for each job, in order of completion. Each job comes with its frame count.

    `workers` defaults to the cores divided by `threads`, which is how many OpenCV may use in each. A single worker is
    this process; for more, `function` and the jobs must pickle.
    """
    if threads < 1 or (workers is not None and workers < 1):
        raise ValueError(f"workers and threads must be at least 1, got {workers} and {threads}")
    jobs = sorted(jobs, key=lambda job: -job[1])  # longest first, so that no long job runs alone at the end
    workers = min(workers or max(_count_cores() // threads, 1), len(jobs))
    outputs, done, total = [], 0, sum(frame_count for _, frame_count in jobs)
    on_progress(done, total)
    results = (
        _run_in_pool(function, jobs, workers, threads) if workers > 1 else _run_in_process(function, jobs, threads)
    )
    with closing(results):
        for output, frame_count in results:
            outputs.append(output)
            done += frame_count
            on_progress(done, total)
    return outputs


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_in_process(
    function: Callable[[Job], Output], jobs: list[tuple[Job, int]], threads: int
) -> Generator[tuple[Output, int], None, None]:
    previous_threads = cv2.getNumThreads()
    cv2.setNumThreads(threads)
    try:
        yield from ((function(job), frame_count) for job, frame_count in jobs)
    finally:
        cv2.setNumThreads(previous_threads)


def _run_in_pool(
    function: Callable[[Job], Output], jobs: list[tuple[Job, int]], workers: int, threads: int
) -> Generator[tuple[Output, int], None, None]:
    context = multiprocessing.get_context("spawn")  # CUDA and the runtimes' thread pools do not survive a fork.
    # Workers exit when this pipe closes: below on an exception, or by the kernel when this process is killed.
    reader, writer = context.Pipe(duplex=False)
    with reader, writer, ProcessPoolExecutor(workers, context, _initialize_worker, (function, threads, reader)) as pool:
        try:
            frame_counts = {pool.submit(_run_worker_job, job): frame_count for job, frame_count in jobs}
            yield from ((future.result(), frame_counts[future]) for future in as_completed(frame_counts))
        except BrokenExecutor as error:
            raise OSError("a worker process died, perhaps for lack of memory; run again with fewer workers") from error
        except BaseException:
            writer.close()
            raise


def _initialize_worker(function: Callable[[Any], Any], threads: int, parent_pipe: Connection) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, without a traceback from each.
    threading.Thread(target=_exit_on_close, args=(parent_pipe,), daemon=True).start()
    cv2.setNumThreads(threads)


def _exit_on_close(pipe: Connection) -> None:
    pipe.poll(None)
    os._exit(1)


def _run_worker_job(job: object) -> Any:
    return _worker_function(job)
