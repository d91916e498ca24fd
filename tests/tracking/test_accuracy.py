from siam_tracker_core import Tracker
from siam_tracker_core.evaluation import run_one_pass, score_clips


def compute_metrics(tracker, sequences):
    return score_clips(sequences, [run_one_pass(tracker, each) for each in sequences]).figures


def test_the_default_model_on_the_classic_set(model, sequences):
    metrics = compute_metrics(Tracker(model), list(sequences.values()))
    assert len(sequences) == 25
    # Another CPU's rounding can decide a sequence, which is worth 0.02 of the AUC or 15 points of the absent rate.
    assert metrics["success"] >= 0.66
    assert metrics["absent_boxed"] < 0.4


def test_accurate_keeps_targets_that_tumble_or_fly(sequences):
    names = "DragonBaby", "MotorRolling", "Skiing", "ball1", "wakeboard7"
    assert compute_metrics(Tracker("accurate", "cpu"), [sequences[name] for name in names])["success"] > 0.67
