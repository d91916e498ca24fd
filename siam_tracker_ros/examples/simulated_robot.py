"""The executable `simulated_robot`: the simulation as a ROS robot, which also starts a track on its target."""

from __future__ import annotations

import math

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Quaternion, Twist
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D

from siam_tracker_ros.conversions import (
    create_detection,
    create_image_message,
    create_jpeg_message,
    create_pinhole_info,
    create_transform,
)
from siam_tracker_ros.examples.simulation import CAMERA_HEIGHT_M, FOCAL_LENGTH_PX, HEIGHT, TARGET, WIDTH, Simulation
from siam_tracker_ros.process import create_steady_timer, spin_node

_PERIOD_S = 0.05
_COMMAND_TIMEOUT_STEPS = 10
_INIT_INTERVAL_STEPS = 20
_CAMERA_FRAME = "camera_optical_frame"


class SimulatedRobot(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("simulated_robot")
        self._simulation, self._info = Simulation(), create_pinhole_info(WIDTH, HEIGHT, FOCAL_LENGTH_PX)
        self._command, self._command_step, self._step, self._is_started = Twist(), 0, 0, False
        self._image_publisher = self.create_publisher(CompressedImage, "camera/image/compressed", 5)
        self._depth_publisher = self.create_publisher(Image, "camera/depth", 5)
        self._info_publisher = self.create_publisher(CameraInfo, "camera/camera_info", 5)
        self._transform_publisher = self.create_publisher(TFMessage, "/tf", 10)
        self._init_publisher = self.create_publisher(Detection2D, "siam_tracker/init", 1)
        self.create_subscription(DiagnosticStatus, "siam_tracker/init_result", self._on_init_result, 10)
        self.create_subscription(Twist, "cmd_vel", self._on_command, 1)
        create_steady_timer(self, _PERIOD_S, self._run_step)

    def _on_init_result(self, result: DiagnosticStatus) -> None:
        self._is_started |= result.name == TARGET and result.level == DiagnosticStatus.OK

    def _on_command(self, command: Twist) -> None:
        self._command, self._command_step = command, self._step

    def _run_step(self) -> None:
        """The people stand still until the tracker has accepted the target's box."""
        self._step += 1
        command = self._command if self._step - self._command_step <= _COMMAND_TIMEOUT_STEPS else Twist()
        if self._is_started:
            self._simulation.advance(_PERIOD_S, command.linear.x, command.angular.z)
        view = self._simulation.render()
        header = self._info.header = Header(stamp=self.get_clock().now().to_msg(), frame_id=_CAMERA_FRAME)
        self._publish_transforms(header)
        self._info_publisher.publish(self._info)
        # Small messages, since raw ones would overflow Fast DDS's default shared memory and arrive late.
        self._depth_publisher.publish(create_image_message(view.depth_mm[::2, ::2], "16UC1", header))
        self._image_publisher.publish(create_jpeg_message(view.image, header))
        if not self._is_started and self._step % _INIT_INTERVAL_STEPS == 0:
            self._init_publisher.publish(create_detection(header, TARGET, view.boxes[TARGET]))
        if self._is_started:
            distance_m = math.hypot(*self._simulation.locate_people()[TARGET])
            message = f"the target is {distance_m:.2f} m away; speed {self._simulation.speed:.2f} m/s"
            self.get_logger().info(message, throttle_duration_sec=2)

    def _publish_transforms(self, header: Header) -> None:
        position_m, half_heading = self._simulation.position_m, self._simulation.heading / 2
        base = create_transform(Header(stamp=header.stamp, frame_id="odom"), "base_link", (*position_m, 0))
        base.transform.rotation = Quaternion(z=math.sin(half_heading), w=math.cos(half_heading))
        base_header = Header(stamp=header.stamp, frame_id="base_link")
        camera = create_transform(base_header, _CAMERA_FRAME, (0, 0, CAMERA_HEIGHT_M))
        camera.transform.rotation = Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5)  # REP 103's optical frame
        self._transform_publisher.publish(TFMessage(transforms=[base, camera]))


def main() -> None:
    spin_node(SimulatedRobot)
