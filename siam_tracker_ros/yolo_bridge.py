"""The executable `yolo_bridge`: republishes yolo_ros's detections as the standard message that the tracker takes."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from siam_tracker_core.common.geometry import create_centered_box
from siam_tracker_ros.conversions import create_detection
from siam_tracker_ros.process import spin_node


def convert_detections(message: Any) -> Detection2DArray:
    """From a `yolo_msgs/DetectionArray`. The class is its name, and the id is that of yolo_ros's tracker, if any."""
    converted = Detection2DArray(header=message.header)
    for each in message.detections:
        center, size = each.bbox.center.position, each.bbox.size
        box = create_centered_box(center.x, center.y, size.x, size.y)
        converted.detections.append(create_detection(message.header, each.id, box, each.class_name, each.score))
    return converted


class YoloBridge(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("yolo_bridge")
        publisher = self.create_publisher(Detection2DArray, "siam_tracker/detections", 1)
        try:
            from yolo_msgs.msg import DetectionArray
        except ImportError:
            raise ValueError("yolo_msgs is not installed: build yolo_ros, and source its workspace") from None
        self.create_subscription(
            DetectionArray, "detections", lambda each: publisher.publish(convert_detections(each)), 1
        )


def main() -> None:
    spin_node(YoloBridge)
