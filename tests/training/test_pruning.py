import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest

from siam_tracker_core.backends.cpu import CpuBackend
from siam_tracker_core.bundle import INT8_SEARCH_GRAPH, SEARCH_GRAPH, load_bundle
from siam_tracker_training.export.pruning import find_hidden_layers, prune_channels
from siam_tracker_training.export.quantization import quantize_search_graph

CHAIN = """
    written = Conv(pixels, write, bias)
    active = Relu(written)
    hidden = MaxPool<kernel_shape = [2, 2]>(active)
    wide = Conv<pads = [1, 1, 1, 1]>(hidden, read_wide)
    narrow = Conv(hidden, read_narrow)
    sum = Add(wide, narrow)
"""


def create_model(seed, body=CHAIN, **filters):
    """It has 64 hidden channels."""
    rng = np.random.default_rng(seed)
    shapes = {"write": (64, 24, 1, 1), "bias": (64,), "read_wide": (64, 64, 3, 3), "read_narrow": (64, 64, 1, 1)}
    filters = {name: rng.normal(size=shape) for name, shape in shapes.items()} | filters
    header = '<ir_version: 8, opset_import: ["" : 18]> net (float[N, 24, 9, 9] pixels) => (float[N, 64, 8, 8] sum)'
    model = onnx.parser.parse_model(f"{header} {{{body}}}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(v), name) for name, v in filters.items())
    return ir.from_proto(model)


def compute_value(model, name, seed):
    probe = ir.to_proto(model)
    probe.graph.output.append(onnx.ValueInfoProto(name="hidden"))
    pixels = np.random.default_rng([seed, 1]).standard_normal((60, 24, 9, 9), np.float32)
    return onnxruntime.InferenceSession(probe.SerializeToString()).run([name], {"pixels": pixels})[0]


def prune_and_measure(model, max_error):
    before, (layer,) = compute_value(model, "sum", 1), find_hidden_layers(model.graph)
    prune_channels(model.graph, layer, compute_value(model, "hidden", 0), max_error)
    error = np.square(compute_value(model, "sum", 1) - before).mean() / before.var((0, 2, 3)).mean()
    return compute_value(model, "hidden", 1).shape[1], error


@pytest.mark.parametrize("seed", range(3))
def test_duplicate_and_dead_channels_are_pruned_without_changing_the_outputs(seed):
    rng = np.random.default_rng(seed)
    own = np.hstack([rng.normal(size=(32, 24)), rng.normal(size=(32, 1))])
    rows = rng.permutation(np.vstack([own, own[:20] * rng.uniform(0.3, 2, (20, 1)), np.zeros((12, 25))]))
    model = create_model(seed, write=rows[:, :24, None, None], bias=rows[:, 24])
    channels, error = prune_and_measure(model, 0.01)
    assert channels == 32
    assert error < 0.001


@pytest.mark.parametrize(("max_error", "expected"), [(0.01, 64), (0.15, 48), (0.35, 32), (5, 16)])
@pytest.mark.parametrize("seed", range(3))
def test_channels_are_pruned_in_multiples_of_16_within_max_error(seed, max_error, expected):
    channels, error = prune_and_measure(create_model(seed), max_error)
    assert channels == expected
    assert error < max_error


def test_a_layer_of_zeros_stays_zero():
    model = create_model(0, write=np.zeros((64, 24, 1, 1)), bias=np.zeros(64))
    prune_channels(model.graph, next(find_hidden_layers(model.graph)), compute_value(model, "hidden", 0), 0.05)
    assert not compute_value(model, "sum", 1).any()


@pytest.mark.parametrize("consumer", ["Identity(hidden)", "Conv<group = 64>(hidden, read_narrow)"])
def test_channels_that_a_consumer_uses_by_index_are_not_pruned(consumer):
    assert not list(find_hidden_layers(create_model(0, CHAIN.replace("Conv(hidden, read_narrow)", consumer)).graph))


def count_resnet_weights(graph):
    stored = onnx.load_from_string(graph).graph.initializer
    return sum(np.prod(each.dims) for each in stored if "resnet" in each.name and len(each.dims) == 4)


@pytest.mark.parametrize("source", ["shipped", "calibrated here"])
def test_accurate_in_int8_is_pruned_and_gives_its_boxes(source, pair_batch):
    bundle = load_bundle("accurate")
    exact, crops = CpuBackend(bundle.in_fp32(), 1), pair_batch.searches.numpy()
    templates = exact.embed(pair_batch.templates.numpy(), pair_batch.template_sizes.numpy())
    seen, unseen = ({"crops": crops[part], "templates": templates[part]} for part in (slice(32), slice(32, None)))
    int8 = (
        bundle.read(INT8_SEARCH_GRAPH)
        if source == "shipped"
        else quantize_search_graph(bundle.read(SEARCH_GRAPH), seen)
    )
    assert 0 < count_resnet_weights(int8) < 0.75 * count_resnet_weights(bundle.read(SEARCH_GRAPH))
    scores, boxes = exact.search(unseen["crops"], list(unseen["templates"]))
    int8_scores, int8_boxes = onnxruntime.InferenceSession(int8).run(None, unseen)
    best = np.arange(len(scores)), scores.argmax(1)
    assert np.abs(int8_scores - scores)[best].mean() < 0.05
    assert np.abs(int8_boxes - boxes)[best].mean() < 1.5
