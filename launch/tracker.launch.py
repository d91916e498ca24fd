"""Starts the tracker: ros2 launch siam_tracker_ros tracker.launch.py image:=/camera/image_raw"""

import os
import posixpath
from difflib import get_close_matches

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from siam_tracker_ros.parameter_values import PARAMETER_FIELDS, TRACKING_PREFIX

PACKAGE = "siam_tracker_ros"
CONFIG_DIRECTORY = os.path.join(get_package_share_directory(PACKAGE), "config")
# Each argument's default and description. A parameter overrides the parameter file unless it is empty.
PARAMETERS = {
    **{name: ("", field.metadata["meaning"]) for name, field in PARAMETER_FIELDS.items()},
    "use_sim_time": ("", "true takes the time from /clock."),
}
ARGUMENTS = {
    "image": ("image", "The camera's Image or CompressedImage topic."),
    "camera_info": ("", "Its CameraInfo topic; by default the one beside the image."),
    "depth": ("depth", "A depth image that is aligned with the camera's."),
    "detections": ("~/detections", "A detector's Detection2DArray topic."),
    "yolo_detections": ("", "A DetectionArray topic of yolo_ros, in place of `detections`."),
    "tf": ("/tf", "The topic for the targets' frames."),
    "namespace": ("", "The node's namespace."),
    "params_file": (os.path.join(CONFIG_DIRECTORY, "tracker.yaml"), "A YAML file of the node's parameters."),
    "rviz": ("false", "true also starts RViz."),
    **PARAMETERS,
}


def create_parameter_overrides(arguments: dict[str, str]) -> dict[str, ParameterValue]:
    """A tracking setting that is not declared is passed on too, so that the node rejects it."""
    overrides = {}
    for name, value in arguments.items():
        if value and (name in PARAMETERS or name.startswith(TRACKING_PREFIX)):
            is_string = name in PARAMETER_FIELDS and PARAMETER_FIELDS[name].type == "str"
            overrides[name] = ParameterValue(LaunchConfiguration(name), value_type=str if is_string else None)
        elif name not in ARGUMENTS and (similar := get_close_matches(name, ARGUMENTS, 1, cutoff=0.85)):
            # Not an error, since the arguments of an including launch file are visible here too.
            get_logger(PACKAGE).warning(f"ignoring the unknown launch argument {name}: did you mean {similar[0]}?")
    return overrides


def create_nodes(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    if not os.path.isfile(arguments["params_file"]):  # launch_ros would only warn, and run with the defaults
        raise FileNotFoundError(f"params_file {arguments['params_file']} does not exist")
    # By image_transport's convention, a camera's calibration lies beside its image.
    camera_namespace = posixpath.dirname(arguments["image"].removesuffix("/compressed"))
    tf_remapping = ("/tf", arguments["tf"])
    remappings = [
        ("image", arguments["image"]),
        ("camera_info", arguments["camera_info"] or posixpath.join(camera_namespace, "camera_info")),
        ("depth", arguments["depth"]),
        ("~/detections", arguments["detections"]),
        tf_remapping,
    ]
    overrides = create_parameter_overrides(arguments)
    parameters = [arguments["params_file"], *([overrides] if overrides else [])]
    common = {"namespace": arguments["namespace"] or None, "output": "screen"}
    nodes = [Node(package=PACKAGE, executable="tracker_node", parameters=parameters, remappings=remappings, **common)]
    if topic := arguments["yolo_detections"]:
        nodes.append(Node(package=PACKAGE, executable="yolo_bridge", remappings=[("detections", topic)], **common))
    if arguments["rviz"].lower() in ("true", "1"):
        options = ["-d", os.path.join(CONFIG_DIRECTORY, "tracker.rviz")]
        nodes.append(Node(package="rviz2", executable="rviz2", arguments=options, remappings=[tf_remapping], **common))
    return nodes


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_nodes)])
