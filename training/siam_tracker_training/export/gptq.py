"""Rounds a convolution's filters so that its outputs on typical inputs change least."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from siam_tracker_core.common.arrays import Float32Array

LEVELS = 64  # on each side of zero
MAX_PATCH_COUNT = 8000
DAMPING = 0.01  # as a fraction of the inputs' mean variance


def round_filters(
    filters: Float32Array, inputs: Float32Array, pads: Sequence[int]
) -> tuple[Float32Array, Float32Array]:
    """Filters in integer multiples of 1/LEVELS of their largest weight, and the correction to add to their biases.

    `inputs` is (N, C, H, W), and `pads` is top and left. Without the correction, all boxes would be too large.
    """
    weights = filters.reshape(len(filters), -1)
    scales = np.abs(weights).max(1).clip(1e-12) / LEVELS
    if filters.shape[1] < inputs.shape[1]:  # depthwise, with too few weights to compensate for each other
        result = np.round(weights / scales[:, None]) * scales[:, None]
        return result.reshape(filters.shape), (weights - result).sum(1) * inputs.mean((0, 2, 3))
    patches = _sample_patches(inputs, filters.shape[2:], pads)
    result = _round_with_compensation(weights, scales, np.atleast_2d(np.cov(patches.T)))
    return result.reshape(filters.shape), (weights - result) @ patches.mean(0)


def _sample_patches(inputs: Float32Array, kernel: tuple[int, ...], pads: Sequence[int]) -> Float32Array:
    padded = np.pad(inputs, [(0, 0), (0, 0), (pads[0], pads[0]), (pads[1], pads[1])])
    windows = sliding_window_view(padded, kernel, (2, 3)).transpose(0, 2, 3, 1, 4, 5)
    indices = np.random.default_rng(0).permutation(np.prod(windows.shape[:3]))[:MAX_PATCH_COUNT]
    patches: Float32Array = windows[np.unravel_index(indices, windows.shape[:3])].reshape(len(indices), -1)
    return patches


def _round_with_compensation(weights: Float32Array, scales: Float32Array, covariance: np.ndarray) -> Float32Array:
    """GPTQ (Frantar et al., 2022): the weights that are not rounded yet compensate for each one's error."""
    damping = np.eye(len(covariance)) * (DAMPING * covariance.diagonal().mean() + 1e-9)
    cholesky = np.linalg.cholesky(np.linalg.inv(covariance + damping)).astype(np.float32)
    result, errors = weights.T.copy(), np.zeros(weights.shape[::-1], np.float32)
    largest = np.abs(weights).argmax(1)
    for index, column in enumerate(result):
        target = column - cholesky[index, :index] @ errors[:index]
        # Each filter's largest weight stays, since the quantizer derives its scale from that.
        column[:] = np.where(largest == index, column, np.round(target / scales).clip(-LEVELS, LEVELS) * scales)
        errors[index] = (target - column) / cholesky[index, index]
    return result.T
