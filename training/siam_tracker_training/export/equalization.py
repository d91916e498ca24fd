"""Rescales the channels of a residual stream, so that a few large ones do not set the int8 scale of all."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_training.export.initializers import BIAS, FILTERS, get_input, read_initializer, write_initializer

MAX_RANGE_RATIO = 3.0  # of a channel's range to the median one; a smaller ratio would cost the earlier sums precision


def equalize_channels(stream: ir.Value, activations: Float32Array) -> None:
    """Keeps the graph's outputs. `stream` is a sum of convolutions, which only convolutions read, as are its terms.

    `activations` holds (N, C, H, W) typical values of it.
    """
    ranges = np.abs(activations).max((0, 2, 3))
    divisors = np.maximum(ranges / (MAX_RANGE_RATIO * np.median(ranges)), 1)
    values = [stream]
    while values:
        value = values.pop()
        for consumer in (node for node in value.consumers() if node.op_type == "Conv"):
            filters = read_initializer(consumer, FILTERS)
            is_depthwise = filters.shape[1] == 1
            write_initializer(consumer, FILTERS, filters * divisors.reshape(-1, *[1] * (3 if is_depthwise else 2)))
        producer = value.producer()
        assert producer
        if producer.op_type == "Add":
            values += [get_input(producer, 0), get_input(producer, 1)]
        else:
            write_initializer(producer, FILTERS, read_initializer(producer, FILTERS) / divisors[:, None, None, None])
            if len(producer.inputs) > BIAS:
                write_initializer(producer, BIAS, read_initializer(producer, BIAS) / divisors)
