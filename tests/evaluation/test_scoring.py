import numpy as np
import pytest
import shapely

from siam_tracker_core.evaluation import score_clips, score_lasot, score_long_term, score_otb, score_vot
from siam_tracker_core.evaluation.scoring.polygons import compute_corners, compute_pixel_iou

from .helpers import create_run, create_sequence

BOX, FAR, ABSENT = [10, 10, 20, 20], [60, 10, 20, 20], [np.nan] * 4
PERFECT = 20 / 21  # No overlap is above the last threshold.


def test_each_benchmarks_rule_for_an_absent_target():
    sequences, runs = [create_sequence([BOX] * 4 + [ABSENT] * 2 + [BOX] * 4)], [create_run([BOX] * 10)]
    lasot = score_lasot(sequences, runs)
    assert lasot.curves["success"].y[10] == pytest.approx(0.8)
    assert lasot.figures["precision"] == lasot.figures["normalised_precision"] == pytest.approx(0.8)
    assert score_otb(sequences, runs).figures["success"] == pytest.approx(0.8 * PERFECT)
    clips = score_clips(sequences, runs).figures
    assert (clips["success"], clips["missed"], clips["absent_boxed"]) == pytest.approx((PERFECT, 0, 1))


def test_clips_average_success_by_sequence_and_pool_the_fractions():
    sequences = [create_sequence([BOX] * 4 + [ABSENT] * 4, "a"), create_sequence([BOX] * 6, "b")]
    runs = [create_run([BOX, BOX, FAR] + [BOX] * 5, found=[1, 1, 1, 0, 1, 0, 0, 0]), create_run([BOX] * 6)]
    scores = score_clips(sequences, runs)
    assert scores.figures["success"] == pytest.approx((0.5 + 1) / 2 * PERFECT)
    assert (scores.figures["missed"], scores.figures["absent_boxed"]) == (0.2, 0.25)
    assert np.isnan(scores.sequences["b"].figures["absent_boxed"])


def test_precision_thresholds_are_inclusive_and_normalized_is_read_at_a_fifth():
    shifts = [(0, 0), (4, 0), (3, 4), (12, 16), (21, 0)]
    run = create_run([[10 + x, 10 + y, 20, 20] for x, y in shifts])
    figures = score_otb([create_sequence([BOX] * 5)], [run]).figures
    assert (figures["precision"], figures["normalised_precision"], figures["centre_error_px"]) == (0.8, 0.4, 10)


def test_short_term_frames_without_a_box_repeat_the_one_before():
    scores = score_otb([create_sequence([BOX] * 5)], [create_run([ABSENT, ABSENT, FAR, ABSENT, BOX])])
    assert scores.sequences["clip"].overlaps.tolist() == [1, 1, 0, 0, 1]


def test_lasot_ground_truth_on_the_image_edge_fails_success_and_passes_precision():
    edge = [-1, 10, 20, 20]
    figures = score_lasot([create_sequence([BOX, edge, edge], origin=1)], [create_run([BOX, edge, FAR])]).figures
    assert (figures["success"], figures["precision"]) == pytest.approx((PERFECT / 3, 1))


def test_long_term_metrics_are_read_at_the_best_threshold():
    sequences = [create_sequence([BOX] * 4 + [ABSENT], "a"), create_sequence([BOX] * 2, "b")]
    runs = [
        create_run([BOX, BOX, FAR, BOX, BOX], confidence=np.array([1, 0.9, 0.8, 0.7, 0.2])),
        create_run([BOX, FAR], confidence=np.array([1, 0.1])),
    ]
    # At 0.7, a has precision 2/3 and recall 2/4; b has no frame, which counts as precision 1 and recall 0.
    precision, recall = (2 / 3 + 1) / 2, 0.25
    assert score_long_term(sequences, runs).figures == pytest.approx(
        {"f_score": 2 / (1 / precision + 1 / recall), "precision": precision, "recall": recall, "threshold": 0.7}
    )


def test_long_term_metrics_match_a_plain_loop_on_many_confidences():
    random = np.random.default_rng(0)
    hit, confidence = random.random(500) < 0.6, random.random(500).round(2)
    confidence[hit] += 0.3
    run = create_run(np.where(hit[:, None], BOX, FAR), confidence=confidence)
    scores = score_long_term([create_sequence([BOX] * 500)], [run])
    taken = hit[1:][confidence[1:] >= scores.figures["threshold"]]
    assert (scores.figures["precision"], scores.figures["recall"]) == pytest.approx((taken.mean(), taken.sum() / 500))
    assert len(scores.curves["f_score"].x) == 100


