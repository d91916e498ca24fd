"""From boxes to bearings and 3D positions, without ROS."""
