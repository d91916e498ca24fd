"""The closed loop: the real tracker and the example follower drive the simulated robot.

The test advances /clock itself and waits for both nodes in each step, so the machine's load changes no result.
"""

import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TwistStamped
from rosgraph_msgs.msg import Clock
from vision_msgs.msg import Detection2DArray

from siam_tracker_core.imaging.messages import get_stamp_ns
from siam_tracker_ros.examples.follower import CONTROL_PERIOD_S
from siam_tracker_ros.examples.simulation import FOCAL_LENGTH_PX, HEIGHT, TARGET, WIDTH, Simulation

from ..imaging.synthetic_images import SECOND, create_raw_fields, encode_image
from .harness import Process, create_camera_info, create_header, get_executable

DISTANCE_M = 2.0
STEP_NS = round(CONTROL_PERIOD_S * SECOND)


class ClosedLoop:
    def __init__(self, harness):
        self.harness, self.simulation = harness, Simulation()
        self.has_camera = self.has_depth = True
        self._people_by_stamp = {}
        self._commands = harness.subscribe("cmd_vel", TwistStamped)
        self._poses = harness.subscribe("siam_tracker/pose", PoseStamped)
        self._states = harness.subscribe("siam_tracker/states", Detection2DArray)
        view = self.simulation.render()
        harness.publish("camera_info", create_camera_info(WIDTH, HEIGHT, FOCAL_LENGTH_PX))
        harness.connect_camera(encode_image(view.image, "bgr8"))
        harness.start_target(view.image, view.boxes[TARGET], TARGET)
        harness.repeat_frame_until(view.image, lambda _: self._states)
        harness.wait_until(lambda: self._publish_clock() or self._commands, "the follower's clock")
        harness.wait_until(lambda: self._publish_view() or self._poses, "the first pose")

    def run(self, duration_s):
        """Each step's commanded speed, the robot's speed and its distance from the target."""
        rows = []
        for _ in range(round(duration_s / CONTROL_PERIOD_S)):
            self._publish_clock()
            self.harness.wait_until(lambda: get_stamp_ns(self._commands[-1].header) == self.harness.stamp_ns, "cmd_vel")
            twist = self._commands[-1].twist
            self.simulation.advance(CONTROL_PERIOD_S, twist.linear.x, twist.angular.z)
            distance_m = math.hypot(*self.simulation.locate_people().get(TARGET, (math.nan, math.nan)))
            rows.append((abs(twist.linear.x) + abs(twist.angular.z), self.simulation.speed, distance_m))
            self._publish_view()
        return np.transpose(rows)

    def find_followed_people(self):
        """The names of the people nearest to each pose."""
        names = set()
        for message in self._poses:
            people, position = self._people_by_stamp[get_stamp_ns(message.header)], message.pose.position
            names.add(min(people, key=lambda name: math.dist(people[name], (position.x, position.z))))
        return names

    def _publish_clock(self):
        self.harness.stamp_ns += STEP_NS
        self.harness.publish("/clock", Clock(clock=create_header(self.harness.stamp_ns).stamp))

    def _publish_view(self):
        harness, view = self.harness, self.simulation.render()
        self._people_by_stamp[harness.stamp_ns] = self.simulation.locate_people()
        if self.has_depth:
            fields = create_raw_fields(view.depth_mm, "16UC1", HEIGHT, WIDTH)
            harness.publish("depth", harness.create_image(fields, harness.stamp_ns))
        if self.has_camera:
            header = harness.publish_image(view.image, harness.stamp_ns)
            harness.wait_until(lambda: self._states[-1].header == header, "the states")


@pytest.fixture
def loop(create_harness):
    with create_harness("use_sim_time:=true") as harness:
        arguments = ["-r", f"__ns:={harness.namespace}", "-p", "use_sim_time:=true", "-p", "stamped:=true"]
        follower = Process([get_executable("follower"), "--ros-args", *arguments])
        try:
            yield ClosedLoop(harness)
            assert follower.stop() == 0
        finally:
            follower.close()


def test_the_robot_keeps_its_distance_stops_on_each_failure_and_follows_nobody_else(loop):
    def assert_stops(failure):
        assert loop.simulation.speed > 0.3
        commands, speeds, _ = loop.run(0.9)
        stop_s = (np.flatnonzero(commands)[-1] + 2) * CONTROL_PERIOD_S
        standstill_s = (np.flatnonzero(speeds)[-1] + 2) * CONTROL_PERIOD_S
        print(f"without the {failure}: the command is 0 after {stop_s:.2f} s, the speed after {standstill_s:.2f} s")
        assert standstill_s <= 0.5 + 1e-9

    _, speeds, distances_m = loop.run(16.0)  # two people cross behind the target, and one in front of it
    error_m = np.abs(distances_m - DISTANCE_M).max()
    print(f"over {speeds.sum() * CONTROL_PERIOD_S:.1f} m, the largest error of the distance is {error_m:.2f} m")
    assert error_m <= 0.3
    for attribute in ("has_depth", "has_camera"):
        setattr(loop, attribute, False)
        assert_stops(attribute.removeprefix("has_"))
        setattr(loop, attribute, True)
        assert loop.run(1.5)[2, -1] == pytest.approx(DISTANCE_M, abs=0.3)
    loop.simulation.absent_names.add(TARGET)
    assert_stops("target")
    assert not loop.run(5.0)[0].any(), "the others stay in view"
    assert loop.find_followed_people() == {TARGET}
