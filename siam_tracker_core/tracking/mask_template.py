"""The template of a model with masks: a memory of the first view and of two recent ones."""

from __future__ import annotations

import numpy as np

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import Box, Point, clip_box, compute_center, create_centered_box, validate_box
from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import CropRegion, Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import PromptRequest, SearchResponse, Steps
from siam_tracker_core.tracking.localization import Candidate
from siam_tracker_core.tracking.mask_framing import MaskFraming

POINT_BOX_SCALE = 1.3  # a coarse mask lacks thin parts
POINT_ZOOM = 3
MAX_OBJECT_AREA_FRACTION = 0.9  # of the frame; a mask with a larger box is the background


class MaskTemplate:
    def __init__(self, first_view: Float32Array, view_count: int, framing: MaskFraming) -> None:
        self.current = (first_view,) * view_count  # the first view, then the others from old to new
        self._framing = framing
        self._update_count = 0

    @classmethod
    def create(
        cls, model: Model, frame: Frame, prompt: Box | Point, settings: TrackingSettings
    ) -> Steps[tuple[MaskTemplate, Result]]:
        """The template, and the result for the first frame. A point starts on the object under it."""
        box = (yield from _propose_box(frame, prompt, settings)) if len(prompt) == 2 else prompt
        (response,) = yield [PromptRequest(frame, model.compute_search_region(box), box, settings.crop_options)]
        mask_box = _compute_mask_box(response)
        if len(prompt) == 2:
            box = validate_box(mask_box, *frame.size)
        assert model.bundle.memory_shape
        template = cls(response.view, model.bundle.memory_shape[0], MaskFraming(mask_box, box))
        return template, Result(box, 1.0, State.TRACKING, _create_mask_patch(response))

    def correct_box(self, candidate: Candidate, settings: TrackingSettings) -> Box:
        return self._framing.frame_box(candidate.box)

    def create_output(self, candidate: Candidate, box: Box) -> tuple[Box, MaskPatch]:
        """The track's `box` changes its size slowly, to keep the crop steady, so the output follows the mask."""
        return self._framing.frame_box(candidate.box), _create_mask_patch(candidate.response)

    def update(
        self, frame: Frame, candidate: Candidate, box: Box, settings: TrackingSettings, is_stale: bool = False
    ) -> Steps[None]:
        """The search has encoded the view already, so this makes no request."""
        yield from ()
        view = candidate.response.view
        if (
            view is None
            or not np.isfinite(view).all()
            or candidate.score <= settings.adjust_above
            or not settings.adjust_rate
        ):
            return
        self._update_count += 1
        first, *recent = self.current
        # The latest view is replaced each time. At intervals it is kept instead, and the oldest is dropped.
        kept = recent[:-1] if self._update_count % settings.adjust_every else recent[1:]
        self.current = (first, *kept, view)[: len(self.current)]


def _propose_box(frame: Frame, point: Point, settings: TrackingSettings) -> Steps[Box]:
    """A loose box around the object at `point`. Its size is unknown, so the whole frame is segmented, coarsely.

    An object too small for that gives the background's mask, or none. A part of the frame is then tried.
    """
    width, height = frame.size
    side = max(width, height)
    for region in (CropRegion.around(width / 2, height / 2, side), CropRegion.around(*point, side / POINT_ZOOM)):
        (response,) = yield [PromptRequest(frame, region, create_centered_box(*point, 0, 0), settings.crop_options)]
        box = clip_box(_compute_mask_box(response), width, height)
        if response.scores[0] > 0 and 0 < box[2] * box[3] < MAX_OBJECT_AREA_FRACTION * width * height:
            loose_box = create_centered_box(*compute_center(box), box[2] * POINT_BOX_SCALE, box[3] * POINT_BOX_SCALE)
            return clip_box(loose_box, width, height)
    raise ValueError(f"there is no object at point {point}: choose another point, or give a box")


def _compute_mask_box(response: SearchResponse) -> Box:
    left, top, right, bottom = (response.corners[0] * response.frame_px_per_crop_px).tolist()
    return response.region.left + left, response.region.top + top, right - left, bottom - top


def _create_mask_patch(response: SearchResponse) -> MaskPatch:
    assert response.mask_logits is not None
    return MaskPatch(response.mask_logits, (*response.region, response.region.side), response.size)
