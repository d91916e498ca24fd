from types import SimpleNamespace

import cv2
import numpy as np

from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.common.result import Result, State


class ColorTracker:
    """A fake with masks and exact answers: the target is the pixels of the saturated color at the prompt."""

    def __init__(self, tmp_path):
        self.model = SimpleNamespace(
            has_masks=True,
            bundle=SimpleNamespace(directory=tmp_path / "colors", files={"graph": "abc", "appearance.onnx": "def"}),
        )
        self.fingerprint, self.update_count, self.interrupt_at = {"files": {"graph": "abc"}}, 0, None

    @property
    def ids(self):
        return [0] if hasattr(self, "_box") else []

    def init(self, _, image, box=None, *, point=None, time_s=None):
        x, y = point or (box[0] + box[2] / 2, box[1] + box[3] / 2)
        self._channel, self._box = image[int(y), int(x)].argmax(), box
        return self._segment(image)

    def correct(self, _, image, box):
        self._box = box

    def update(self, image, ids, time_s=None):
        if self.update_count == self.interrupt_at:
            raise KeyboardInterrupt
        self.update_count += 1
        return {key: self._segment(image) for key in ids}

    def _segment(self, image):
        mask = image[..., self._channel].astype(int) - image.min(axis=2) > 100
        if not mask.any():
            return Result(self._box, 0.0, State.LOST)
        self._box, size = tuple(map(float, cv2.boundingRect(mask.view(np.uint8)))), image.shape[1::-1]
        return Result(self._box, 0.9, State.TRACKING, MaskPatch(mask.astype(np.float32) * 2 - 1, (0, 0, *size), size))
