"""From a mask's bounding box to a box with the framing of the init box."""

from __future__ import annotations

import numpy as np

from siam_tracker_core.common.geometry import Box, compute_center, create_centered_box


class MaskFraming:
    """Keeps the offset and the scale that turn the first mask's box into the init box."""

    def __init__(self, first_mask_box: Box, init_box: Box) -> None:
        mask_size = np.array(first_mask_box[2:], float)
        self._offset = np.subtract(compute_center(init_box), compute_center(first_mask_box)) / mask_size
        self._scale = init_box[2:] / mask_size

    def frame_box(self, mask_box: Box) -> Box:
        center = compute_center(mask_box) + self._offset * mask_box[2:]
        return create_centered_box(*center.tolist(), *(self._scale * mask_box[2:]).tolist())
