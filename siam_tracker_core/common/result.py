"""The tracker's output for one target in one frame."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from siam_tracker_core.common.arrays import BoolArray
from siam_tracker_core.common.geometry import Box
from siam_tracker_core.common.masks import MaskPatch


class State(str, Enum):
    TRACKING = "tracking"
    DOUBTFUL = "doubtful"  # probably the target, but partly occluded or changed
    LOST = "lost"


@dataclass(frozen=True)
class Result:
    box: Box  # x, y, w, h; when lost, where the target was last seen
    score: float  # 0 to 1
    state: State
    mask_patch: MaskPatch | None = field(default=None, repr=False, compare=False)

    @property
    def found(self) -> bool:
        return self.state is not State.LOST

    @cached_property
    def mask(self) -> BoolArray | None:
        """(height, width) of the frame, true on the target. None when lost, or if the model has no mask output."""
        return self.mask_patch.render() if self.mask_patch else None
