import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from siam_tracker_training.export.gptq import LEVELS, round_filters


def create_layer(seed, kernel, groups):
    """Filters, and inputs whose channels are correlated and off zero, as a network's are."""
    rng = np.random.default_rng(seed)
    inputs = np.einsum("ck,nkyx->ncyx", rng.normal(size=(24, 6)), rng.normal(size=(20, 6, 12, 12))) + 3
    return np.float32(rng.normal(size=(24, 24 // groups, kernel, kernel))), np.float32(inputs)


def compute_scales(filters):
    return np.abs(filters).max((1, 2, 3), keepdims=True) / LEVELS


@pytest.mark.parametrize(("kernel", "groups"), [(1, 1), (3, 1), (5, 24)])
@pytest.mark.parametrize("seed", range(3))
def test_a_quantizer_finds_integer_levels_and_the_outputs_keep_their_mean(seed, kernel, groups):
    filters, inputs = create_layer(seed, kernel, groups)
    result, shift = round_filters(filters, inputs, [0, 0])
    levels = result / compute_scales(result)
    assert result.dtype == shift.dtype == np.float32
    assert levels == pytest.approx(levels.round(), abs=1e-3)
    error = conv2d(*map(torch.from_numpy, (inputs, result - filters, shift)), groups=groups)
    assert error.mean((0, 2, 3)).abs().max() < 0.01


@pytest.mark.parametrize("kernel", [1, 3])
def test_the_outputs_change_far_less_than_with_plain_rounding(kernel):
    filters, inputs = create_layer(0, kernel, 1)
    plain = np.round(filters / compute_scales(filters)) * compute_scales(filters)
    gptq_error, plain_error = (
        conv2d(torch.from_numpy(inputs), torch.from_numpy(each - filters)).std((0, 2, 3)).mean()
        for each in (round_filters(filters, inputs, [0, 0])[0], plain)
    )
    assert gptq_error < 0.7 * plain_error


def test_a_layer_of_zeros_stays_zero():
    result, shift = round_filters(np.zeros((4, 1, 1, 1), np.float32), np.zeros((2, 1, 3, 3), np.float32), [0, 0])
    assert not result.any()
    assert not shift.any()
