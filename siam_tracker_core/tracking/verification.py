"""How much a candidate's appearance, score and position support its being the target, and which candidate to take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import Box
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.tracking.gallery import Similarities
from siam_tracker_core.tracking.localization import Candidate
from siam_tracker_core.tracking.motion import MotionModel
from siam_tracker_core.tracking.parameters import VERIFICATION


class Observation(NamedTuple):
    """A candidate with the result of its identity check. The defaults describe one that needed no check."""

    candidate: Candidate
    box: Box  # the track's box if it takes this candidate
    support: float = math.inf  # above 0 it passes, from 1 clearly; -inf if it cannot be followed at all
    similarity: float = 1.0  # with all of the target's views, adjusted by the score
    trusted_similarity: float = 1.0  # the same with the trusted views
    embedding: Float32Array | None = None

    @classmethod
    def reject(cls, candidate: Candidate) -> Observation:
        return cls(candidate, candidate.box, -math.inf, -1.0, -1.0)

    @property
    def can_be_followed(self) -> bool:
        return self.support > -math.inf

    @property
    def passes(self) -> bool:
        return self.support > 0


def compute_support(
    similarities: Similarities, score_ratio: float, proximity: float | None, settings: TrackingSettings
) -> tuple[float, float, float]:
    """An Observation's `support`, `similarity` and `trusted_similarity`.

    `proximity` is None for the candidate that continues a reported track. That one needs only `identity_above`, with
    any view, so a target may turn or bend. Any other needs more, up to `regain_identity_above` far from the anchor.
    """
    bonus = VERIFICATION.score_weight * (min(score_ratio, 1) - settings.dip_share) if settings.dip_share else 0
    trusted, recent = similarities.trusted + bonus, similarities.recent + bonus
    distractor = max(similarities.distractor, similarities.lookalike - VERIFICATION.lookalike_margin)
    if proximity is None:
        augmented = similarities.augmented + bonus - VERIFICATION.augmented_penalty
        recent, threshold = max(recent, augmented), settings.identity_above
        limit = max(trusted, augmented) - settings.distractor_margin
    else:
        lookalike = similarities.lookalike + bonus if settings.uses_distractors else 0
        recent, threshold = (trusted + recent) / 2, max(settings.regain_identity_above, lookalike)
        threshold += (settings.identity_above - threshold) * proximity * VERIFICATION.proximity_weight
        limit = trusted - settings.distractor_margin
    return min(recent - threshold, limit - distractor) / VERIFICATION.full_margin, recent, trusted


def select_observation(observations: Sequence[Observation], motion: MotionModel) -> Observation:
    """The first, which is the followed candidate, unless another passes its check and is the better one.

    Appearance decides where it differs clearly, and motion where it does not.
    """
    followed, *others = observations
    best = max((each for each in others if each.passes), key=lambda each: each.trusted_similarity, default=None)
    if not best:
        return followed
    advantage = best.trusted_similarity - followed.trusted_similarity
    if not followed.passes or advantage > VERIFICATION.lookalike_margin:
        return best
    is_comparable = advantage > -VERIFICATION.lookalike_margin
    return best if is_comparable and motion.undo_crossing(followed.box, best.box) else followed
