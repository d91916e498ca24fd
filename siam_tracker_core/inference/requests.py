"""Network requests and their responses.

Tracking code never calls a backend. It is written as generators that yield a list of requests of one type and are
sent the responses, so that `scheduler.run_batched` can put the requests of all tracks into one batch.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

from siam_tracker_core.common.arrays import Float32Array, Image
from siam_tracker_core.common.geometry import Box
from siam_tracker_core.common.settings import CropOptions
from siam_tracker_core.imaging.crops import CropRegion, Frame, resample


class SearchRequest(NamedTuple):
    """Searches `region` for `template`. The response is a SearchResponse."""

    frame: Frame
    region: CropRegion
    template: Any  # `Template.current`
    crop_options: CropOptions


class TemplateRequest(NamedTuple):
    """Extracts the template of `box`. The response is an array."""

    frame: Frame
    box: Box
    crop_options: CropOptions


class PromptRequest(NamedTuple):
    """Segments the object in `box`, for a model with masks. The response is a SearchResponse."""

    frame: Frame
    region: CropRegion
    box: Box  # a box of size 0 is a point on the object
    crop_options: CropOptions


class AppearanceRequest(NamedTuple):
    """Computes the appearance embedding of `box`. The response is a (D,) unit vector."""

    frame: Frame
    box: Box


class SearchResponse(NamedTuple):
    """The network's candidates in one region. It is also a Frame that holds only the crop and outlives the caller's."""

    region: CropRegion
    crop: Image
    size: tuple[int, int]  # of the frame
    scores: Float32Array  # (K,)
    corners: Float32Array  # (K, 4), in crop pixels
    # A model with masks has one candidate, and these too:
    mask_logits: Float32Array | None = None  # over the region
    view: Float32Array | None = None  # the crop and its mask, encoded for a MaskTemplate

    @property
    def frame_px_per_crop_px(self) -> float:
        return self.region.side / len(self.crop)

    def sample(self, region: CropRegion, side_px: int) -> Image:
        scale, (left, top, _) = self.frame_px_per_crop_px, self.region
        within = CropRegion((region.left - left) / scale, (region.top - top) / scale, region.side / scale)
        return resample(self.crop, within, side_px)


Request = SearchRequest | TemplateRequest | PromptRequest | AppearanceRequest
Value = TypeVar("Value")
# A computation that yields requests of one type at a time, is sent their responses, and returns a Value.
Steps = Generator[Sequence[Request], list[Any], Value]
