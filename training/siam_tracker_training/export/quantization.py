"""Int8 forms of the search graph and the appearance graph, for the CPU backend."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

from siam_tracker_core.common.arrays import Float32Array
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_training.export.equalization import equalize_channels
from siam_tracker_training.export.gptq import round_filters
from siam_tracker_training.export.initializers import (
    BIAS,
    FILTERS,
    get_input,
    get_layer_name,
    read_initializer,
    write_initializer,
)
from siam_tracker_training.export.layout import quantize_first_layer_channels_last, read_pixels_as_int8
from siam_tracker_training.export.onnx_export import create_session, serialize_model
from siam_tracker_training.export.pruning import find_hidden_layers, prune_channels

Inputs = Mapping[str, NDArray[np.generic]]
Outputs = Sequence[Float32Array]

MIN_MEAN_BOX_IOU = 0.9  # with the FP32 graph's best box
MAX_MEAN_SCORE_ERROR = 0.04
MIN_MEAN_EMBEDDING_SIMILARITY = 0.97  # with the FP32 graph's embedding
FP32_SEARCH_LAYERS = ("score_head.2", "box_head.2")  # the outputs, which need more than 256 levels
# These read the backbone's last map, in which a few channels have outliers of 50 times its typical values.
EQUALIZED_LAYERS = ("network.coarse.", "network.mirror.coarse.")
FP32_APPEARANCE_LAYERS = ("backbone.early.0", "attention")
FUSED_OPERATORS = ("Add", "Relu", "MaxPool")  # in the order in which they can follow a convolution
MAX_PRUNING_ERROR = 0.05
# Most of their variance is brightness, beside which the channels that discriminate objects appear negligible.
FIRST_RESNET_LAYERS = ("network.resnet.stem.", "network.resnet.early.0.")
MAX_FIRST_LAYER_PRUNING_ERROR = 0.002

logger = logging.getLogger(__name__)


class _CalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Inputs) -> None:
        self._remaining = [
            {name: batch[[row]] for name, batch in samples.items()} for row in range(len(samples["crops"]))
        ]

    def get_next(self) -> Inputs | None:
        return self._remaining.pop() if self._remaining else None


def quantize_search_graph(graph: bytes, samples: Inputs, compact: bool = False) -> bytes | None:
    """`samples` is a batch of typical inputs, which set each activation's range. None if int8 is too inaccurate."""
    return _quantize_graph(graph, samples, compact, FP32_SEARCH_LAYERS, _are_boxes_close, clips_ranges=False)


def quantize_appearance_graph(graph: bytes, samples: Inputs, compact: bool = False) -> bytes | None:
    """As `quantize_search_graph`."""
    return _quantize_graph(graph, samples, compact, FP32_APPEARANCE_LAYERS, _are_embeddings_close, clips_ranges=True)


