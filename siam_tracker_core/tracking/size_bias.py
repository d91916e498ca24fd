"""The network's bias in size for one target, measured in the first frame, where the box is known."""

from __future__ import annotations

import math

import numpy as np

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import Box, compute_center, create_centered_box
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.imaging.crops import CropRegion, Frame
from siam_tracker_core.inference.model import Model
from siam_tracker_core.inference.requests import SearchRequest, Steps
from siam_tracker_core.tracking.localization import select_candidates

# In region sides. The bias varies with the target's position on the network's grid.
SHIFTS = ((0.04, 0.02), (-0.02, 0.04), (-0.04, -0.02), (0.02, -0.04))
MAX_LOG_BIAS = 0.15
PRIOR_LOG_SIGMA = 0.2  # how far the box of a target of constant size deviates


def measure_size_bias(
    model: Model, frame: Frame, box: Box, template: Float32Array, settings: TrackingSettings
) -> Steps[tuple[float, float]]:
    """Predicted over true width and height. Each crop follows the last box, so an uncorrected bias accumulates."""
    side, (x, y) = model.compute_search_side(box), compute_center(box)
    regions = [CropRegion.around(x + dx * side, y + dy * side, side) for dx, dy in SHIFTS]
    responses = yield [SearchRequest(frame, region, template, settings.crop_options) for region in regions]
    sizes = [
        select_candidates(each, box, settings.window_influence, settings.change_penalty)[0].box[2:]
        for each in responses
    ]
    width_ratio, height_ratio = np.exp(np.log(np.divide(sizes, box[2:])).mean(0).clip(-MAX_LOG_BIAS, MAX_LOG_BIAS))
    return float(width_ratio), float(height_ratio)


def apply_size_prior(box: Box, first_size: tuple[float, float], weight: float) -> Box:
    """Removes up to `weight` of a small change from the first size."""
    dw, dh = math.log(box[2] / first_size[0]), math.log(box[3] / first_size[1])
    removed = weight * math.exp(-(dw**2 + dh**2) / (2 * PRIOR_LOG_SIGMA**2))
    return create_centered_box(*compute_center(box), box[2] * math.exp(-removed * dw), box[3] * math.exp(-removed * dh))
