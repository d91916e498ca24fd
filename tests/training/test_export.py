import numpy as np
import onnx
import pytest
import torch

from siam_tracker_core.backends.cpu import CpuBackend
from siam_tracker_core.bundle import INT8_SEARCH_GRAPH, load_bundle
from siam_tracker_core.nn.graphs import SearchGraph, TemplateGraph, load_network
from siam_tracker_training.export.checkpoint_export import export_sources, load_trained_model

LIGHT = load_bundle("light").directory


@pytest.fixture(scope="module")
def averaged_bundle(finetuned_run, tmp_path_factory):
    return export_sources([LIGHT, finetuned_run], tmp_path_factory.mktemp("mean"), True, [1, 3], box_scale=1.1)


def run_network(network, batch):
    with torch.no_grad():
        return SearchGraph(network)(
            batch.searches[:8], TemplateGraph(network)(batch.templates[:8], batch.template_sizes[:8])
        )


@pytest.mark.parametrize("source", ["shipped", "exported"])
def test_graphs_give_torchs_outputs(source, averaged_bundle, pair_batch):
    bundle = load_bundle() if source == "shipped" else averaged_bundle
    crops, sizes, searches = (tensor[:8].numpy() for tensor in pair_batch[:3])
    expected_scores, expected_boxes = run_network(load_network(bundle), pair_batch)
    backend = CpuBackend(bundle.in_fp32(), 1)
    templates = list(backend.embed(crops, sizes))
    scores, boxes = backend.search(searches, templates)
    assert scores == pytest.approx(expected_scores.numpy(), abs=0.01)
    assert boxes == pytest.approx(expected_boxes.numpy(), abs=0.5)

    int8_backend = CpuBackend(bundle, 1)
    int8_scores, int8_boxes = int8_backend.search(searches, templates)
    best = np.arange(len(scores)), scores.argmax(1)
    assert "int8" in int8_backend.description
    assert 0 < np.abs(int8_scores - scores)[best].mean() < 0.05
    assert np.abs(int8_boxes - boxes)[best].mean() < 1.5


def test_only_a_cast_reads_a_uint8_input_of_a_graph_that_tensorrt_gets(averaged_bundle):
    assert INT8_SEARCH_GRAPH in averaged_bundle.files
    for name in (name for name in averaged_bundle.files if name.endswith(".onnx") and name != INT8_SEARCH_GRAPH):
        graph = onnx.load_from_string(averaged_bundle.read(name)).graph
        assert [node.op_type for node in graph.node if "crops" in node.input] == ["Cast"], name


def test_graphs_hold_no_paths_of_the_exporting_machine(averaged_bundle):
    assert not any(b".py" in averaged_bundle.read(name)[:20_000] for name in averaged_bundle.files)


def test_sources_are_averaged_by_weight(averaged_bundle, finetuned_run):
    first, second = (load_trained_model(source).network.state_dict() for source in (LIGHT, finetuned_run))
    actual = load_network(averaged_bundle).state_dict()
    for name in ("join.1.bias", "join.1.running_mean"):
        assert not first[name].equal(second[name])
        torch.testing.assert_close(actual[name], 0.25 * first[name] + 0.75 * second[name])
    torch.testing.assert_close(
        actual["box_head.2.bias"] - 0.25 * first["box_head.2.bias"] - 0.75 * second["box_head.2.bias"],
        torch.tensor([0, 0, 0.19062, 0.19062, 0]),
    )
    assert [each["weight"] for each in averaged_bundle.origin["mean_of"]] == [1, 3]
    assert averaged_bundle.origin["box_scale"] == 1.1


def test_box_scaling_changes_only_the_sides(pair_batch):
    network = load_network(load_bundle())
    scores, boxes = run_network(network, pair_batch)
    network.scale_boxes(1.1)
    scaled_scores, scaled_boxes = run_network(network, pair_batch)
    torch.testing.assert_close(scaled_scores, scores)
    centers, half_sides = (boxes[..., 2:] + boxes[..., :2]) / 2, (boxes[..., 2:] - boxes[..., :2]) * 0.55
    torch.testing.assert_close(
        scaled_boxes, torch.cat([centers - half_sides, centers + half_sides], 2), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([LIGHT, LIGHT], {"weights": [1]}, "one positive --weight for each of the 2"),
        ([LIGHT, LIGHT], {"weights": [1, -1]}, "one positive --weight"),
        ([LIGHT], {"box_scale": float("nan")}, "--box-scale must be from"),
        ([LIGHT, load_bundle("accurate").directory], {}, "source 2 has another network"),
    ],
)
def test_an_invalid_request_writes_nothing(tmp_path, sources, options, message):
    with pytest.raises(ValueError, match=message):
        export_sources(sources, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_source_is_not_overwritten(finetuned_run):
    with pytest.raises(ValueError, match="is an input"):
        export_sources([LIGHT, finetuned_run / "bundle"], finetuned_run / "bundle")
