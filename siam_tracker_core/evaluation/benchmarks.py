"""The benchmarks by name: for each its reader, its way of running a tracker, its result files and its scores."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.datasets.got10k import load_got10k
from siam_tracker_core.datasets.lasot import load_lasot
from siam_tracker_core.datasets.otb import SUBSETS, load_otb
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.datasets.vot import load_long_term, load_vot
from siam_tracker_core.evaluation.result_files import (
    DirectoryPerSequence,
    FilePerSequence,
    ResultLayout,
    VotBaseline,
    VotLongTerm,
)
from siam_tracker_core.evaluation.runs import Run, SingleTracker, run_one_pass, run_with_resets
from siam_tracker_core.evaluation.scoring.got10k import score_got10k
from siam_tracker_core.evaluation.scoring.long_term import score_long_term
from siam_tracker_core.evaluation.scoring.one_pass import score_clips, score_lasot, score_otb
from siam_tracker_core.evaluation.scoring.scores import Scores
from siam_tracker_core.evaluation.scoring.vot import EAO_LENGTHS, score_vot


@dataclass(frozen=True)
class Benchmark:
    name: str
    read: Callable[[Path], list[AnnotatedSequence]]
    score: Callable[[list[AnnotatedSequence], list[Run]], Scores]
    layout: ResultLayout
    run: Callable[[SingleTracker, AnnotatedSequence], Run] = run_one_pass

    def load(self, directory: str | Path, only: Collection[str] = ()) -> list[AnnotatedSequence]:
        """The dataset's sequences, or those named in `only`."""
        if not Path(directory).is_dir():
            raise FileNotFoundError(f"no such dataset directory: {directory}")
        sequences = self.read(Path(directory))
        names = [sequence.name for sequence in sequences]
        if len(set(names)) < len(names):
            raise ValueError(f"{directory} has two sequences named {max(names, key=names.count)}")
        if unknown := set(only) - set(names):
            raise ValueError(f"{directory} has no sequence {min(unknown)!r}; it has {', '.join(names[:5])}, ...")
        return [sequence for sequence in sequences if not only or sequence.name in only]

    def score_stored(self, sequences: list[AnnotatedSequence], results: str | Path) -> Scores:
        """Score the result files of one tracker, ours or anyone's."""
        if not Path(results).is_dir():
            raise FileNotFoundError(f"no such results directory: {results}")
        pairs = [(sequence, run) for sequence in sequences for run in self.layout.read(Path(results), sequence)]
        return self.score([sequence for sequence, _ in pairs], [run for _, run in pairs])


BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark("clips", load_sequences, score_clips, FilePerSequence(marks_lost=True)),
        Benchmark("otb", load_otb, score_otb, FilePerSequence()),
        *(Benchmark(name, partial(load_otb, subset=name), score_otb, FilePerSequence()) for name in SUBSETS),
        *(
            Benchmark(name, load_vot, partial(score_vot, lengths=lengths), VotBaseline(), run_with_resets)
            for name, lengths in EAO_LENGTHS.items()
        ),
        Benchmark("got10k", load_got10k, score_got10k, DirectoryPerSequence()),
        Benchmark("got10k-test", partial(load_got10k, split="test"), score_got10k, DirectoryPerSequence()),
        Benchmark("lasot", load_lasot, score_lasot, FilePerSequence(truncates_extra_lines=True)),
        Benchmark("longterm", load_long_term, score_long_term, VotLongTerm()),
    )
}


def find_benchmark(name: str) -> Benchmark:
    """Case and hyphens don't matter: GOT-10k is got10k."""
    for known, benchmark in BENCHMARKS.items():
        if known.replace("-", "") == name.lower().replace("-", ""):
            return benchmark
    raise ValueError(f"unknown benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
