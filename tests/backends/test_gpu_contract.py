"""The contract of every GPU backend: on the fakes always, and on a real GPU where there is one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from siam_tracker_core import Model, MultiTracker, Tracker
from siam_tracker_core.backends.availability import NotInstalledError
from siam_tracker_core.backends.gpu import PRECISION_VARIABLE, TEMPLATE_SLOT_COUNT
from siam_tracker_core.common.files import CACHE_VARIABLE
from siam_tracker_core.common.geometry import compute_center, compute_iou
from siam_tracker_core.common.settings import CropOptions
from siam_tracker_core.imaging.crops import ArrayFrame, CropRegion, extract_crop
from siam_tracker_core.inference.requests import TemplateRequest

from .fake_machines import install_fake_tensorrt, install_fake_torch_cuda

MACHINES = {
    "tensorrt fake": install_fake_tensorrt,
    "tensorrt rtx fake": lambda monkeypatch: install_fake_tensorrt(monkeypatch, rtx=True),
    "cuda fake": install_fake_torch_cuda,
    "tensorrt on a GPU": lambda monkeypatch: None,
    "cuda on a GPU": lambda monkeypatch: None,
}
SCORE_TOLERANCE, BOX_TOLERANCE_PX = 0.03, 1.5


@pytest.fixture(scope="module", params=MACHINES)
def gpu_model(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path_factory.mktemp("engines")))
        monkeypatch.delenv(PRECISION_VARIABLE, raising=False)
        MACHINES[request.param](monkeypatch)
        try:
            model = Model(backend=request.param.split()[0])
        except NotInstalledError as error:
            if "fake" in request.param:
                raise
            pytest.skip(str(error))
        yield model


@pytest.fixture(scope="module")
def views(cpu_model, clip):
    """Search crops and templates of three things in the first frame."""
    (first, *_), box = clip
    frame, boxes = ArrayFrame(first), [box, (300, 50, 60, 45), (95, 280, 60, 40)]
    regions = [CropRegion.around(*compute_center(each), cpu_model.compute_search_side(each)) for each in boxes]
    crops = np.stack([extract_crop(frame, region, cpu_model.bundle.search_px) for region in regions])
    return crops, cpu_model.extract_templates([TemplateRequest(frame, each, CropOptions()) for each in boxes])


def assert_matches_cpu(gpu_model, cpu_model, crops, templates):
    (scores, boxes), (cpu_scores, cpu_boxes) = (
        model.backend.search(crops, templates) for model in (gpu_model, cpu_model)
    )
    assert scores.dtype == boxes.dtype == np.float32
    np.testing.assert_allclose(scores, cpu_scores, atol=SCORE_TOLERANCE)
    np.testing.assert_allclose(boxes, cpu_boxes, atol=BOX_TOLERANCE_PX, rtol=0.01)


def test_the_tolerance_would_show_a_wrong_template(cpu_model, views):
    crops, templates = views
    right, wrong = (cpu_model.backend.search(crops, each)[0] for each in (templates, [*templates[1:], templates[0]]))
    assert (np.abs(right - wrong).max(1) > 2 * SCORE_TOLERANCE).all()


def test_templates_match_the_cpu(gpu_model, cpu_model, clip):
    side = cpu_model.bundle.template_px
    crops = np.stack([clip[0][0][130 : 130 + side, left : left + side] for left in range(50, 490, 40)])
    sizes = np.random.default_rng(0).uniform(20, 50, (len(crops), 2)).astype(np.float32)
    expected = cpu_model.backend.embed(crops, sizes)
    np.testing.assert_allclose(gpu_model.backend.embed(crops, sizes), expected, atol=0.02 * np.abs(expected).max())


def test_embeddings_match_the_cpu(gpu_model, cpu_model, clip):
    width, height = cpu_model.bundle.appearance_size
    crops = [clip[0][0][130 : 130 + height, left : left + width] for left in range(50, 490, 40)]
    similarities = gpu_model.backend.describe(crops) @ cpu_model.backend.describe(crops).T
    assert similarities.diagonal().min() > 0.999
    assert similarities.min() < 0.9


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9, 19])
def test_batches_match_the_cpu_when_templates_repeat_and_change_rows(gpu_model, cpu_model, views, count):
    crops, templates = views
    rows, choices = np.random.default_rng(count).integers(0, 3, (2, count))
    assert_matches_cpu(gpu_model, cpu_model, crops[rows], [templates[choice] for choice in choices])


def test_more_templates_than_the_device_holds(gpu_model, cpu_model, views):
    crops, templates = views
    rows = np.arange(TEMPLATE_SLOT_COUNT + 3) % 3
    copies = [templates[row].copy() for row in rows]
    gpu_model.backend.search(crops[rows], copies)
    assert_matches_cpu(gpu_model, cpu_model, crops[rows[:8]], copies[:4] + copies[-4:])


def test_the_caller_may_keep_results(gpu_model, views):
    crops, templates = views
    results = gpu_model.backend.search(crops[:1], templates[:1])
    copies = [each.copy() for each in results]
    gpu_model.backend.search(crops[1:2], templates[1:2])
    np.testing.assert_equal(list(results), copies)


def test_a_nan_stays_in_its_own_row(gpu_model, cpu_model, views):
    crops, templates = views
    scores, _ = gpu_model.backend.search(crops[[0] * 4], [templates[0]] * 3 + [np.full_like(templates[0], np.nan)])
    assert np.isfinite(scores[:3]).all()
    assert_matches_cpu(gpu_model, cpu_model, crops, templates)  # a batch of three, padded with that row


def test_tracks_as_the_cpu_does_from_another_thread(gpu_model, cpu_model, clip):
    frames, box = clip

    def track_clip(model):
        tracker = Tracker(model)
        tracker.init(frames[0], box)
        return [tracker.update(frame).box for frame in frames[1:]]

    with ThreadPoolExecutor(1) as pool:
        boxes = pool.submit(track_clip, gpu_model).result()
    assert compute_iou(boxes, track_clip(cpu_model)).min() > 0.95


def test_black_and_white_frames_give_finite_boxes(gpu_model, clip):
    frames, box = clip
    tracker = MultiTracker(gpu_model)
    tracker.init("rover", frames[0], box)
    tracker.init("nothing", np.zeros_like(frames[0]), box)
    for gray in (0, 255):
        results = tracker.update(np.full_like(frames[0], gray))
        assert all(np.isfinite([*result.box, result.score]).all() for result in results.values())
