"""Dataset readers, protocols and scores. `docs/evaluation.md` is the manual."""

from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.datasets.got10k import load_got10k
from siam_tracker_core.datasets.lasot import load_lasot
from siam_tracker_core.datasets.otb import load_otb
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.datasets.vot import load_long_term, load_vot
from siam_tracker_core.evaluation.baselines import OpenCVTracker
from siam_tracker_core.evaluation.benchmarks import BENCHMARKS, Benchmark
from siam_tracker_core.evaluation.runs import Run, run_one_pass, run_with_resets
from siam_tracker_core.evaluation.scoring.got10k import score_got10k
from siam_tracker_core.evaluation.scoring.long_term import score_long_term
from siam_tracker_core.evaluation.scoring.one_pass import score_clips, score_lasot, score_otb
from siam_tracker_core.evaluation.scoring.scores import Scores
from siam_tracker_core.evaluation.scoring.vot import score_vot

__all__ = [
    "BENCHMARKS",
    "AnnotatedSequence",
    "Benchmark",
    "OpenCVTracker",
    "Run",
    "Scores",
    "load_got10k",
    "load_lasot",
    "load_long_term",
    "load_otb",
    "load_sequences",
    "load_vot",
    "run_one_pass",
    "run_with_resets",
    "score_clips",
    "score_got10k",
    "score_lasot",
    "score_long_term",
    "score_otb",
    "score_vot",
]
