"""The executable `follower`: drives a differential robot after the tracker's pose. Copy it as a starting point.

It assumes a level camera that faces forward. It avoids no obstacles, and never reverses.
"""

from __future__ import annotations

import math
from typing import Any

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from siam_tracker_core.imaging.messages import get_stamp_ns
from siam_tracker_ros.conversions import DEFAULT_ID
from siam_tracker_ros.process import open_node

CONTROL_PERIOD_S = 0.05
_LINEAR_GAIN, _ANGULAR_GAIN = 4.0, 2.5  # per second
_MAX_TURN_RATE = 1.5  # rad/s
_SPEED_FRACTIONS = {"tracking": 1.0, "doubtful": 0.5}  # of max_speed; any other state stops the robot


class Follower(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("follower")
        self._target_id = str(self._declare("target_id", DEFAULT_ID))
        self._distance_m = float(self._declare("distance_m", 2.0))
        self._max_speed = float(self._declare("max_speed", 1.2))  # m/s
        self._timeout_s = float(self._declare("timeout_s", 0.2))
        self._is_stamped = self.declare_parameter("stamped", False).value
        self._pose: PoseStamped | None = None
        self._state = "lost"
        self._publisher = self.create_publisher(TwistStamped if self._is_stamped else Twist, "cmd_vel", 1)
        self.create_subscription(PoseStamped, "siam_tracker/pose", self._on_pose, 1)
        self.create_subscription(Detection2DArray, "siam_tracker/states", self._on_states, 1)
        # A timer, since the lack of a pose calls no callback.
        self.create_timer(CONTROL_PERIOD_S, lambda: self.publish_velocity(self._compute_velocity()))

    def publish_velocity(self, twist: Twist) -> None:
        stamped = TwistStamped(twist=twist)
        stamped.header.stamp, stamped.header.frame_id = self.get_clock().now().to_msg(), "base_link"
        self._publisher.publish(stamped if self._is_stamped else twist)

    def _declare(self, name: str, default: Any) -> Any:
        return self.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True, read_only=True)).value

    def _on_pose(self, message: PoseStamped) -> None:
        self._pose = message

    def _on_states(self, message: Detection2DArray) -> None:
        states = {each.id: each.results[0].hypothesis.class_id for each in message.detections}
        self._state = states.get(self._target_id, "lost")

    def _compute_velocity(self) -> Twist:
        twist = Twist()
        if self._pose is None or self._state not in _SPEED_FRACTIONS:
            self.get_logger().info(f"stopped: no pose of target {self._target_id!r}", throttle_duration_sec=5)
            return twist
        # One timeout covers a lost target, missing depth, a stalled camera and a dead tracker.
        age_s = (self.get_clock().now().nanoseconds - get_stamp_ns(self._pose.header)) / 1e9
        if abs(age_s) > self._timeout_s:
            message = f"stopped: the last pose is {age_s:.2f} s old, and timeout_s is {self._timeout_s:g}"
            self.get_logger().warning(message, throttle_duration_sec=5)
            return twist
        right_m, forward_m = self._pose.pose.position.x, self._pose.pose.position.z  # the optical frame
        speed = _LINEAR_GAIN * (math.hypot(right_m, forward_m) - self._distance_m)
        twist.linear.x = min(max(speed, 0.0), self._max_speed * _SPEED_FRACTIONS[self._state])
        twist.angular.z = min(max(-_ANGULAR_GAIN * math.atan2(right_m, forward_m), -_MAX_TURN_RATE), _MAX_TURN_RATE)
        return twist


def main() -> None:
    with open_node(Follower) as (node, spin_until):
        spin_until(lambda: False)
        node.publish_velocity(Twist())
