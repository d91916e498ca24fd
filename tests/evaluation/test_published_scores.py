import csv

import numpy as np
import pytest

from siam_tracker_core.evaluation import BENCHMARKS, load_sequences


def score_otb(published, tracker, name="otb100"):
    benchmark = BENCHMARKS[name]
    return benchmark.score_stored(benchmark.load(published / "otb100/OTB100"), published / "otb100/results" / tracker)


def test_siamban_on_otb100(published):
    scores = score_otb(published, "SiamBAN")
    assert (scores.figures["success"], scores.figures["precision"]) == pytest.approx((0.696, 0.910), abs=0.001)
    assert sum(len(each.overlaps) for each in scores.sequences.values()) == 59_035
    for name, count, success, precision in (("IV", 38, 0.7245, 0.9330), ("LR", 9, 0.6442, 0.9108)):
        each = scores.attributes[name]
        measured = len(each.sequences), each.figures["success"], each.figures["precision"]
        assert measured == pytest.approx((count, success, precision), abs=1e-4)


def test_frame_one_is_the_ground_truth_whatever_the_file_holds(published):
    figures = score_otb(published, "SiamRPN").figures  # As stored, its first lines would give 0.6292 and 0.8468.
    assert (figures["success"], figures["precision"]) == pytest.approx((0.6320, 0.8502), abs=1e-4)


@pytest.mark.parametrize(("name", "targets"), [("otb", 100), ("otb50", 50), ("otb2013", 51)])
def test_otb_subsets(published, name, targets):
    assert len(score_otb(published, "SiamBAN", name).sequences) == targets


def test_otb_attributes_are_the_toolkits(published):
    with (published / "otb100/attributes.csv").open() as file:
        flags = {row["name"]: {key for key, flag in row.items() if flag == "1"} for row in csv.DictReader(file)}
    assert {s.name: set(s.attributes) for s in BENCHMARKS["otb"].load(published / "otb100/OTB100")} == flags


def test_ocean_on_vot2018(published):
    benchmark = BENCHMARKS["vot2018"]
    sequences = benchmark.load(published / "vot2018/VOT2018")
    figures = benchmark.score_stored(sequences, published / "vot2018/results/Ocean-online").figures
    # Published as 0.592, 0.117 and 0.489. The fourth digit tells pixel counts from areas, and the right lengths.
    assert figures == pytest.approx({"accuracy": 0.5921, "robustness": 0.1171, "eao": 0.4893, "failures": 25}, abs=1e-4)


def test_the_development_sequences_load_in_one_call(shared):
    sequences = {sequence.name: sequence for sequence in load_sequences(shared / "sequences")}
    assert (len(sequences), sum(map(len, sequences.values()))) == (25, 6707)
    assert sum((~sequence.visible).sum() for sequence in sequences.values()) == 169
    assert all(len(sequence.images) == len(sequence) for sequence in sequences.values() if not sequence.video)
    np.testing.assert_array_equal(sequences["01_david"].boxes[0], [164, 92, 52, 55])
    assert sum(1 for _ in sequences["02_jumping"].read_frames()) == 313
