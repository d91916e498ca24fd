"""The package as colcon builds it."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3DArray

from siam_tracker_ros.parameter_values import NodeValues

from ..imaging.synthetic_images import draw_scene, is_on_target, shift_box
from .harness import ROOT

PACKAGE = "siam_tracker_ros"
EXECUTABLES = {
    "tracker_node",
    "demo_camera",
    "pick_target",
    "yolo_bridge",
    "follower",
    "simulated_robot",
    "siam-tracker",
}


def test_colcon_builds_a_node_that_tracks(create_harness, tmp_path):
    # A copy of what git would clone, since the build writes beside the sources.
    ignore_patterns = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(
        ROOT,
        tmp_path / "src" / "siam-tracker",
        ignore=lambda directory, names: {
            *ignore_patterns(directory, names),
            *(("data", "runs") if directory == str(ROOT) else ()),
        },
    )
    build = subprocess.run(["colcon", "build"], cwd=tmp_path, capture_output=True, text=True)
    assert build.returncode == 0, build.stdout + build.stderr

    assert [path.name for path in (tmp_path / "install").iterdir() if path.is_dir()] == [PACKAGE]
    prefix = tmp_path / "install" / PACKAGE
    assert (prefix / "share/ament_index/resource_index/packages" / PACKAGE).is_file()
    share = prefix / "share" / PACKAGE
    assert sorted(os.listdir(share / "launch")) == ["demo.launch.py", "follow.launch.py", "tracker.launch.py"]
    assert set(os.listdir(prefix / "lib" / PACKAGE)) == EXECUTABLES
    assert yaml.safe_load((share / "config" / "tracker.rviz").read_text())["Visualization Manager"]["Displays"]

    sourced = ["bash", "-c", f'source {tmp_path}/install/setup.bash && exec "$@"', "sourced"]
    import_command = [*sourced, "python", "-c", "import siam_tracker_core as core; print(core.__file__)"]
    assert subprocess.check_output(import_command, cwd=tmp_path, text=True).startswith(str(prefix))
    node = [
        str(prefix / "lib" / PACKAGE / "tracker_node"),
        "--ros-args",
        "--params-file",
        f"{share}/config/tracker.yaml",
    ]
    with create_harness(command=[*sourced, *node, "--"]) as harness:
        box = (200, 120, 60, 50)
        harness.connect_camera()
        harness.start_target(draw_scene(box), box)
        assert is_on_target(harness.track_frame(draw_scene(shift_box(box, 10)))["a"], shift_box(box, 10))
        assert "unknown parameter" not in harness.log


def test_the_parameter_file_holds_the_defaults():
    in_file = yaml.safe_load((ROOT / "config" / "tracker.yaml").read_text())["/**"]["ros__parameters"]
    assert in_file == vars(NodeValues())


@pytest.mark.parametrize(
    ("topic", "message_type", "released_hash"),
    [
        ("a", Detection2D, "0d12b69df5c593b3455b7346fac8205437a7d4bcb09b9e0e0b2dde787ded38ea"),
        ("b", Detection2DArray, "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"),
        ("c", Detection3DArray, "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"),
        ("d", TFMessage, "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"),
    ],
    ids=["Detection2D", "Detection2DArray", "Detection3DArray", "TFMessage"],
)
def test_the_generated_messages_have_the_released_type_hashes(harness, topic, message_type, released_hash):
    harness.node.create_publisher(message_type, topic, 1)
    (info,) = harness.wait_until(lambda: harness.node.get_publishers_info_by_topic(topic), "the graph")
    assert str(info.topic_type_hash) == f"RIHS01_{released_hash}"


def test_the_launch_file_reads_the_parameters_without_a_runtime():
    """`ros2 launch` runs in the system's Python, which may lack the packages of the node's virtual environment."""
    code = "import sys; sys.modules.update(onnxruntime=None, av=None); import siam_tracker_ros.parameter_values"
    subprocess.run([sys.executable, "-c", code], check=True)
