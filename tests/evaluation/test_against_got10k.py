"""The same files scored by us and by the got10k package's own `report`."""

import numpy as np
import pytest
from got10k.experiments import ExperimentGOT10k, ExperimentOTB
from numpy.testing import assert_allclose

from siam_tracker_core.evaluation import BENCHMARKS

from ..datasets.synthetic_clips import save_got10k, save_table


class Annotations(list):
    """A fake of the package's OTB reader, which would download the dataset."""

    seq_names: list[str]


def sample_ground_truth(random):
    return random.uniform([-10, -10, 5, 5], [70, 45, 60, 40], (random.integers(5, 40), 4)).round() + 0.5


def sample_result(random, ground_truth):
    boxes = ground_truth + random.normal(0, random.choice([1, 4, 15]), ground_truth.shape)
    boxes[:, 2:] = np.abs(boxes[:, 2:])
    return boxes


@pytest.mark.parametrize("seed", range(3))
def test_one_pass_scores_agree(tmp_path, seed):
    random, dataset = np.random.default_rng(seed), Annotations()
    dataset.seq_names = [f"clip{index}" for index in range(6)]
    for name in dataset.seq_names:
        ground_truth = sample_ground_truth(random)
        dataset.append((None, ground_truth))
        save_table(tmp_path / "data" / name / "groundtruth_rect.txt", ground_truth)
        save_table(tmp_path / "tracker" / f"{name}.txt", sample_result(random, ground_truth))
    experiment = object.__new__(ExperimentOTB)
    vars(experiment).update(dataset=dataset, result_dir=tmp_path, report_dir=tmp_path / "reports")
    vars(experiment).update(nbins_iou=21, nbins_ce=51, plot_curves=lambda names: None)
    theirs = experiment.report(["tracker"])["tracker"]["overall"]

    ours = BENCHMARKS["otb"].score_stored(BENCHMARKS["otb"].load(tmp_path / "data"), tmp_path / "tracker")
    assert 0.1 < ours.figures["success"] < 0.9
    for name in ("success", "precision"):
        assert ours.figures[name] == pytest.approx(theirs[f"{name}_score"], abs=1e-12)
        assert_allclose(ours.curves[name].y, theirs[f"{name}_curve"], atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_got10k_scores_agree(tmp_path, seed):
    random, results = np.random.default_rng(seed), tmp_path / "GOT-10k/tracker"
    for index in range(5):
        name, ground_truth = f"GOT-10k_Val_{index:06}", sample_ground_truth(random)
        directory = tmp_path / "data/val" / name
        save_got10k(directory, ground_truth, cover=random.integers(0, 4, len(ground_truth)))
        for repeat in range(1, random.integers(2, 5)):
            save_table(results / name / f"{name}_{repeat:03}.txt", sample_result(random, ground_truth))
        save_table(results / name / f"{name}_time.txt", np.ones(len(ground_truth)))
    experiment = ExperimentGOT10k(str(tmp_path / "data"), "val", str(tmp_path), str(tmp_path / "reports"))
    experiment.plot_curves = lambda files, names: None
    theirs = experiment.report(["tracker"])["tracker"]["overall"]

    ours = BENCHMARKS["got10k"].score_stored(BENCHMARKS["got10k"].load(tmp_path / "data"), results)
    assert 0.1 < ours.figures["ao"] < 0.9
    assert ours.figures == pytest.approx({"ao": theirs["ao"], "sr50": theirs["sr"], "sr75": theirs["succ_curve"][75]})
    assert_allclose(ours.curves["success"].y, theirs["succ_curve"], atol=1e-12)
