"""Runs trackers on a dataset and stores their results, one sequence per job."""

from functools import partial
from pathlib import Path

from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.benchmarks import Benchmark
from siam_tracker_core.evaluation.result_store import ResultStore, compute_sequence_hash
from siam_tracker_core.evaluation.tracker_specs import TrackerSpec
from siam_tracker_core.evaluation.workers import ProgressCallback, ignore_progress, run_jobs


def run_benchmark(
    benchmark: Benchmark,
    dataset: Path,
    sequences: list[AnnotatedSequence],
    specs: list[TrackerSpec],
    output_directory: Path,
    *,
    workers: int | None = None,
    threads: int = 1,
    on_progress: ProgressCallback = ignore_progress,
) -> list[Path]:
    """Run what is not yet stored under `output_directory`, and return each tracker's results directory.

    `workers` defaults to the cores divided by `threads`, which is how many OpenCV may use in each. `on_progress`
    gets the frames done and the frames to do.
    """
    # Bad data and bad trackers are reported now, not hours into the run.
    hashes = {sequence: compute_sequence_hash(sequence) for sequence in sequences}
    fingerprints = [spec.build().fingerprint for spec in specs]
    stores: dict[Path, tuple[ResultStore, TrackerSpec]] = {}
    for spec, fingerprint in zip(specs, fingerprints, strict=True):
        store = ResultStore.open(output_directory, benchmark, dataset, spec.name, fingerprint)
        stores.setdefault(store.directory, (store, spec))
    jobs = [
        ((directory, sequence, hashes[sequence]), len(sequence))
        for directory, (store, _) in stores.items()
        for sequence in sequences
        if not store.is_finished(sequence, hashes[sequence])
    ]
    run_jobs(partial(_run_sequence, stores), jobs, workers, threads, on_progress)
    return list(stores)


def _run_sequence(
    stores: dict[Path, tuple[ResultStore, TrackerSpec]], job: tuple[Path, AnnotatedSequence, str]
) -> None:
    directory, sequence, sequence_hash = job
    store, spec = stores[directory]
    store.save(sequence, sequence_hash, store.benchmark.run(spec.build(), sequence))
