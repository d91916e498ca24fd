"""From the network's outputs to one box for each object in a search region."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.geometry import Box, compute_center, contains_center
from siam_tracker_core.inference.requests import SearchResponse

MIN_SCORE_RATIO = 0.1  # of the top score: weaker outputs never win
MAX_OUTPUT_COUNT = 192
AVERAGING_TOLERANCE = 0.25  # outputs whose edges lie within this fraction of the best one's sides are averaged with it


class Candidate(NamedTuple):
    box: Box
    score: float
    response: SearchResponse


def select_candidates(
    response: SearchResponse, expected: Box, window_influence: float, change_penalty: float
) -> list[Candidate]:
    """The best candidate, given the target's `expected` box, and then the strongest on another object, if any.

    If any output is NaN, the one candidate has a score of -1.
    """
    outputs = _list_strong_outputs(response)
    if not outputs:
        return [Candidate(expected, -1.0, response)]
    expected_x, expected_y = compute_center(expected)
    best_rank, (best_score, best_box) = -1.0, outputs[0]
    for score, box in outputs:
        if score <= best_rank:  # no rank exceeds its score
            break
        x, y, width, height = box
        distance = math.hypot(x + width / 2 - expected_x, y + height / 2 - expected_y) / response.region.side
        window = math.cos(min(distance, 0.5) * math.pi) ** 2
        change = abs(math.log(width / expected[2])) + abs(math.log(height / expected[3]))
        rank = score * math.exp(-change * change_penalty) * (1 - window_influence * (1 - window))
        if rank > best_rank:
            best_rank, best_score, best_box = rank, score, box
    selected = [(best_score, best_box)]
    for score, box in outputs:
        if not contains_center(best_box, box):
            selected.append((score, box))
            break
    return [Candidate(_average_boxes(box, outputs), score, response) for score, box in selected]


def _list_strong_outputs(response: SearchResponse) -> list[tuple[float, Box]]:
    """Scores and boxes in frame pixels, by falling score. On so few of them, plain Python is faster than NumPy."""
    scores, (x, y, _), scale = response.scores, response.region, response.frame_px_per_crop_px
    top_score = scores.item(scores.argmax())
    if not math.isfinite(top_score + np.vdot(response.corners, response.corners)):
        return []
    indices = (scores >= top_score * MIN_SCORE_RATIO).nonzero()[0]
    if len(indices) > MAX_OUTPUT_COUNT:
        indices = np.argpartition(scores, -MAX_OUTPUT_COUNT)[-MAX_OUTPUT_COUNT:]
    boxes = [
        (x + left * scale, y + top * scale, max(right - left, 0.01) * scale, max(bottom - top, 0.01) * scale)
        for left, top, right, bottom in response.corners.take(indices, 0).tolist()
    ]
    return sorted(zip(scores[indices].tolist(), boxes, strict=True), reverse=True)


def _average_boxes(reference: Box, outputs: list[tuple[float, Box]]) -> Box:
    """The score-weighted mean of the outputs that agree with `reference`."""
    max_dx, max_dy = AVERAGING_TOLERANCE * reference[2], AVERAGING_TOLERANCE * reference[3]
    total = sum_x = sum_y = sum_width = sum_height = 0.0
    for score, (x, y, width, height) in outputs:
        dx, dy = x - reference[0], y - reference[1]
        if (
            abs(dx) <= max_dx
            and abs(dy) <= max_dy
            and abs(dx + width - reference[2]) <= max_dx
            and abs(dy + height - reference[3]) <= max_dy
        ):
            weight = score + 1e-9
            total += weight
            sum_x, sum_y = sum_x + weight * x, sum_y + weight * y
            sum_width, sum_height = sum_width + weight * width, sum_height + weight * height
    return sum_x / total, sum_y / total, sum_width / total, sum_height / total
