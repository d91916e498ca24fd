"""Channel pruning: removes the hidden channels that a linear combination of the others can replace."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_training.export.initializers import FILTERS, read_initializer, write_initializer

CHANNEL_STEP = 16  # the CPU's kernels process this many channels at a time
DAMPING = 1e-3  # as a fraction of the channels' mean square
CHANNELWISE_OPERATORS = ("Relu", "MaxPool")


class HiddenLayer(NamedTuple):
    """Channels that one convolution writes, and that only convolutions read."""

    producer: ir.Node
    consumers: list[ir.Node]


def find_hidden_layers(graph: ir.Graph) -> Iterator[HiddenLayer]:
    for producer in filter(_is_dense_convolution, graph):
        consumers = producer.outputs[0].consumers()
        while len(consumers) == 1 and consumers[0].op_type in CHANNELWISE_OPERATORS:
            consumers = consumers[0].outputs[0].consumers()
        if consumers and all(map(_is_dense_convolution, consumers)):
            yield HiddenLayer(producer, list(consumers))


def prune_channels(graph: ir.Graph, layer: HiddenLayer, activations: Float32Array, max_error: float) -> None:
    """`activations` is the layer's (N, C, H, W) on typical inputs. `max_error` is a fraction of the output variance."""
    filters = [read_initializer(node, FILTERS) for node in layer.consumers]
    channel_count = activations.shape[1]
    weights = np.hstack([each.swapaxes(0, 1).reshape(channel_count, -1) for each in filters])
    kept, reconstruction = _select_channels(activations.swapaxes(0, 1).reshape(channel_count, -1), weights, max_error)
    for node, each in zip(layer.consumers, filters, strict=True):
        write_initializer(node, FILTERS, np.einsum("kc,ocyx->okyx", reconstruction, each, optimize=True))
    for index in range(FILTERS, len(layer.producer.inputs)):
        write_initializer(layer.producer, index, read_initializer(layer.producer, index)[kept])
    for output in (output for node in graph for output in node.outputs if not output.is_graph_output()):
        output.shape = None  # the inferred shapes no longer hold


def _is_dense_convolution(node: ir.Node) -> bool:
    return node.op_type == "Conv" and node.attributes.get_int("group", 1) == 1


def _select_channels(values: Float32Array, weights: Float32Array, max_error: float) -> tuple[np.ndarray, np.ndarray]:
    """The K channels to keep, and the (K, C) matrix that best reconstructs all C channels from them.

    Each step removes the channel that costs least once the others compensate for it (Hassibi and Stork, 1993).
    """
    moments = (values @ values.T).astype(np.float64) / values.shape[1]
    means, products = values.mean(1), (weights @ weights.T).astype(np.float64)
    error_budget = max_error * ((moments - np.outer(means, means)) * products).sum()
    moments += np.eye(len(moments)) * (DAMPING * moments.diagonal().mean() + 1e-9)
    inverse, reconstruction = np.linalg.inv(moments), np.eye(len(moments))
    kept = np.arange(len(moments))
    selection = kept, reconstruction
    while len(kept) > CHANNEL_STEP:
        costs = products.diagonal() / inverse.diagonal()
        removed = costs.argmin()
        if (error_budget := error_budget - costs[removed]) < 0:
            break
        rest = np.arange(len(kept)) != removed
        update = np.eye(len(kept))[rest] - np.outer(inverse[rest, removed] / inverse[removed, removed], ~rest)
        kept, reconstruction, products = kept[rest], update @ reconstruction, update @ products @ update.T
        inverse = (update @ inverse)[:, rest]
        if not len(kept) % CHANNEL_STEP:
            selection = kept, reconstruction
    return selection
