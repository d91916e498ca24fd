"""The only code that uses rclpy's private interfaces. The node works without each of them."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import Image

from siam_tracker_core.common.errors import format_error
from siam_tracker_ros.rclpy_internals.polling import check_polling
from siam_tracker_ros.rclpy_internals.zero_copy import create_zero_copy_image_type

logger = logging.getLogger(__name__)


class FastPaths(NamedTuple):
    """The defaults use the public API only."""

    image_type: Any = Image  # the type with which to subscribe to raw images
    can_poll: bool = False

    def __str__(self) -> str:
        return ",".join(["zero_copy"] * (self.image_type is not Image) + ["polling"] * self.can_poll)


def detect_fast_paths(node: Node) -> FastPaths:
    """The fast paths that pass a round trip with this rclpy and middleware."""
    paths = FastPaths()
    try:
        paths = paths._replace(image_type=create_zero_copy_image_type())
    except Exception as error:  # a changed private interface can raise anything
        logger.warning("zero-copy images failed their check, so rclpy will copy each image: %s", format_error(error))
    try:
        check_polling(node)
        paths = paths._replace(can_poll=True)
    except Exception as error:
        logger.warning("polling failed its check, so the executor will take each message: %s", format_error(error))
    return paths
