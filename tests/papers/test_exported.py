import numpy as np
import onnx
import onnxruntime
import torch

from siam_tracker_core import Tracker
from siam_tracker_core.bundle import SEARCH_GRAPH, TEMPLATE_GRAPH
from siam_tracker_core.nn.graphs import load_network


def create_noise_crops(count, side, seed):
    coarse = torch.rand(count, 3, 6, 6, generator=torch.Generator().manual_seed(seed)) * 255
    return torch.nn.functional.interpolate(coarse, side).permute(0, 2, 3, 1).contiguous().byte()


def run_graph(bundle, graph, **inputs):
    session = onnxruntime.InferenceSession(bundle.read(graph), providers=["CPUExecutionProvider"])
    return [torch.from_numpy(each) for each in session.run(None, {k: np.asarray(v) for k, v in inputs.items()})]


def test_runtime_matches_torch_for_two_templates_in_one_search_crop(architecture_bundle):
    bundle, network = architecture_bundle, load_network(architecture_bundle)
    crops, search = (
        create_noise_crops(2, bundle.template_px, 0),
        create_noise_crops(1, bundle.search_px, 1).repeat(2, 1, 1, 1),
    )
    sizes = torch.tensor([[0.5, 0.5], [0.3, 0.7]]) * bundle.template_px
    (templates,) = run_graph(bundle, TEMPLATE_GRAPH, crops=crops, sizes=sizes)
    scores, boxes = run_graph(bundle, SEARCH_GRAPH, crops=search, templates=templates)
    with torch.no_grad():
        expected = network(crops.float().permute(0, 3, 1, 2), sizes, search.float().permute(0, 3, 1, 2))
    for actual, reference, tolerance in ((scores, expected.compute_scores(), 1e-4), (boxes, expected.boxes, 1e-2)):
        error = (actual - reference).abs().max()
        assert error < tolerance
        assert (actual[0] - actual[1]).abs().max() > 10 * error  # so the template is a true input


def test_no_convolution_takes_its_filter_from_the_template(architecture_bundle):
    graph = onnx.load_from_string(architecture_bundle.read(SEARCH_GRAPH)).graph
    varying = {each.name for each in graph.input}
    for node in graph.node:
        assert node.op_type != "Conv" or node.input[1] not in varying, "TensorRT rejects that with a dynamic batch"
        if varying.intersection(node.input):
            varying.update(node.output)


def test_tracker_adjusts_the_template_of_every_model(architecture_bundle):
    first, second = (create_noise_crops(1, 200, seed)[0].numpy() for seed in (2, 3))
    always = {
        "adjust_above": 0,
        "adjust_every": 1,
        "adjust_rate": 1,
        "first_share": 0,
        "sure_above": 0,
        "lost_below": 0,
    }
    adjusting = Tracker(architecture_bundle.directory, "cpu", settings=always)
    fixed = Tracker(adjusting.model, settings={**always, "adjust_rate": 0})
    results = []
    for tracker in (adjusting, fixed):
        tracker.init(first, (70, 80, 50, 40))
        results.append([tracker.update(second) for _ in range(2)])
    assert results[0][0] == results[1][0]
    assert results[0][1].score != results[1][1].score
    assert all(result.found and np.isfinite(result.box).all() for result in results[0])
