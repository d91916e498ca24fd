"""The node's output topics. All but the tracks and the init results are computed only for subscribers."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from sensor_msgs.msg import CompressedImage, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from siam_tracker_core import Result
from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.imaging.drawing import draw_results
from siam_tracker_core.spatial.position import Position3D
from siam_tracker_core.streaming.init_requests import MAX_PENDING_COUNT, InitResult
from siam_tracker_core.streaming.stream_tracker import FrameResults
from siam_tracker_ros.conversions import (
    create_detection_3d,
    create_empty_detection,
    create_image_message,
    create_init_status,
    create_jpeg_message,
    create_transform,
    fill_detection,
    set_xyz,
)
from siam_tracker_ros.markers import create_markers

_QUEUE_DEPTH = 10


class _DetectionPool:
    """Reuses its messages, because constructing a Detection2D takes a large fraction of the tracking time."""

    def __init__(self) -> None:
        self._array = Detection2DArray()
        self._detections: list[Detection2D] = []

    def fill(self, header: Any, results: Mapping[str, Result], labels: Mapping[str, str]) -> Detection2DArray:
        while len(self._detections) < len(results):
            self._detections.append(create_empty_detection())
        for detection, (key, result) in zip(self._detections, results.items(), strict=False):
            fill_detection(detection, header, key, result.box, labels[key], result.score)
        self._array.header, self._array.detections = header, self._detections[: len(results)]
        return self._array


class Publishers:
    """Every result has its image's header, since consumers look up transforms with it."""

    def __init__(self, node: Node) -> None:
        # The executor polls each event handler in every cycle, and a subscriber reports a QoS mismatch itself.
        create = partial(node.create_publisher, event_callbacks=PublisherEventCallbacks(use_default_callbacks=False))
        self.tracks = create(Detection2DArray, "~/tracks", _QUEUE_DEPTH)
        self.states = create(Detection2DArray, "~/states", _QUEUE_DEPTH)
        self.pose = create(PoseStamped, "~/pose", _QUEUE_DEPTH)
        self.positions = create(Detection3DArray, "~/positions", _QUEUE_DEPTH)
        self.transforms = create(TFMessage, "/tf", _QUEUE_DEPTH)
        self.markers = create(MarkerArray, "~/markers", 1)
        self.masks = create(Image, "~/masks", _QUEUE_DEPTH)
        self.debug_image = create(Image, "~/debug_image", 1)
        self.compressed_debug_image = create(CompressedImage, "~/debug_image/compressed", 1)
        self.init_result = create(DiagnosticStatus, "~/init_result", MAX_PENDING_COUNT)
        self.diagnostics = create(DiagnosticArray, "/diagnostics", _QUEUE_DEPTH)
        self.spatial = (self.pose, self.positions, self.transforms, self.markers)
        self._frame_prefix = f"{node.get_fully_qualified_name().lstrip('/')}/"
        self._track_pool, self._state_pool, self._pose = _DetectionPool(), _DetectionPool(), PoseStamped()

    def publish_init_result(self, result: InitResult) -> None:
        self.init_result.publish(create_init_status(result))

    def publish_tracks(self, results: FrameResults) -> None:
        self.tracks.publish(self._track_pool.fill(results.header, results.found, results.labels))

    def publish_states(self, results: FrameResults, bearings: Mapping[str, Float64Array]) -> None:
        states = {key: result.state.value for key, result in results.results.items()}
        message = self._state_pool.fill(results.header, results.results, states)
        for detection in message.detections:
            set_xyz(detection.results[0].pose.pose.position, bearings.get(detection.id, (0, 0, 0)))
        self.states.publish(message)

    def publish_positions(self, results: FrameResults, positions: Mapping[str, Position3D], pose_id: str) -> None:
        header = results.header
        if pose_id in positions:
            self._pose.header = header
            set_xyz(self._pose.pose.position, positions[pose_id].position_m)
            self.pose.publish(self._pose)
        # tf2 logs an error for each transform without a parent frame.
        if positions and header.frame_id and self.transforms.get_subscription_count():
            transforms = [
                create_transform(header, self._frame_prefix + key, each.position_m) for key, each in positions.items()
            ]
            self.transforms.publish(TFMessage(transforms=transforms))
        if self.positions.get_subscription_count():
            detections = [
                create_detection_3d(header, key, position, results.labels[key], results.results[key].score)
                for key, position in positions.items()
            ]
            self.positions.publish(Detection3DArray(header=header, detections=detections))

    def publish_markers(
        self, results: FrameResults, positions: Mapping[str, Position3D], bearings: Mapping[str, Float64Array]
    ) -> None:
        self.markers.publish(create_markers(results, positions, bearings))

    def publish_images(self, results: FrameResults) -> None:
        if self.masks.get_subscription_count():
            self.masks.publish(create_image_message(_create_label_image(results), "mono16", results.header))
        is_raw_requested = self.debug_image.get_subscription_count()
        is_compressed_requested = self.compressed_debug_image.get_subscription_count()
        if is_raw_requested or is_compressed_requested:
            image = results.frame.to_bgr()
            draw_results(image, results.results)
            if is_raw_requested:
                self.debug_image.publish(create_image_message(image, "bgr8", results.header))
            if is_compressed_requested:
                self.compressed_debug_image.publish(create_jpeg_message(image, results.header))


def _create_label_image(results: FrameResults) -> Any:
    """Each pixel is 1 + its target's index in ~/states, or 0. Where masks overlap, the higher score wins."""
    labels = np.zeros(results.frame.size[::-1], np.uint16)
    for label, result in sorted(enumerate(results.results.values(), 1), key=lambda entry: entry[1].score):
        if result.mask_patch:
            labels[result.mask_patch.render()] = label
    return labels
