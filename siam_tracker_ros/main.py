"""The executable `tracker_node`."""

from siam_tracker_ros.node import TrackerNode
from siam_tracker_ros.process import open_node


def main() -> None:
    with open_node(TrackerNode) as (node, spin_until):
        node.start()
        spin_until(lambda: False)
        node.stop()
