"""Tracking on a live, timestamped stream, without ROS."""
