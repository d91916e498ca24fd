"""The executable `pick_target`: shows the camera, and sends the user's click or box to the tracker."""

from __future__ import annotations

import logging
import time

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2D

from siam_tracker_core.common.geometry import Box
from siam_tracker_core.imaging.decoding import FrameDecoder
from siam_tracker_core.imaging.messages import ImageMessage, get_stamp_ns
from siam_tracker_core.streaming.catch_up import CatchUpBuffer
from siam_tracker_ros.conversions import DEFAULT_ID, create_detection
from siam_tracker_ros.process import SpinUntil, create_steady_timer, open_node
from siam_tracker_ros.selection_window import SelectionWindow
from siam_tracker_ros.subscriptions import MATCH_PERIOD_S, QueuedSubscription

_REFRESH_PERIOD_S = 0.03
_RESULT_TIMEOUT_S = 30.0

logger = logging.getLogger(__name__)


class Picker(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("pick_target")
        self._camera = QueuedSubscription(self, "image", [Image, CompressedImage], 30)
        self._init_publisher = self.create_publisher(Detection2D, "siam_tracker/init", 1)
        self._results = QueuedSubscription(self, "siam_tracker/init_result", [DiagnosticStatus], 100)
        self._target_id = str(self.declare_parameter("id", DEFAULT_ID, ParameterDescriptor(dynamic_typing=True)).value)
        create_steady_timer(self, MATCH_PERIOD_S, self._camera.match_publishers)
        create_steady_timer(self, _REFRESH_PERIOD_S, lambda: None)

    def run(self, spin_until: SpinUntil) -> None:
        """Returns when the tracker has accepted a selection, or on a stop signal."""
        logger.info(
            "waiting for a tracker on %s and an image on %s", self._init_publisher.topic_name, self._camera.topic
        )
        if not spin_until(lambda: bool(self._camera.queue and self._init_publisher.get_subscription_count())):
            return
        window = SelectionWindow()
        while selection := self._select(window, spin_until):
            result = self._send(*selection, spin_until)
            if result is None:
                return
            if result.level == DiagnosticStatus.OK:
                logger.info("target %r started at (%s)", result.name, _get_value(result, "box"))
                return
            window.status = f"rejected: {result.message}"
            logger.error("target %r was %s", result.name, window.status)

    def _select(self, window: SelectionWindow, spin_until: SpinUntil) -> tuple[ImageMessage, Box] | None:
        """The view is live until the mouse is pressed, and still from then on."""
        decoder, buffer = FrameDecoder(), None
        while (messages := self._receive_images(spin_until)) is not None:
            if buffer is not None and window.has_selection:
                buffer.add(messages)
            elif messages:
                try:
                    buffer = CatchUpBuffer(messages[-1], decoder)
                except ValueError as error:
                    logger.warning("skipped an image: %s", error)
            if buffer is not None and (box := window.show(buffer.first_frame.to_bgr())):
                # The tracker still has the frame of a click. Drawing a box may take longer than it stores frames.
                if not any(box[2:]):
                    return buffer.first_message, box
                return buffer.track_box(box, lambda: self._receive_images(spin_until) or [])
        return None

    def _receive_images(self, spin_until: SpinUntil) -> list[ImageMessage] | None:
        """Those of one refresh period, or None on a stop signal."""
        deadline_s = time.monotonic() + _REFRESH_PERIOD_S
        return self._camera.pop_messages() if spin_until(lambda: time.monotonic() >= deadline_s) else None

    def _send(self, message: ImageMessage, box: Box, spin_until: SpinUntil) -> DiagnosticStatus | None:
        self._init_publisher.publish(create_detection(message.header, self._target_id, box))
        key, deadline_s = (self._target_id, str(get_stamp_ns(message.header))), time.monotonic() + _RESULT_TIMEOUT_S
        self._results.queue.clear()
        while spin_until(lambda: bool(self._results.queue) or time.monotonic() > deadline_s):
            for result in self._results.pop_messages():
                if (result.name, _get_value(result, "stamp_ns")) == key:
                    return result
            if time.monotonic() > deadline_s:
                raise ValueError(f"the tracker did not answer on {self._results.topic} in {_RESULT_TIMEOUT_S:g} s")
        return None


def _get_value(status: DiagnosticStatus, key: str) -> str:
    return next((str(each.value) for each in status.values if each.key == key), "")


def main() -> None:
    with open_node(Picker) as (node, spin_until):
        node.run(spin_until)
