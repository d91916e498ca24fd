"""What a track searches for: the Template protocol, and its creation for each kind of model."""

from __future__ import annotations

from typing import Any, Protocol

from siam_tracker_core.common.geometry import Box, Point
from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import Steps
from siam_tracker_core.tracking.blended_template import BlendedTemplate
from siam_tracker_core.tracking.localization import Candidate
from siam_tracker_core.tracking.mask_template import MaskTemplate


class Template(Protocol):
    """The part of a track that depends on the kind of model."""

    @property
    def current(self) -> Any:
        """The template of a SearchRequest."""

    def correct_box(self, candidate: Candidate, settings: TrackingSettings) -> Box:
        """The candidate's box with the framing of the init box."""

    def create_output(self, candidate: Candidate, box: Box) -> tuple[Box, MaskPatch | None]:
        """The box and the mask to report, where `box` is the track's."""

    def update(
        self, frame: Frame, candidate: Candidate, box: Box, settings: TrackingSettings, is_stale: bool = False
    ) -> Steps[None]:
        """Called in each frame with a reliable view of the target at `box`.

        `is_stale`: the view is verified but scores poorly, as after a change of light, so an update is urgent.
        """


def create_template(
    model: Model, frame: Frame, prompt: Box | Point, settings: TrackingSettings
) -> Steps[tuple[Template, Result]]:
    """The template, and the result for the first frame."""
    if model.has_masks:
        return (yield from MaskTemplate.create(model, frame, prompt, settings))
    if len(prompt) == 2:
        raise ValueError(f"a point needs a model with masks, such as SAM 2.1: give {model.bundle.directory.name} a box")
    template = yield from BlendedTemplate.create(model, frame, prompt, settings)
    return template, Result(prompt, 1.0, State.TRACKING)
