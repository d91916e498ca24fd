"""These tests start real nodes, so they are collected only on the loopback network of scripts/test-ros.sh."""

import os
from importlib.util import find_spec

import pytest

if not find_spec("rclpy") or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "LOCALHOST":
    collect_ignore_glob = ["*"]


@pytest.fixture(scope="session")
def create_harness():
    from .harness import NodeHarness, open_ros_context

    with open_ros_context():
        yield NodeHarness


@pytest.fixture(scope="session")
def shared_harness(create_harness):
    with create_harness() as harness:
        harness.connect_camera()
        harness.subscribe_to_init_results()
        yield harness


@pytest.fixture
def harness(shared_harness):
    """A node with default parameters and no targets. Tests share it, since starting one takes seconds."""
    shared_harness.reset()
    yield shared_harness
    assert "Traceback" not in shared_harness.process.log
