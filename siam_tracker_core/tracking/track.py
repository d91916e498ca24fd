"""One target's track, and the steps of one frame."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import (
    Box,
    Point,
    clip_box,
    compute_iou,
    contains_center,
    scale_box,
)
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import AppearanceRequest, Steps
from siam_tracker_core.tracking.augmentation import create_augmented_requests
from siam_tracker_core.tracking.box_update import move_into_frame
from siam_tracker_core.tracking.identity import IdentityModel
from siam_tracker_core.tracking.localization import Candidate
from siam_tracker_core.tracking.motion import MotionModel
from siam_tracker_core.tracking.parameters import LEARNING
from siam_tracker_core.tracking.proposals import sample_pixels
from siam_tracker_core.tracking.search import CandidateSearch
from siam_tracker_core.tracking.size_bias import apply_size_prior
from siam_tracker_core.tracking.state import (
    Mode,
    TrackState,
    accumulate_evidence,
    compute_frame_interval,
    compute_next_mode,
)
from siam_tracker_core.tracking.template import Template, create_template
from siam_tracker_core.tracking.verification import Observation, select_observation

MAX_DISTRACTOR_IOU = 0.1  # with the target; a candidate that overlaps it more may be a part of it

logger = logging.getLogger(__name__)


class Track:
    def __init__(
        self, model: Model, frame: Frame, state: TrackState, template: Template, identity: IdentityModel
    ) -> None:
        self._state, self._identity, self._motion = state, identity, MotionModel(state.box)
        target_pixels = sample_pixels(frame, state.box)
        self._search = CandidateSearch(model, state, template, self._identity, self._motion, target_pixels)

    @classmethod
    def create(
        cls, model: Model, frame: Frame, prompt: Box | Point, settings: TrackingSettings, time_s: float | None
    ) -> Steps[tuple[Track, Result]]:
        template, result = yield from create_template(model, frame, prompt, settings)
        views = yield [AppearanceRequest(frame, result.box), *create_augmented_requests(frame, result.box)]
        state = TrackState(frame.size, result.box, result.box, result.box[2:], time_s)
        return cls(model, frame, state, template, IdentityModel(*views)), result

    def process_frame(self, frame: Frame, settings: TrackingSettings, time_s: float | None) -> Steps[Result]:
        state = self._state
        self._follow_frame_size(frame.size)
        if state.mode.reported_state is State.LOST and not settings.redetect:
            return Result(state.reported_box, 0.0, State.LOST)
        interval_s, state.time_s = compute_frame_interval(state.time_s, time_s), time_s
        self._motion.predict(interval_s)
        if state.mode is Mode.LOST:
            state.box = move_into_frame(self._motion.anchor, state.frame_size)
        observations = yield from self._search.search_locally(frame, settings)
        observations += yield from self._search.search_elsewhere(frame, observations[0], settings)
        chosen = select_observation(observations, self._motion)
        distractors = self._observe_distractors(chosen, observations)
        self._update_state(chosen, observations[0], interval_s, settings)
        yield from self._update_models(frame, chosen, distractors, interval_s, settings)
        return self._create_result(chosen.candidate, settings)

    def match_appearance(self, embedding: Float32Array, settings: TrackingSettings) -> float:
        """The similarity with the target's trusted views, or 0 if a distractor's is higher."""
        similarities = self._identity.gallery.compare(embedding)
        is_distractor = similarities.distractor + settings.distractor_margin > similarities.trusted
        return 0.0 if is_distractor else similarities.trusted

    def correct(self, frame: Frame, box: Box, settings: TrackingSettings) -> Steps[Result]:
        """Moves the track onto a box that is known to be the target. The old template would undo the new framing."""
        state, search = self._state, self._search
        search.template, result = yield from create_template(search.model, frame, box, settings)
        (view,) = yield [AppearanceRequest(frame, box)]
        self._identity.gallery.add_trusted_view(view)
        self._follow_frame_size(frame.size)
        state.box = state.reported_box = box
        state.first_size, state.mode, state.evidence = box[2:], Mode.TRACKING, 1.0
        self._restart_motion(box)
        return result

    def _observe_distractors(self, chosen: Observation, observations: Sequence[Observation]) -> list[Observation]:
        """The checked candidates on other objects than the chosen one."""
        checked = (each for each in observations if each is not chosen and each.embedding is not None)
        distractors = [each for each in checked if compute_iou(each.candidate.box, chosen.box) < MAX_DISTRACTOR_IOU]
        if distractors and chosen.passes:
            self._motion.record_distractor()
        return distractors

    def _update_state(
        self, chosen: Observation, followed: Observation, interval_s: float, settings: TrackingSettings
    ) -> None:
        state = self._state
        if chosen is not followed and state.evidence <= 0:
            state.evidence = -1.0  # the evidence so far was for another candidate
        if chosen.can_be_followed and not chosen.passes and not contains_center(state.box, chosen.box):
            state.evidence = -1.0  # neither appearance nor position links it to the target
        if chosen.passes and settings.detects_loss:
            self._motion.add_measurement(chosen.box, chosen is followed and state.mode is not Mode.LOST)
        is_similar = chosen.support >= 1 and chosen.similarity >= settings.sure_identity_above
        is_clear = is_similar and chosen.candidate.score >= settings.sure_above
        state.evidence = accumulate_evidence(state.evidence, chosen.support, interval_s, settings.confirm_s)
        state.mode = compute_next_mode(state.evidence, chosen.can_be_followed, is_clear)
        if state.mode is not Mode.LOST:
            state.box = chosen.box

    def _update_models(
        self,
        frame: Frame,
        chosen: Observation,
        distractors: Sequence[Observation],
        interval_s: float,
        settings: TrackingSettings,
    ) -> Steps[None]:
        """Only a reported candidate that passes teaches them anything."""
        box, search, score = self._state.box, self._search, chosen.candidate.score
        if self._state.evidence <= 0 or not chosen.passes:
            return
        if chosen.trusted_similarity >= settings.sure_identity_above:
            self._motion.move_anchor(box)
            if chosen.embedding is not None:
                search.redetector, search.target_pixels = None, sample_pixels(frame, box)
        self._identity.add_frame(chosen, interval_s)
        yield from self._identity.learn_view(frame, chosen, distractors, settings)
        is_verified = chosen.embedding is not None and chosen.support >= 1
        is_stale = is_verified and self._identity.compute_score_ratio(score) < LEARNING.stale_below_ratio
        if is_stale or score >= settings.sure_above:
            yield from search.template.update(frame, chosen.candidate, box, settings, is_stale)

    def _create_result(self, candidate: Candidate, settings: TrackingSettings) -> Result:
        state = self._state
        if state.mode.reported_state is State.LOST:
            # A distractor may score well and still be rejected; the score must not say otherwise.
            return Result(state.reported_box, min(max(candidate.score, 0.0), settings.lost_below / 2), State.LOST)
        box, mask = self._search.template.create_output(candidate, state.box)
        box = clip_box(apply_size_prior(box, state.first_size, settings.size_hold), *state.frame_size)
        state.reported_box = box if min(box[2:]) >= 1 else clip_box(state.box, *state.frame_size)
        return Result(state.reported_box, candidate.score, state.mode.reported_state, mask)

    def _follow_frame_size(self, size: tuple[int, int]) -> None:
        state = self._state
        if size != state.frame_size:
            logger.warning("frame size changed from %dx%d to %dx%d: rescaling the box", *state.frame_size, *size)
            scales = size[0] / state.frame_size[0], size[1] / state.frame_size[1]
            state.box, state.reported_box = scale_box(state.box, *scales), scale_box(state.reported_box, *scales)
            state.first_size, state.frame_size = scale_box((0, 0, *state.first_size), *scales)[2:], size
            self._restart_motion(scale_box(self._motion.anchor, *scales))

    def _restart_motion(self, box: Box) -> None:
        self._motion = self._search.motion = MotionModel(box)
        self._search.redetector = None
