"""Time the scoring of one tracker on OTB100 and on VOT2018, beside the got10k and vot-toolkit packages.

    python benchmarks/scoring.py --otb OTB_DIR RESULTS_DIR --vot VOT2018_DIR RESULTS_DIR

Each scorer reads the ground truth and the results and computes the metrics. The baselines run only their own parsing
and measuring functions: no listing of images, no plots, no imports, no compilation. Times are CPU time, the best of
several interleaved rounds. vot-toolkit brings its own OpenCV, so give it an environment of its own.
"""

import argparse
import io
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from siam_tracker_core.datasets.otb_metadata import SKIPPED_LINES
from siam_tracker_core.evaluation import BENCHMARKS, AnnotatedSequence
from siam_tracker_core.evaluation.scoring.vot import EAO_LENGTHS

Scorer = Callable[[list[AnnotatedSequence], Path], dict[str, float]]


def score_with_got10k(sequences: list[AnnotatedSequence], results: Path) -> dict[str, float]:
    from got10k.experiments import ExperimentOTB

    experiment = SimpleNamespace(nbins_iou=21, nbins_ce=51)
    curves = []
    for sequence in sequences:
        ground_truth = np.loadtxt(io.StringIO(sequence.box_file.read_text().replace(",", " ")))
        ground_truth = ground_truth[SKIPPED_LINES.get(sequence.name, 0) :]
        boxes = np.loadtxt(results / f"{sequence.name}.txt", delimiter=",")
        boxes[0] = ground_truth[0]
        curves.append(
            ExperimentOTB._calc_curves(experiment, *ExperimentOTB._calc_metrics(experiment, boxes, ground_truth))
        )
    success, precision = (np.mean(each, axis=0) for each in zip(*curves, strict=True))
    return {"success": float(success.mean()), "precision": float(precision[20])}


def score_with_vot_toolkit(sequences: list[AnnotatedSequence], results: Path) -> dict[str, float]:
    """The toolkit's analyses compute every overlap twice, for accuracy and for EAO. Here it does so once."""
    from vot.analysis.supervised import compute_eao_curve, locate_failures_inits
    from vot.region import calculate_overlaps
    from vot.region.io import read_trajectory

    segments, unfinished, failure_count = [], [], 0
    for sequence in sequences:
        regions = read_trajectory(str(results / "baseline" / sequence.name / f"{sequence.name}_001.txt"))
        overlaps = calculate_overlaps(regions, read_trajectory(str(sequence.box_file)), sequence.size)
        failures, starts = locate_failures_inits(regions)
        segments += [overlaps[start:end] for start, end in zip(starts, [*failures, None], strict=False)]
        unfinished += [index >= len(failures) for index in range(len(starts))]
        failure_count += len(failures)
    low, high = EAO_LENGTHS["vot2018"]
    curve = compute_eao_curve(segments, [1] * len(segments), unfinished)
    return {"eao": float(np.mean(curve[low - 1 : high])), "failures": failure_count}


def compare_scorers(name: str, dataset: Path, results: Path, baseline_name: str, baseline: Scorer, rounds: int) -> None:
    benchmark = BENCHMARKS[name]
    sequences = benchmark.load(dataset)
    scorers: dict[str, Callable[[], dict[str, float]]] = {
        "siam-tracker": lambda: benchmark.score_stored(benchmark.load(dataset), results).figures,
        baseline_name: lambda: baseline(sequences, results),
    }
    metrics = {scorer_name: score() for scorer_name, score in scorers.items()}  # Also the warm-up.
    best_s = dict.fromkeys(scorers, float("inf"))
    for _ in range(rounds):
        for scorer_name, score in scorers.items():
            start_s = time.process_time()
            score()
            best_s[scorer_name] = min(best_s[scorer_name], time.process_time() - start_s)
    for scorer_name in scorers:
        text = "  ".join(f"{metric} {metrics[scorer_name][metric]:.4f}" for metric in metrics[baseline_name])
        print(f"{name:8} {scorer_name:13} {1000 * best_s[scorer_name]:7.1f} ms  {text}")
    print(f"{name:8} {best_s[baseline_name] / best_s['siam-tracker']:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--otb", nargs=2, type=Path, metavar=("DATASET_DIR", "RESULTS_DIR"))
    parser.add_argument("--vot", nargs=2, type=Path, metavar=("DATASET_DIR", "RESULTS_DIR"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not (arguments.otb or arguments.vot):
        parser.error("give --otb, --vot or both")
    if arguments.otb:
        compare_scorers("otb100", arguments.otb[0], arguments.otb[1], "got10k", score_with_got10k, arguments.rounds)
    if arguments.vot:
        compare_scorers(
            "vot2018", arguments.vot[0], arguments.vot[1], "vot-toolkit", score_with_vot_toolkit, arguments.rounds
        )


if __name__ == "__main__":
    main()
