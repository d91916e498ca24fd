<?xml version="1.0"?>
<package format="3">
  <name>siam_tracker_ros</name>
  <version>0.1.0</version>
  <description>Give a robot one box, and it follows that object through its camera stream.</description>
  <maintainer email="siam-tracker@example.com">siam-tracker</maintainer>
  <!-- The code. -->
  <license file="LICENSE">Apache-2.0</license>
  <!-- The weights of `light` and `accurate`, in siam_tracker_core/models. SAM 2.1's weights (Meta, Apache-2.0) are not
       in this package; `siam-tracker import` downloads them. -->
  <license file="docs/model-card.md">Model weights trained on research-only data</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- ONNX Runtime comes from pip, beside the system's NumPy and OpenCV: see docs/ros-install.md. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>

  <!-- For the command `siam-tracker`. PyAV, orjson and Typer come from pip too: Ubuntu 22.04 has none that fit. -->
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