def _quantize_graph(
    graph: bytes,
    samples: Inputs,
    compact: bool,
    fp32_layers: Sequence[str],
    are_outputs_close: Callable[[Outputs, Outputs], bool],
    clips_ranges: bool,
) -> bytes | None:
    """With `clips_ranges` an activation's range is the mean of the samples' ranges, and otherwise their union.

    Clipping gives a finer scale, but a search graph's extremes are at the target.
    """
    with tempfile.TemporaryDirectory() as directory:
        folded_path, int8_path = Path(directory, "folded.onnx"), Path(directory, "int8.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded_path)
        expected_outputs = create_session(graph, options).run(None, samples)
        model = ir.load(folded_path)
        _prune_resnet(model, samples)
        _equalize_outliers(model, samples)
        nodes = _select_nodes(model.graph, fp32_layers)
        _round_convolutions(model, [node for node in nodes if node.op_type == "Conv"], samples)
        _run_static_quantizer(model, nodes, samples, int8_path, clips_ranges)
        model = ir.load(int8_path)
    quantize_first_layer_channels_last(model)
    read_pixels_as_int8(model)
    # The graph optimizer declares every operator set that it knows, and older runtimes reject unknown versions.
    for domain in set(model.opset_imports) - {""}:
        del model.opset_imports[domain]
    for output in (output for node in model.graph for output in node.outputs if not output.is_graph_output()):
        output.type = output.shape = None  # runtimes infer these, and they take a tenth of the file
    int8_graph = serialize_model(model, compact)
    if are_outputs_close(expected_outputs, create_session(int8_graph).run(None, samples)):
        return int8_graph
    logger.info("int8 would change this network's outputs too much, so the CPU will run it in FP32")
    return None


def _run_static_quantizer(
    model: ir.Model, nodes: list[ir.Node], samples: Inputs, output_path: Path, clips_ranges: bool
) -> None:
    logging.disable(logging.WARNING)  # it advises, on the root logger, the folding that was already done
    try:
        quantization.quantize_static(
            ir.to_proto(model),
            output_path,
            _CalibrationReader(samples),
            nodes_to_quantize=[node.name for node in nodes],
            op_types_to_quantize=["Conv", *FUSED_OPERATORS],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # Seven-bit weights: without VNNI, x86 adds pairs of products in 16 bits, which eight would overflow.
            reduce_range=True,
            extra_options={"CalibMovingAverage": clips_ranges},
        )
    finally:
        logging.disable(logging.NOTSET)


def _prune_resnet(model: ir.Model, samples: Inputs) -> None:
    """The other layers have few redundant channels, and take little of the time."""
    layers = [
        each for each in find_hidden_layers(model.graph) if get_layer_name(each.producer).startswith("network.resnet.")
    ]
    activations = _compute_activations(model, [layer.consumers[0] for layer in layers], samples) if layers else []
    for layer, values in zip(layers, activations, strict=True):
        is_first = get_layer_name(layer.producer).startswith(FIRST_RESNET_LAYERS)
        prune_channels(model.graph, layer, values, MAX_FIRST_LAYER_PRUNING_ERROR if is_first else MAX_PRUNING_ERROR)


def _equalize_outliers(model: ir.Model, samples: Inputs) -> None:
    for node in model.graph:
        if node.op_type == "Conv" and get_layer_name(node).startswith(EQUALIZED_LAYERS):
            equalize_channels(get_input(node, 0), _compute_activations(model, [node], samples)[0])


def _select_nodes(graph: ir.Graph, fp32_layers: Sequence[str]) -> list[ir.Node]:
    """The convolutions outside `fp32_layers`, with the sum, activation and pooling that follow each."""
    prefixes = tuple(f"network.{part}{name}." for part in ("", "mirror.") for name in fp32_layers)
    nodes = [node for node in graph if node.op_type == "Conv" and not get_layer_name(node).startswith(prefixes)]
    for operator in FUSED_OPERATORS:
        outputs = {node.outputs[0] for node in nodes}
        nodes += [node for node in graph if node.op_type == operator and outputs.intersection(node.inputs)]
    return nodes


def _round_convolutions(model: ir.Model, convolutions: list[ir.Node], samples: Inputs) -> None:
    """Rounds their filters to values that the quantizer keeps unchanged."""
    for node, activations in zip(convolutions, _compute_activations(model, convolutions, samples), strict=True):
        filters = read_initializer(node, FILTERS)
        if len(node.inputs) == BIAS:  # the exporter omits a bias of zeros
            bias = ir.val(f"{node.name}.bias", const_value=ir.tensor(np.zeros(len(filters), np.float32)))
            model.graph.register_initializer(bias)
            node.resize_inputs(BIAS + 1)
            node.replace_input_with(BIAS, bias)
        filters, bias_correction = round_filters(filters, activations, node.attributes["pads"].as_ints())
        write_initializer(node, FILTERS, filters)
        write_initializer(node, BIAS, read_initializer(node, BIAS) + bias_correction)


def _compute_activations(model: ir.Model, nodes: list[ir.Node], samples: Inputs) -> list[Float32Array]:
    """Each node's first input."""
    probe, names = ir.to_proto(model), [get_input(node, 0).name for node in nodes]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(names))
    activations: list[Float32Array] = create_session(probe.SerializeToString()).run(names, samples)
    return activations


def _are_boxes_close(expected_outputs: Outputs, outputs: Outputs) -> bool:
    (expected_scores, expected_corners), (scores, corners) = expected_outputs, outputs
    best = np.arange(len(scores)), expected_scores.argmax(1)
    boxes = (np.hstack([each[:, :2], each[:, 2:] - each[:, :2]]) for each in (expected_corners[best], corners[best]))
    score_error = np.abs(expected_scores - scores)[best].mean()
    return bool(compute_iou(*boxes).mean() >= MIN_MEAN_BOX_IOU and score_error <= MAX_MEAN_SCORE_ERROR)


def _are_embeddings_close(expected_outputs: Outputs, outputs: Outputs) -> bool:
    return bool((expected_outputs[0] * outputs[0]).sum(1).mean() >= MIN_MEAN_EMBEDDING_SIMILARITY)
