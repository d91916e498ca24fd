"""Bearings and 3D positions: joins each frame's results with the calibration and the depth image."""

from __future__ import annotations

import logging
from functools import partial
from typing import Any

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.geometry import compute_center
from siam_tracker_core.imaging.messages import ImageMessage, get_stamp_ns, get_time_s
from siam_tracker_core.spatial.camera_model import CameraModel
from siam_tracker_core.spatial.depth import DepthImage
from siam_tracker_core.spatial.gating import PositionGate
from siam_tracker_core.spatial.position import Position3D, estimate_position_from_depth, estimate_position_from_height
from siam_tracker_core.spatial.synchronization import MAX_OFFSET_NS, DepthSynchronizer
from siam_tracker_core.streaming.stream_tracker import FrameResults
from siam_tracker_ros.parameters import Parameters
from siam_tracker_ros.publishers import Publishers

logger = logging.getLogger(__name__)


class PositionEstimator:
    def __init__(self, parameters: Parameters, publishers: Publishers) -> None:
        self._parameters, self._publishers = parameters, publishers
        self._synchronizer: DepthSynchronizer[FrameResults, ImageMessage] = DepthSynchronizer()
        self._gate = PositionGate()
        self._info: Any = None
        self._cameras: dict[bool, CameraModel] = {}  # by the parameter `rectified`
        self.error = ""  # why a subscriber of ~/pose or ~/positions got no position for the last frame

    def set_camera_info(self, info: Any) -> None:
        if self._info is not None:
            info.header = self._info.header  # cameras repeat the same calibration with each frame
            if info == self._info:
                return
        self._info, self._cameras = info, {}

    def add_depth(self, message: ImageMessage) -> None:
        self._synchronizer.add_depth(get_stamp_ns(message.header), message)
        self._publish_paired_frames()

    def add_results(self, results: FrameResults) -> None:
        publishers = self._publishers
        if any(each.get_subscription_count() for each in publishers.spatial):
            self._synchronizer.add_frame(get_stamp_ns(results.header), results)
            self._publish_paired_frames()
        else:
            self.error = ""
        if publishers.states.get_subscription_count():
            publishers.publish_states(results, self._compute_bearings(results))

    def _publish_paired_frames(self) -> None:
        publishers = self._publishers
        for results, depth_message in self._synchronizer.pop_pairs():
            pose_id = self._parameters.values.pose_target or results.last_started_id
            try:
                positions = self._estimate_positions(results, depth_message)
            except ValueError as error:
                positions, reason = {}, str(error) if results.found else ""
            else:
                publishers.publish_positions(results, positions, pose_id)
                is_missing = pose_id in results.found and pose_id not in positions
                cause = "has no plausible depth" if depth_message else "is doubtful or at the image's edge"
                reason = f"target {pose_id!r} {cause}" if is_missing else ""
            is_requested = publishers.pose.get_subscription_count() or publishers.positions.get_subscription_count()
            self.error = f"no position: {reason}" if reason and is_requested else ""
            if self.error:
                logger.warning("%s", self.error)
            if publishers.markers.get_subscription_count():
                publishers.publish_markers(results, positions, self._compute_bearings(results))

    def _estimate_positions(self, results: FrameResults, depth_message: ImageMessage | None) -> dict[str, Position3D]:
        height_m = self._parameters.values.target_height_m
        if depth_message is not None:
            estimate = partial(estimate_position_from_depth, depth=DepthImage(depth_message))
        elif self._synchronizer.is_receiving(get_stamp_ns(results.header)):
            raise ValueError(f"no depth image is stamped within {MAX_OFFSET_NS // 10**6} ms of the image")
        elif height_m:
            estimate = partial(estimate_position_from_height, height_m=height_m)
        else:
            raise ValueError("no depth image is stamped within 1 s of the image, and target_height_m is 0")
        camera = self._get_camera()
        positions = {key: estimate(result, results.frame.size, camera) for key, result in results.found.items()}
        valid = {key: position for key, position in positions.items() if position}
        return self._gate.filter_positions(get_time_s(results.header), results.results, valid)

    def _compute_bearings(self, results: FrameResults) -> dict[str, Float64Array]:
        if self._info is None or not results.results:
            return {}
        centers = [compute_center(result.box) for result in results.results.values()]
        try:
            vectors = self._get_camera().compute_bearings(centers, results.frame.size)
        except ValueError as error:
            logger.warning("no bearing: %s", error)
            return {}
        bearings = {key: each for key, each in zip(results.results, vectors, strict=True) if np.isfinite(each).all()}
        for target_id in results.results.keys() - bearings.keys():
            logger.warning("no bearing for target %r: the distortion model maps no direction to its pixel", target_id)
        return bearings

    def _get_camera(self) -> CameraModel:
        if self._info is None:
            raise ValueError("no CameraInfo has arrived on camera_info")
        rectified = self._parameters.values.rectified
        if rectified not in self._cameras:
            self._cameras[rectified] = CameraModel(self._info, rectified)
        return self._cameras[rectified]
