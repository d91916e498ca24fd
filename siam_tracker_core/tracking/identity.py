"""What a track knows of its target's identity: it checks candidates, and learns from clear views."""

from __future__ import annotations

from collections.abc import Sequence

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import contains_center, translate_box
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import Frame
from siam_tracker_core.inference.requests import AppearanceRequest, Steps
from siam_tracker_core.tracking.gallery import Gallery
from siam_tracker_core.tracking.parameters import LEARNING, VERIFICATION
from siam_tracker_core.tracking.verification import Observation, compute_support

BACKGROUND_OFFSET = 1.1  # box widths from the target to the boxes that are sampled beside it


class IdentityModel:
    def __init__(self, first_view: Float32Array, *augmented_views: Float32Array) -> None:
        self.gallery = Gallery(first_view, *augmented_views)
        self._mean_score, self._score_count = 0.0, 0
        self._unchecked_count = 0
        self._tracked_s = self._next_view_s = self._next_background_s = 0.0
        self._background_side = 1

    def compute_score_ratio(self, score: float) -> float:
        return score / self._mean_score if self._mean_score else 1.0

    def is_check_due(self, score: float) -> bool:
        """An occluder may score as well as the target, so checks are also periodic."""
        is_low = self.compute_score_ratio(score) < VERIFICATION.check_below_ratio
        return is_low or self._unchecked_count + 1 >= VERIFICATION.check_interval

    def check(
        self, observation: Observation, embedding: Float32Array, proximity: float | None, settings: TrackingSettings
    ) -> Observation:
        similarities, score_ratio = (
            self.gallery.compare(embedding),
            self.compute_score_ratio(observation.candidate.score),
        )
        return Observation(
            *observation[:2], *compute_support(similarities, score_ratio, proximity, settings), embedding
        )

    def add_frame(self, target: Observation, interval_s: float) -> None:
        """Call in each frame in which the reported candidate passes."""
        self._unchecked_count = self._unchecked_count + 1 if target.embedding is None else 0
        self._tracked_s += interval_s
        self._score_count += 1
        rate = max(LEARNING.mean_score_rate, 1 / self._score_count)
        self._mean_score += (target.candidate.score - self._mean_score) * rate

    def learn_view(
        self, frame: Frame, target: Observation, distractors: Sequence[Observation], settings: TrackingSettings
    ) -> Steps[None]:
        """Adds a checked view of the target to the gallery, with what was seen beside it.

        The network suppresses most objects beside its target, so the boxes left and right of it are sampled in turn.
        """
        if target.embedding is None or target.support < 1:
            return
        if self._tracked_s >= self._next_view_s:
            self._next_view_s = self._tracked_s + LEARNING.probation_s / LEARNING.gallery_size
            self.gallery.add_view(target.embedding, self._tracked_s)
        embeddings = [each.embedding for each in distractors if each.embedding is not None]
        if self._tracked_s >= self._next_background_s and target.trusted_similarity >= settings.sure_identity_above:
            self._next_background_s = self._tracked_s + LEARNING.background_interval_s
            self._background_side = -self._background_side
            box = translate_box(target.box, self._background_side * BACKGROUND_OFFSET * target.box[2], 0)
            if contains_center((0, 0, *frame.size), box) and settings.uses_distractors:
                embeddings += yield [AppearanceRequest(frame, box)]
        for embedding in embeddings:
            is_lookalike = self.gallery.compare(embedding).recent >= settings.sure_identity_above
            self.gallery.add_distractor(embedding, is_lookalike)
