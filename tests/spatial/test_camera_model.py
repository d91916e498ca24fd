from types import SimpleNamespace

import numpy as np
import pytest

from siam_tracker_core.spatial.camera_model import CameraModel

from .calibrations import SIZE, create_camera_info


def compute_rays(camera, points, size):
    bearings = camera.compute_bearings(points, size)
    return bearings / bearings[:, 2:]


def project(x, y, model, d):
    """Where the ray (x, y, 1) meets the image, counted from its corner, by the models' published formulas."""
    r2 = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        gain = angle * (1 + sum(k * angle ** (2 * n + 2) for n, k in enumerate(d))) / np.sqrt(r2)
        return 400 * x * gain + 320, 410 * y * gain + 240
    k1, k2, p1, p2, k3, k4, k5, k6 = [*d, 0, 0, 0][:8]
    gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    u, v = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return 400 * u + 320, 410 * v + 240


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", [0, 0, 0, 0, 0]),
        ("plumb_bob", [-0.35, 0.12, 0.002, -0.001, -0.015]),
        ("rational_polynomial", [0.6, -0.1, 0.001, 0.002, 0.01, 0.9, 0.05, 0.01]),
        ("rational_polynomial", [-0.2, 0.05, 0.001, 0.002, 0.01]),
        ("equidistant", [0.05, -0.01, 0.002, 0.0]),
        ("equidistant", [0.05, -0.01, 0.002, 0.001, 0.0]),
    ],
)
def test_a_bearing_is_the_direction_that_projects_to_the_pixel(model, d):
    rays = np.array([(0.01, 0.02, 1), (-0.4, 0.3, 1), (1.0, -0.7, 1)])
    points = [project(x, y, model, d) for x, y, _ in rays]
    bearings = CameraModel(create_camera_info(distortion_model=model, d=d), rectified=False).compute_bearings(
        points, SIZE
    )
    np.testing.assert_allclose(bearings, rays / np.linalg.norm(rays, axis=1, keepdims=True), atol=1e-4)


def test_rectified_images_use_p_and_no_distortion():
    camera = CameraModel(create_camera_info(d=[-0.3, 0.1, 0, 0, 0]), rectified=True)
    np.testing.assert_allclose(compute_rays(camera, [(450, 100)], SIZE), [(0.5, -0.5, 1)], atol=1e-6)


def test_binning_and_a_region_of_interest_are_undone():
    roi = SimpleNamespace(x_offset=120, y_offset=40, width=400, height=300)
    rays = compute_rays(CameraModel(create_camera_info(roi=roi), rectified=False), [(100, 100), (200, 100)], (200, 150))
    np.testing.assert_allclose(rays, [(0, 0, 1), (0.5, 0, 1)], atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": [0] * 9}, "not calibrated"),
        ({"d": [float("nan")] * 5}, "not calibrated"),
        ({"distortion_model": "double_sphere", "d": [0.1, 0.5]}, "'double_sphere' with 2 coefficients"),
        ({"height": 360}, "640x360, which does not match images of 640x480"),
        ({"width": 0, "height": 0}, "0x0, which does not match"),
        ({"distortion_model": "equidistant", "d": [0.1] * 5}, "'equidistant' with 5 coefficients"),
    ],
)
def test_an_unusable_calibration_gives_a_reason_and_no_bearing(changes, cause):
    with pytest.raises(ValueError, match=cause):
        CameraModel(create_camera_info(**changes), rectified=False).compute_bearings([(630, 470)], SIZE)


@pytest.mark.parametrize("d", [[0.00348, 0.000715, -0.00205, 0.000203], [-0.013, 0.021, -0.012, 0.002], [0] * 4])
def test_a_fisheye_bearing_is_right_at_any_angle(d):
    angles, azimuths = np.radians([0, 1, 45, 85, 89.9, 90, 93, 100]), np.random.default_rng(0).uniform(-3.2, 3.2, 8)
    radii_px = 285 * angles * (1 + sum(k * angles ** (2 * n + 2) for n, k in enumerate(d)))
    radial = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
    k = [285, 0, 511.5, 0, 285, 511.5, 0, 0, 1]
    camera = CameraModel(create_camera_info(width=1024, height=1024, distortion_model="equidistant", d=d, k=k), False)
    expected = np.column_stack([radial * np.sin(angles)[:, None], np.cos(angles)])
    np.testing.assert_allclose(
        camera.compute_bearings(512 + radial * radii_px[:, None], (1024, 1024)), expected, atol=1e-5
    )


@pytest.mark.parametrize(("model", "d"), [("plumb_bob", [-3.0, 0, 0, 0, 0]), ("equidistant", [-0.5, 0, 0, 0])])
def test_only_a_pixel_without_an_inverse_has_no_bearing(model, d):
    camera = CameraModel(create_camera_info(distortion_model=model, d=d), rectified=False)
    corner, center = camera.compute_bearings([(630, 470), (320, 240)], SIZE)
    assert np.isnan(corner).all()
    np.testing.assert_allclose(center, (0, 0, 1), atol=1e-9)


def test_binning_may_differ_between_the_axes():
    camera = CameraModel(create_camera_info(binning_x=4, binning_y=2), rectified=False)
    np.testing.assert_allclose(compute_rays(camera, [(130, 161)], (160, 240)), [(0.5, 0.2, 1)], atol=1e-9)


def test_a_second_stereo_camera_gives_the_points_that_p_projects_to_the_pixel():
    projection = np.array([[300, 0, 299.5, -36], [0, 300, 249.5, 6], [0, 0, 1, 0]])
    camera = CameraModel(create_camera_info(p=projection.ravel()), rectified=True)
    for point_m in np.array([(0.4, -0.2, 1), (-1, 0.5, 3)]):
        pixel = (projection @ [*point_m, 1])[:2] / point_m[2] + 0.5
        (direction,) = camera.compute_directions([pixel], SIZE)
        np.testing.assert_allclose(camera.transform_point(direction * point_m[2] / direction[2]), point_m, atol=1e-9)
    np.testing.assert_allclose(compute_rays(camera, [(300, 250)], SIZE), [(0.12, -0.02, 1)], atol=1e-9)


def test_a_raw_image_is_rotated_by_r():
    camera = CameraModel(create_camera_info(r=[0.8, 0, 0.6, 0, 1, 0, -0.6, 0, 0.8]), rectified=False)
    np.testing.assert_allclose(camera.compute_bearings([(320, 240)], SIZE), [(0.6, 0, 0.8)], atol=1e-9)
