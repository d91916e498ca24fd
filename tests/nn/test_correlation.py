import pytest
import timm
import torch

from siam_tracker_core.nn import LOSS_NAMES, build_network
from siam_tracker_core.nn.correlation import correlate, correlate_by_shifts
from siam_tracker_core.nn.levels import ResNetLevels
from siam_tracker_training.config import ObjectiveConfig
from siam_tracker_training.engine.loss import compute_losses

HEADS = ["anchors", "points"]


def build_mobile_network(head, **changes):
    torch.manual_seed(0)
    sizes = {"template_px": 64, "search_px": 96, "width": 16}
    return build_network({"architecture": head, "backbone": "mobile", **sizes, **changes})


def create_crops(count, side, seed):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(seed)) * 255


@pytest.mark.parametrize("function", [correlate, correlate_by_shifts])
def test_correlation_pairs_each_map_with_its_own_kernel(function):
    torch.manual_seed(0)
    maps, kernels = torch.randn(3, 4, 9, 9), torch.randn(3, 4, 3, 3)
    expected = torch.einsum("ncyxij,ncij->ncyx", maps.unfold(2, 3, 1).unfold(3, 3, 1), kernels)
    torch.testing.assert_close(function(maps, kernels), expected)


def test_full_size_network_has_three_levels_of_kernels_and_five_anchors_on_25_by_25_cells():
    with torch.device("meta"):  # for its shapes alone
        shapes = build_network({"architecture": "anchors"}).eval()
        templates = shapes.embed(torch.empty(2, 3, 127, 127), torch.empty(2, 2))
        assert templates.shape == (2, 3 * 2 * 256, 5, 5)
        assert shapes.match(torch.empty(2, 3, 255, 255), templates).boxes.shape == (2, 5 * 25 * 25, 4)


@pytest.mark.parametrize("head", HEADS)
def test_priors_lie_on_a_centered_grid_row_by_row(head):
    priors = build_mobile_network(head).priors.reshape(-1, 9, 9, 4)
    centers = (priors[..., :2] + priors[..., 2:]) / 2
    for row, column, expected in ((0, 0, (16.0, 16)), (0, 1, (24.0, 16)), (4, 4, (48.0, 48)), (8, 0, (16.0, 80))):
        torch.testing.assert_close(centers[:, row, column], torch.tensor(expected).expand(len(priors), 2))


def test_resnet_on_raw_bgr_computes_what_timms_does_on_normalized_rgb(monkeypatch):
    torch.manual_seed(0)
    weights = timm.create_model("resnet50", zero_init_last=False).state_dict()
    create = timm.create_model

    def create_with_weights(name, pretrained, **arguments):
        model = create(name, **arguments)
        model.load_state_dict(weights)
        return model

    monkeypatch.setattr(timm, "create_model", create_with_weights)
    ours, theirs = ResNetLevels(pretrained=True).eval(), create_with_weights("resnet50", False, output_stride=8).eval()
    image, settings = create_crops(1, 63, 0), theirs.pretrained_cfg
    mean, std = (torch.tensor(settings[name]).view(3, 1, 1) for name in ("mean", "std"))
    theirs.conv1.padding = (0, 0)
    with torch.no_grad():
        early = theirs.layer1(theirs.maxpool(theirs.bn1(theirs.conv1((image.flip(1) / 255 - mean) / std)).relu()))
        # Our unpadded block is centered on the odd cells, and timm's padded one on the even cells.
        strided = theirs.layer2[0](torch.nn.functional.pad(early, (1, 0, 1, 0)))[:, :, 1:, 1:]
        third = theirs.layer2[1:](strided[:, :, :7, :7])
        expected = [third, theirs.layer3(third), theirs.layer4(theirs.layer3(third))]
        for level, reference in zip(ours(image), expected, strict=True):
            assert (level - reference).abs().max() < 1e-4 * reference.abs().max()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("loss", LOSS_NAMES)
def test_either_head_takes_every_loss_and_it_reaches_every_weight(head, loss):
    network = build_mobile_network(head)
    config = ObjectiveConfig(labels="anchors" if head == "anchors" else "shapes", box_loss=loss)
    candidates = network(create_crops(2, 64, 0), torch.ones(2, 2), create_crops(2, 96, 1))
    boxes = torch.tensor([[30.0, 35, 62, 60], [20, 40, 50, 75]])
    compute_losses(config, candidates, network.priors, boxes, torch.tensor([True, True]))["loss"].backward()
    for name, weight in network.named_parameters():
        if weight.ndim > 1 or name.endswith("fusion"):
            assert 0 < weight.grad.abs().max() < torch.inf, name


@pytest.mark.parametrize("head", HEADS)
def test_boxes_stay_finite_in_half_precision_when_the_head_diverges(head):
    network = build_mobile_network(head).eval()
    for level in network.levels:
        torch.nn.init.constant_(level.box[-1].bias, 50)
    with torch.no_grad():
        candidates = network.half()(create_crops(1, 64, 0).half(), torch.ones(1, 2), create_crops(1, 96, 1).half())
    assert candidates.boxes.dtype == torch.float16
    assert candidates.boxes.isfinite().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone": "vgg"}, "'vgg'.*resnet50, mobile"),
        ({"template_px": 72}, "multiple of 16.*template_px=72"),
        ({"search_px": 64}, "the larger"),
        ({"backbone": "resnet50"}, "55 plus a multiple of 8"),
        ({"depth": 3}, "depth"),
    ],
)
def test_rejects_a_description_that_makes_no_network(changes, message):
    with pytest.raises(ValueError, match=message):
        build_mobile_network("points", **changes)
