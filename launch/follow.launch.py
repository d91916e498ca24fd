"""A simulated robot follows a person: ros2 launch siam_tracker_ros follow.launch.py"""

from pathlib import Path

from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import LaunchDescription

# The namespace keeps cmd_vel and the transforms away from a real robot on the same network.
NAMESPACE = "simulation"


def generate_launch_description() -> LaunchDescription:
    tracker = PythonLaunchDescriptionSource(str(Path(__file__).with_name("tracker.launch.py")))
    arguments = {"namespace": NAMESPACE, "image": "camera/image/compressed", "depth": "camera/depth", "tf": "tf"}
    common = {"package": "siam_tracker_ros", "namespace": NAMESPACE, "output": "screen"}
    return LaunchDescription(
        [
            IncludeLaunchDescription(tracker, launch_arguments=arguments.items()),
            Node(executable="simulated_robot", remappings=[("/tf", "tf")], **common),
            Node(executable="follower", **common),
        ]
    )
