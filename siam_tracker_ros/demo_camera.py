"""The executable `demo_camera`: plays the core's demo clip in a loop, and starts a track on the rover."""

from __future__ import annotations

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D

from siam_tracker_core.io.demo_clip import FPS, HEIGHT, WIDTH, generate_demo_clip
from siam_tracker_ros.conversions import create_detection, create_image_message, create_pinhole_info
from siam_tracker_ros.process import create_steady_timer, spin_node

_FOCAL_LENGTH_PX = 500.0


class DemoCamera(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("demo_camera")
        self._image_publisher = self.create_publisher(Image, "image", 5)
        self._info_publisher = self.create_publisher(CameraInfo, "camera_info", 5)
        self._init_publisher = self.create_publisher(Detection2D, "siam_tracker/init", 5)
        self._info = create_pinhole_info(WIDTH, HEIGHT, _FOCAL_LENGTH_PX)
        self._clip, self._is_box_sent = generate_demo_clip(), False
        create_steady_timer(self, 1 / FPS, self._publish_frame)

    def _publish_frame(self) -> None:
        image, box = next(self._clip, (None, None))
        if image is None:
            self._clip, self._is_box_sent = generate_demo_clip(), False
            return
        header = self._info.header = Header(stamp=self.get_clock().now().to_msg(), frame_id="demo_camera")
        self._info_publisher.publish(self._info)
        self._image_publisher.publish(create_image_message(image, "bgr8", header))
        is_connected = self._init_publisher.get_subscription_count() and self._image_publisher.get_subscription_count()
        if box and is_connected and not self._is_box_sent:
            self._init_publisher.publish(create_detection(header, "rover", box, "rover"))
            self._is_box_sent = True


def main() -> None:
    spin_node(DemoCamera)
