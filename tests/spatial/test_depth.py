import struct

import numpy as np
import pytest

from siam_tracker_core import Result, State
from siam_tracker_core.common.masks import MaskPatch
from siam_tracker_core.spatial.camera_model import CameraModel
from siam_tracker_core.spatial.depth import DepthImage
from siam_tracker_core.spatial.position import estimate_position_from_depth

from ..imaging.synthetic_images import compress_image, create_message, create_raw_fields
from .calibrations import SIZE, create_camera_info

BOX = (200, 150, 100, 120)
INSIDE = np.s_[150:270, 200:300]


def measure_depth_m(depths, box=BOX, mask=None):
    image = DepthImage(create_message(create_raw_fields(depths.astype("<f4"), "32FC1", *depths.shape)))
    surface = image.measure_surface(box, SIZE, mask)
    return surface and surface.depth_m


def create_depths(*parts):
    depths = np.full(SIZE[::-1], 5.0)
    for region, depth_m in parts:
        depths[region] = depth_m
    return depths


def add_holes(depths):
    samples = np.random.default_rng(0).random(depths.shape)
    return np.select([samples < 0.3, samples < 0.5, samples < 0.6, samples < 0.62], [0, np.nan, np.inf, 0.3], depths)


@pytest.mark.parametrize(
    ("depths", "expected_m"),
    [
        pytest.param(create_depths((INSIDE, 2)), 2, id="solid"),
        pytest.param(add_holes(create_depths((INSIDE, 2))), 2, id="holes and speckle"),
        pytest.param(create_depths((np.s_[150:270, 243:257], 2)), 2, id="thin"),
        pytest.param(create_depths((INSIDE, 2), (np.s_[165:255, 212:288], 5)), 2, id="a frame"),
        pytest.param(create_depths((INSIDE, 2), (np.s_[:, 240:260], 0.8)), 2, id="behind a pole"),
        pytest.param(
            create_depths((np.s_[250:], np.linspace(2.1, 0.5, 230)[:, None]), (INSIDE, 2)), 2, id="on a floor"
        ),
        pytest.param(create_depths(), 5, id="a poster"),
        pytest.param(add_holes(create_depths()), 5, id="a poster with holes"),
        pytest.param(create_depths((np.s_[160:260, 210:290], 0)), None, id="glass, so the wall is no answer"),
        pytest.param(create_depths((np.s_[:], 0), (np.s_[150:270, 243:257], 2)), 2, id="thin, against the sky"),
        pytest.param(np.zeros(SIZE[::-1]), None, id="nothing"),
    ],
)
def test_the_depth_is_the_targets(depths, expected_m):
    assert measure_depth_m(depths) == pytest.approx(expected_m, abs=0.01)


def test_a_box_over_the_edge_uses_its_visible_part():
    assert measure_depth_m(create_depths((np.s_[:60, :50], 1.5)), (-30, -20, 80, 80)) == pytest.approx(1.5)


MILLIMETERS = (create_depths((INSIDE, 2)) * 1000).astype(np.uint16)


@pytest.mark.parametrize(
    "fields",
    [
        create_raw_fields(MILLIMETERS, "16UC1", 480, 640, padding=6),
        create_raw_fields(MILLIMETERS.astype(">u2"), "mono16", 480, 640),
        create_raw_fields(MILLIMETERS[::2, ::2], "16UC1", 240, 320),
        compress_image(MILLIMETERS, ".png", "16UC1; compressedDepth png", bytes(12)),
        compress_image(
            (10_100 / (MILLIMETERS / 1000) - 1009).astype(np.uint16),
            ".png",
            "32FC1; compressedDepth",
            struct.pack("<iff", 0, 10_100, -1009),
        ),
    ],
    ids=["padded", "big-endian", "half size", "png", "png of inverse depth"],
)
def test_every_kind_of_depth_image_gives_the_position_and_size(fields):
    camera, result = CameraModel(create_camera_info(), rectified=False), Result(BOX, 1, State.TRACKING)
    position = estimate_position_from_depth(result, SIZE, camera, DepthImage(create_message(fields)))
    assert position.position_m == pytest.approx((2 * -70 / 400, 2 * -30 / 410, 2), abs=1e-3)
    assert position.size_m == pytest.approx((2 * 100 / 400, 2 * 120 / 410), abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (create_raw_fields(MILLIMETERS, "rgb8", 480, 640), "'rgb8' is neither 16UC1"),
        (create_raw_fields(MILLIMETERS[:360], "16UC1", 360, 640), "depth image is 640x360"),
        (compress_image(MILLIMETERS, ".png", "16UC1; compressedDepth rvl"), "rvl' is not compressedDepth png"),
        ({"format": "32FC1; compressedDepth png", "data": bytes(5)}, "does not decode"),
    ],
)
def test_an_unusable_depth_image_gives_a_reason(fields, cause):
    with pytest.raises(ValueError, match=cause):
        DepthImage(create_message(fields)).measure_surface(BOX, SIZE)


@pytest.mark.parametrize("far_m", [5, 0], ids=["indoors", "background out of range"])
def test_a_person_inside_the_minimum_range_has_no_depth(far_m):
    rng = np.random.default_rng(0)
    for _ in range(40):
        width, height = rng.integers((100, 240), (400, 480)).tolist()
        x, y = rng.integers(0, (641 - width, 481 - height)).tolist()
        floor_m, side_walls_m = 300 / np.maximum(np.arange(480)[:, None] - 240, 1), 500 / abs(np.arange(640) - 319.5)
        room = np.minimum(np.minimum(floor_m, side_walls_m), 5)
        depths = np.where(room < 5, room, far_m)
        person = depths[y : y + height, x : x + width]
        rows, offsets = np.linspace(0, 1, height)[:, None], abs(np.linspace(-1, 1, width))
        silhouette = np.where(
            rows < 0.15, offsets < 0.35, np.where(rows < 0.55, offsets < 0.9, abs(offsets - 0.4) < 0.24)
        )
        assert silhouette.mean() == pytest.approx(0.62, abs=0.02)
        person[silhouette] = 0
        assert measure_depth_m(depths, (x, y, width, height)) is None
        person[silhouette] = 0.6
        assert measure_depth_m(depths, (x, y, width, height)) == pytest.approx(0.6)


def test_with_a_mask_the_depth_is_taken_on_it():
    logits = np.full((12, 10), -1, np.float32)
    logits[:, :3] = 1
    mask, occluder = MaskPatch(logits, BOX, SIZE), (np.s_[150:270, 230:300], 1)
    assert measure_depth_m(create_depths((INSIDE, 2), occluder)) == 1
    assert measure_depth_m(add_holes(create_depths((INSIDE, 2), occluder)), mask=mask) == 2
    assert measure_depth_m(create_depths((INSIDE, 0), occluder), mask=mask) is None
