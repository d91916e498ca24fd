"""The active node: it hands the input topics' messages to the core, and the results to the publishers."""

from __future__ import annotations

import os
import time
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from std_msgs.msg import String
from vision_msgs.msg import Detection2D, Detection2DArray

from siam_tracker_core import Model, MultiTracker
from siam_tracker_core.imaging.messages import ImageMessage, get_stamp_ns
from siam_tracker_core.streaming.init_requests import MAX_PENDING_COUNT
from siam_tracker_core.streaming.stream_tracker import FrameResults, StreamTracker
from siam_tracker_ros.conversions import DEFAULT_ID, parse_detection, parse_init, parse_init_roi
from siam_tracker_ros.diagnostics import DiagnosticsReporter
from siam_tracker_ros.input_loop import InputLoop
from siam_tracker_ros.parameters import Parameters
from siam_tracker_ros.positions import PositionEstimator
from siam_tracker_ros.publishers import Publishers
from siam_tracker_ros.rclpy_internals import FastPaths

ALL_TARGETS = "*"
_IMAGE_QUEUE_DEPTH = 30
_CATCH_UP_TIME_LIMIT_S = 0.025  # the longest that a late box delays the other targets


class Pipeline:
    def __init__(
        self, node: Node, model: Model, parameters: Parameters, publishers: Publishers, fast_paths: FastPaths
    ) -> None:
        self._parameters, self._publishers = parameters, publishers
        self._stream = StreamTracker(MultiTracker(model), parameters.values.stream, publishers.publish_init_result)
        self._positions = PositionEstimator(parameters, publishers)
        self.apply_parameters()
        self._inputs = inputs = InputLoop(node, fast_paths, self._process_inputs)
        try:
            for name, message_type in (("~/init", Detection2D), ("~/init_roi", RegionOfInterest), ("~/remove", String)):
                inputs.add_command_topic(name, message_type, MAX_PENDING_COUNT)
            self._camera = inputs.add_stream("image", [Image, CompressedImage], _IMAGE_QUEUE_DEPTH)
            self._depth = inputs.add_stream("depth", [Image, CompressedImage], _IMAGE_QUEUE_DEPTH)
            self._camera_info = inputs.add_stream("camera_info", [CameraInfo], 1)
            self._detections = inputs.add_stream("~/detections", [Detection2DArray], 1)
        except Exception:
            inputs.close()
            raise
        self._diagnostics = DiagnosticsReporter(
            node, publishers.diagnostics, self._stream, self._camera, self._depth, fast_paths
        )

    def apply_parameters(self) -> None:
        assert self._parameters.tracking
        self._stream.options, self._stream.tracker.settings = self._parameters.values.stream, self._parameters.tracking

    def close(self) -> None:
        self._inputs.close()
        self._stream.close()

    def _process_inputs(self) -> bool:
        """Returns whether work is left."""
        start_s = time.monotonic()
        for command in self._inputs.pop_commands():
            self._run_command(command)
        for info in self._camera_info.pop_messages():
            self._positions.set_camera_info(info)
        depth_images, images = self._depth.pop_messages(), self._camera.pop_messages()
        for depth_image in depth_images:
            self._positions.add_depth(depth_image)
        if images:
            self._process_images(images, start_s)
        for detections in self._detections.pop_messages():
            self._add_detections(detections)
        self._stream.run_deferred_work(_CATCH_UP_TIME_LIMIT_S)
        self._diagnostics.update(
            start_s, bool(images), bool(depth_images), self._positions.error, self._parameters.values.image_timeout_s
        )
        return bool(self._stream.lagging_ids)

    def _run_command(self, message: Any) -> None:
        if isinstance(message, String):
            self._stream.remove_target(None if message.data == ALL_TARGETS else message.data or DEFAULT_ID)
        else:
            self._stream.start_target((parse_init if isinstance(message, Detection2D) else parse_init_roi)(message))

    def _process_images(self, messages: list[ImageMessage], start_s: float) -> None:
        def publish_tracks(results: FrameResults) -> None:
            self._publishers.publish_tracks(results)
            os.sched_yield()  # Linux tends to wake a subscriber on this core, where it would wait for the other topics
            self._diagnostics.record_tracks(start_s, get_stamp_ns(results.header))

        if results := self._stream.process_images(messages, publish_tracks):
            self._positions.add_results(results)
            self._publishers.publish_images(results)

    def _add_detections(self, message: Detection2DArray) -> None:
        classes = {name.strip() for name in self._parameters.values.detection_classes.split(",")} - {""}
        detections = [each for each in map(parse_detection, message.detections) if not classes or each.label in classes]
        self._stream.add_detections(get_stamp_ns(message.header), detections)