def create_vot_run(codes):
    codes = np.array([np.nan if code == "." else int(code) for code in codes])
    return create_run(np.where(np.isnan(codes)[:, None], BOX, ABSENT), codes=codes)


def test_vot_pads_failed_segments_and_drops_short_unfinished_ones():
    sequence = create_sequence([BOX] * 20, size=(96, 64))
    scores = score_vot([sequence], [create_vot_run("1...........200001..")], lengths=(13, 14))
    assert scores.figures == pytest.approx(
        {"eao": (11 / 12 + 11 / 13) / 2, "accuracy": 1, "robustness": 5, "failures": 1}
    )


def test_vot_accuracy_leaves_out_the_burn_in_and_repeats_share_their_weight():
    sequence = create_sequence([FAR] * 10 + [BOX] * 3 + [FAR], size=(96, 64))
    runs = [create_vot_run("1............."), create_vot_run("1............2")]
    figures = score_vot([sequence, sequence], runs).figures
    assert (figures["accuracy"], figures["failures"]) == pytest.approx((6 / 7, 0.5))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([0, 0, 9, 9], [5, 0, 9, 9], 50 / 150),
        ([0, 0, 9, 9], [9, 9, 9, 9], 1 / 199),
        ([0, 0, 9, 9], [10, 0, 9, 9], 0),
        ([-1e12, -1e12, 2e12, 2e12], [0, 0, 9, 9], 100 / (96 * 64)),
        ([200, 200, 9, 9], [200, 200, 9, 9], 0),
        (ABSENT, BOX, 0),
    ],
)
def test_pixel_overlap_includes_edges_and_stops_at_the_image(first, second, expected):
    corners = compute_corners(np.array([first, second], float))
    assert compute_pixel_iou(corners[:1], corners[1:], (96, 64))[0] == pytest.approx(expected)


def test_pixel_overlap_of_large_rotated_boxes_is_close_to_their_exact_overlap():
    random, size = np.random.default_rng(0), (2000, 1500)

    def sample_rotated_boxes():
        half_sides = random.uniform(200, 600, (200, 2, 1))
        corners = half_sides[:, 0] * [-1, 1, 1, -1] + 1j * half_sides[:, 1] * [-1, -1, 1, 1]
        corners = corners * np.exp(1j * random.uniform(0, 7, (200, 1)))
        corners[::2] = corners[::2, ::-1]
        return np.stack([corners.real, corners.imag], axis=2) + random.uniform(0, size, (200, 1, 2))

    first, second = sample_rotated_boxes(), sample_rotated_boxes()
    a, b = (shapely.intersection(shapely.polygons(each), shapely.box(0, 0, *size)) for each in (first, second))
    exact = shapely.area(shapely.intersection(a, b)) / shapely.area(shapely.union(a, b))
    assert (exact > 0.1).sum() > 20
    np.testing.assert_allclose(compute_pixel_iou(first, second, size), exact, atol=0.003)
    np.testing.assert_array_equal(compute_pixel_iou(first, first, size), 1)


def test_wrong_object_counts_missed_frames_that_are_reported_found():
    sequences = [create_sequence([BOX] * 4 + [ABSENT], "a"), create_sequence([BOX] * 6, "b")]
    runs = [create_run([BOX, FAR, FAR, BOX, FAR], found=[1, 1, 0, 0, 1]), create_run([BOX] * 6)]
    scores = score_clips(sequences, runs)
    assert (scores.sequences["a"].figures["wrong_object"], scores.figures["wrong_object"]) == (0.25, 0.125)


@pytest.mark.parametrize("score", [score_clips, score_long_term])
def test_unscored_frames_change_no_metric(score):
    ground_truth, boxes, confidence = [BOX, BOX, BOX, ABSENT], [BOX, BOX, FAR, ABSENT], [1, 0.8, 0.9, 0.1]
    expected = score([create_sequence(ground_truth)], [create_run(boxes, confidence=np.array(confidence))]).figures
    sequence = create_sequence([*ground_truth, ABSENT], unscored=np.arange(5) == 4)
    run = create_run([*boxes, FAR], confidence=np.array([*confidence, 0.95]))
    assert score([sequence], [run]).figures == expected
