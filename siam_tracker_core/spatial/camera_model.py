"""From pixels to directions and points, with a `sensor_msgs/CameraInfo`."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from siam_tracker_core.common.arrays import Float64Array

_MAX_COEFFICIENT_COUNTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4}
_MAX_NEWTON_STEPS = 20
_TOLERANCE_PX = 0.01
_FISHEYE_ANGLES = np.linspace(0, math.pi, 4096)


class CameraModel:
    """Follows `image_geometry`: results are in the frame that P projects from, which for one camera is its own.

    `rectified` says that the images are undistorted already, so that P describes them, and not K, D and R.
    """

    def __init__(self, info: Any, rectified: bool) -> None:
        projection = np.reshape(info.p, (3, 4)).astype(np.float64)
        self._matrix = np.array(projection[:, :3] if rectified else np.reshape(info.k, (3, 3)), np.float64)
        self._rotation = np.eye(3) if rectified or not np.any(info.r) else np.reshape(info.r, (3, 3))
        distortion = np.trim_zeros(np.array([] if rectified else info.d, np.float64), "b")
        values = [*self._matrix.flat, *projection.flat, *self._rotation.flat, *distortion]
        if not (np.isfinite(values).all() and self._matrix.diagonal()[:2].min() > 0):
            raise ValueError(f"the camera is not calibrated: {'P' if rectified else 'K'} holds no focal length")
        if len(distortion) > _MAX_COEFFICIENT_COUNTS.get(info.distortion_model, 0):
            raise ValueError(
                f"distortion model {info.distortion_model!r:.60} with {len(distortion)} coefficients is "
                f"unknown: use {', '.join(_MAX_COEFFICIENT_COUNTS)}"
            )
        self._distortion = np.pad(distortion, (0, 14 - len(distortion))) if len(distortion) else None
        is_fisheye = info.distortion_model == "equidistant" and not rectified
        self._fisheye_radii = _tabulate_fisheye_radii(distortion) if is_fisheye else None
        # Tx and Ty hold the position of a stereo pair's second camera.
        self._origin_m = np.zeros(3)
        if projection.diagonal()[:2].min() > 0:
            self._origin_m[:2] = -projection[:2, 3] / projection.diagonal()[:2]
        self._roi_offset = np.array([info.roi.x_offset, info.roi.y_offset])
        self._binning = (info.binning_x or 1, info.binning_y or 1)
        self._binned_size = (
            (info.roi.width or info.width) / self._binning[0],
            (info.roi.height or info.height) / self._binning[1],
        )

    def compute_directions(self, points: ArrayLike, frame_size: tuple[int, int]) -> Float64Array:
        """(N, 2) points of a frame, which may be scaled, to (N, 3) unit vectors along the image's own axes.

        A row is NaN where the distortion model maps no direction to the point.
        """
        scale = np.multiply(compute_scale(frame_size, self._binned_size, "the calibration"), self._binning)
        # A calibration counts from the center of the first pixel, boxes from its corner.
        pixels = np.asarray(points, np.float64).reshape(-1, 2) * scale + self._roi_offset - 0.5
        rays = np.ones((len(pixels), 3))
        rays[:, :2] = (pixels - self._matrix[:2, 2]) / self._matrix.diagonal()[:2]
        if self._fisheye_radii is not None:
            return _unproject_fisheye(rays[:, :2], self._fisheye_radii)
        if self._distortion is not None:
            rays[:, :2] = _undistort_pinhole(pixels, self._matrix, self._distortion)
        return _normalize(rays)

    def compute_bearings(self, points: ArrayLike, frame_size: tuple[int, int]) -> Float64Array:
        """As `compute_directions`, in the output frame. Like `image_geometry`, it applies Tx and Ty at z = 1 m."""
        directions = self.compute_directions(points, frame_size) @ self._rotation.T
        return _normalize(directions + self._origin_m * np.abs(directions[:, 2:]))

    def transform_point(self, point_m: Float64Array) -> Float64Array:
        """From the image's own axes to the output frame."""
        return np.asarray(self._rotation @ point_m + self._origin_m)


def compute_scale(frame_size: tuple[int, int], other_size: tuple[float, float], other_name: str) -> tuple[float, float]:
    """The other image's pixels per frame pixel. Another aspect ratio means another view, which no scale can match."""
    scale_x, scale_y = other_size[0] / frame_size[0], other_size[1] / frame_size[1]
    if not scale_x or not math.isclose(scale_x, scale_y, rel_tol=0.02):
        raise ValueError(
            "{} is {:g}x{:g}, which does not match images of {}x{}".format(other_name, *other_size, *frame_size)
        )
    return scale_x, scale_y


def _tabulate_fisheye_radii(distortion: Float64Array) -> Float64Array:
    """The normalized image radius of each of _FISHEYE_ANGLES, up to the angle at which it stops rising."""
    radii = _FISHEYE_ANGLES * np.polyval([*distortion[::-1], 1], _FISHEYE_ANGLES**2)
    is_rising = np.append(np.diff(radii) > 0, False)
    return np.asarray(radii[: is_rising.argmin() + 1])


def _unproject_fisheye(points: Float64Array, radii: Float64Array) -> Float64Array:
    """cv2.fisheye.undistortPoints returns points on the plane z = 1, which cannot hold angles near 90 degrees."""
    angles = np.interp(np.hypot(*points.T), radii, _FISHEYE_ANGLES[: len(radii)], right=np.nan)
    azimuths = np.arctan2(points[:, 1], points[:, 0])
    return np.column_stack([np.sin(angles) * np.cos(azimuths), np.sin(angles) * np.sin(azimuths), np.cos(angles)])


def _undistort_pinhole(pixels: Float64Array, matrix: Float64Array, distortion: Float64Array) -> Float64Array:
    """(N, 2) points on the plane z = 1, or NaN."""
    # undistortPoints stops after five iterations, several pixels off in a wide lens's corners, and its overload with
    # a criterion differs between OpenCV 4 and 5. So Newton's method refines its result.
    rays = np.ones((len(pixels), 3))
    rays[:, :2] = cv2.undistortPoints(pixels[:, None], matrix, distortion).reshape(-1, 2)
    is_valid = np.ones(len(pixels), bool)
    for _ in range(_MAX_NEWTON_STEPS):
        projected, jacobians = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, distortion)
        errors = pixels - projected.reshape(pixels.shape)
        # Columns 3 and 4 are the derivatives by the translation in x and y, which equal those by the ray.
        jacobians = jacobians[:, 3:5].reshape(-1, 2, 2)
        # Where the polynomial has folded back, a solution would lie on the wrong side.
        is_valid &= (jacobians[:, 0, 0] > 0) & (np.linalg.det(jacobians) > 0)
        is_pending = is_valid & (np.abs(errors).max(axis=1) >= _TOLERANCE_PX)
        if not is_pending.any():
            break
        rays[is_pending, :2] += np.linalg.solve(jacobians[is_pending], errors[is_pending, :, None])[..., 0]
    return np.where((is_valid & ~is_pending)[:, None], rays[:, :2], np.nan)


def _normalize(vectors: Float64Array) -> Float64Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
