"""The network work of one frame: the searches for candidates, and their identity checks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, compute_fraction_inside, contains_center
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import CropRegion, Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import AppearanceRequest, SearchRequest, Steps
from siam_tracker_core.tracking.box_update import update_box
from siam_tracker_core.tracking.identity import IdentityModel
from siam_tracker_core.tracking.localization import Candidate, select_candidates
from siam_tracker_core.tracking.motion import MotionModel
from siam_tracker_core.tracking.parameters import VERIFICATION
from siam_tracker_core.tracking.redetection import Redetector
from siam_tracker_core.tracking.state import Mode, TrackState
from siam_tracker_core.tracking.template import Template
from siam_tracker_core.tracking.verification import Observation


@dataclass
class CandidateSearch:
    """It reads the track's state and models, and changes none of them."""

    model: Model
    state: TrackState
    template: Template
    identity: IdentityModel
    motion: MotionModel
    target_pixels: Image  # of the last clear view, for color proposals
    redetector: Redetector | None = None

    def search_locally(self, frame: Frame, settings: TrackingSettings) -> Steps[list[Observation]]:
        """The followed candidate, then any distractor in its region."""
        state = self.state
        expected = self.motion.extrapolate_fast_target(state.box) if state.mode is not Mode.LOST else state.box
        region = self.model.compute_search_region(expected)
        best, *others = yield from self._find_candidates(frame, region, expected, settings.window_influence, settings)
        followed = self._observe(best, settings)
        others = [each for each in others if each.score > VERIFICATION.min_distractor_score]
        is_due = others or state.mode is not Mode.TRACKING or self.identity.is_check_due(best.score)
        if not (settings.detects_loss and followed.can_be_followed and is_due):
            return [followed]
        distractors = [self._observe(each, settings) for each in others]
        return (yield from self._check(frame, [followed, *distractors], followed, settings))

    def search_elsewhere(
        self, frame: Frame, followed: Observation, settings: TrackingSettings
    ) -> Steps[list[Observation]]:
        """A second search, at the first doubt, after a failed check or a crossing. It gives one candidate at most."""
        if not (region := self._select_second_region(frame, followed, settings)):
            return []
        for candidate in (yield from self._find_candidates(frame, region, self.motion.anchor, 0, settings)):
            is_followed = followed.can_be_followed and contains_center(followed.candidate.box, candidate.box)
            if candidate.score >= settings.regain_above and not is_followed:
                return (yield from self._check(frame, [self._observe(candidate, settings)], followed, settings))
        return []

    def _select_second_region(
        self, frame: Frame, followed: Observation, settings: TrackingSettings
    ) -> CropRegion | None:
        is_first_doubt = followed.trusted_similarity < settings.sure_identity_above and not self.redetector
        if followed.passes and not is_first_doubt:
            # If the box leaves a crossing with a lookalike, the network suppresses the target beside it.
            expected = self.motion.has_recent_distractor and self.motion.extrapolate_abandoned_trajectory(followed.box)
            return self.model.compute_search_region(expected) if expected else None
        self.redetector = self.redetector or Redetector(self.model, self.motion, self.target_pixels)
        return self.redetector.select_region(frame)

    def _find_candidates(
        self, frame: Frame, region: CropRegion, expected: Box, window_influence: float, settings: TrackingSettings
    ) -> Steps[list[Candidate]]:
        (response,) = yield [SearchRequest(frame, region, self.template.current, settings.crop_options)]
        return select_candidates(response, expected, window_influence, settings.change_penalty)

    def _observe(self, candidate: Candidate, settings: TrackingSettings) -> Observation:
        if candidate.score < settings.lost_below:
            return Observation.reject(candidate)
        state, size_rate = self.state, settings.size_rate * candidate.score
        box = update_box(state.box, self.template.correct_box(candidate, settings), size_rate, state.frame_size)
        has_left = compute_fraction_inside(box, *state.frame_size) < VERIFICATION.min_fraction_in_frame
        if has_left and settings.detects_loss and not self.model.has_masks:  # a mask shows what remains of a target
            return Observation.reject(candidate)
        return Observation(candidate, box)

    def _check(
        self, frame: Frame, observations: Sequence[Observation], followed: Observation, settings: TrackingSettings
    ) -> Steps[list[Observation]]:
        checked = list(observations)
        if indices := [index for index, each in enumerate(checked) if each.can_be_followed]:
            embeddings = yield [AppearanceRequest(frame, checked[index].candidate.box) for index in indices]
            for index, embedding in zip(indices, embeddings, strict=True):
                is_continuous = checked[index] is followed and self.state.evidence > 0
                proximity = None if is_continuous else self.motion.compute_proximity(checked[index].box)
                checked[index] = self.identity.check(checked[index], embedding, proximity, settings)
        return checked
