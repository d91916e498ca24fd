"""RViz markers: a box at each target's position or, without one, an arrow along its bearing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from siam_tracker_core import State
from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.imaging.drawing import COLORS
from siam_tracker_core.spatial.position import Position3D
from siam_tracker_core.streaming.stream_tracker import FrameResults
from siam_tracker_ros.conversions import set_xyz

_LIFETIME = Duration(sec=2)  # they vanish when the camera stops
_TEXT_HEIGHT_M = 0.15
_BOX_DEPTH_M = 0.05
_ARROW_DIAMETERS_M = (0.02, 0.05, 0)  # shaft and head; RViz chooses the head's length


def create_markers(
    results: FrameResults, positions: Mapping[str, Position3D], bearings: Mapping[str, Float64Array]
) -> MarkerArray:
    """The first marker deletes those of the last frame."""
    markers = [Marker(header=results.header, action=Marker.DELETEALL)]
    for target_id, result in results.found.items():
        if target_id in positions:
            center_m, (width_m, height_m), _ = positions[target_id]
            shape = _create_marker(results.header, Marker.CUBE, result.state, (width_m, height_m, _BOX_DEPTH_M))
            set_xyz(shape.pose.position, center_m)
        elif target_id in bearings:
            center_m, height_m = bearings[target_id], 0.0
            shape = _create_marker(results.header, Marker.ARROW, result.state, _ARROW_DIAMETERS_M)
            shape.points = [Point(), Point()]
            set_xyz(shape.points[1], center_m)
        else:
            continue
        text = _create_marker(results.header, Marker.TEXT_VIEW_FACING, result.state, (0, 0, _TEXT_HEIGHT_M))
        set_xyz(text.pose.position, center_m - (0, height_m / 2 + _TEXT_HEIGHT_M, 0))
        shape.ns = text.ns = text.text = target_id
        text.id = 1
        markers += [shape, text]
    return MarkerArray(markers=markers)


def _create_marker(header: Any, marker_type: int, state: State, scale: tuple[float, float, float]) -> Marker:
    blue, green, red = (value / 255 for value in COLORS[state])
    marker = Marker(header=header, type=marker_type, color=ColorRGBA(r=red, g=green, b=blue, a=0.7), lifetime=_LIFETIME)
    set_xyz(marker.scale, scale)
    return marker
