"""A real node in a process of its own, and the other ends of its topics. It polls, and never relies on speed."""

from __future__ import annotations

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesis, ObjectHypothesisWithPose

from ..imaging.synthetic_images import SECOND, draw_scene, encode_image

ROOT = Path(__file__).parents[2]
TIMEOUT_S = 60
FRAME_NS = SECOND // 30
_numbers = itertools.count()


@contextmanager
def open_ros_context() -> Iterator[None]:
    """With the shipped profile for cameras. Without it, a busy machine waits seconds for each image that is resent."""
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ROOT / "config" / "fastdds_large_images.xml")
    rclpy.init()
    try:
        yield
    finally:
        rclpy.shutdown()


def create_header(stamp_ns: int, frame_id: str = "cam") -> Header:
    return Header(stamp=Time(sec=stamp_ns // SECOND, nanosec=stamp_ns % SECOND), frame_id=frame_id)


def create_detection(
    box: Sequence[float], target_id: str = "", stamp_ns: int = 0, label: str = "", score: float = 1.0
) -> Any:
    x, y, width, height = map(float, box)
    message = Detection2D(header=create_header(stamp_ns), id=target_id)
    message.bbox.center.position.x, message.bbox.center.position.y = x + width / 2, y + height / 2
    message.bbox.size_x, message.bbox.size_y = width, height
    if label:
        message.results = [ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=label, score=score))]
    return message


def create_camera_info(width: int, height: int, focal_px: float) -> CameraInfo:
    matrix = np.array([focal_px, 0, (width - 1) / 2, 0, focal_px, (height - 1) / 2, 0, 0, 1])
    return CameraInfo(width=width, height=height, k=matrix)


def create_detections(stamp_ns: int, *detections: Any) -> Detection2DArray:
    return Detection2DArray(header=create_header(stamp_ns), detections=list(detections))


def get_xyz(vector: Any) -> np.ndarray:
    return np.array([vector.x, vector.y, vector.z])


def get_boxes(tracks: Detection2DArray) -> dict[str, tuple[float, ...]]:
    sides = {each.id: (each.bbox.center.position, each.bbox.size_x, each.bbox.size_y) for each in tracks.detections}
    return {key: (at.x - width / 2, at.y - height / 2, width, height) for key, (at, width, height) in sides.items()}


def parse_report(diagnostics: DiagnosticArray) -> dict[str, Any]:
    (status,) = diagnostics.status
    return {"level": status.level, "message": status.message, **{each.key: each.value for each in status.values}}


class Process:
    def __init__(self, command: Sequence[str], env: dict[str, str] | None = None) -> None:
        self._directory = tempfile.TemporaryDirectory()
        self._log_file = Path(self._directory.name) / "output"
        with self._log_file.open("w") as output:
            env = {**os.environ, "ROS_LOG_DIR": self._directory.name, **(env or {})}
            self.popen = subprocess.Popen(command, stdout=output, stderr=output, env=env, cwd=self._directory.name)

    @property
    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.popen.send_signal(number)
        return self.popen.wait(TIMEOUT_S)

    def close(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self._directory.cleanup()


class NodeHarness:
    def __init__(
        self, *parameters: str, command: Sequence[str] = (), env: dict[str, str] | None = None, namespace: str = ""
    ) -> None:
        """Each parameter is `name:=value`."""
        self.namespace = namespace or f"/harness_{os.getpid()}_{next(_numbers)}"
        arguments = ["-r", f"__ns:={self.namespace}", "-r", "/diagnostics:=diagnostics", "-r", "/tf:=tf"]
        arguments += [word for parameter in parameters for word in ("-p", parameter)]
        self.process = Process([*(command or [get_executable("tracker_node")]), "--ros-args", *arguments], env)
        self.node = Node("harness", namespace=self.namespace, start_parameter_services=False, enable_rosout=False)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._publishers: dict[str, Any] = {}
        self._subscriptions: dict[str, Any] = {}
        self._log_start = 0
        self.receipt_times_s: dict[str, float] = {}  # of each topic's last message
        self.stamp_ns = 1000 * SECOND
        self.tracks: list[Detection2DArray] = []
        self.init_results: list[DiagnosticStatus] = []

    def __enter__(self) -> NodeHarness:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self.process.close()

    @property
    def log(self) -> str:
        """Since the last reset."""
        return self.process.log[self._log_start :]

    def wait_until(self, condition: Callable[[], Any], description: str) -> Any:
        deadline = time.monotonic() + TIMEOUT_S
        while not (value := condition()):
            assert self.process.popen.poll() is None, (
                f"the node ended before {description}:\n{self.process.log[-3000:]}"
            )
            assert time.monotonic() < deadline, f"timed out waiting for {description}:\n{self.process.log[-3000:]}"
            self.spin(0.02)
        return value

    def spin(self, timeout_s: float) -> None:
        self._executor.spin_once(timeout_s)

    def wait_for_log(self, text: str) -> None:
        self.wait_until(lambda: text in self.log, f"{text!r} in the log")

    def get_publisher(self, topic: str, message_type: Any, qos: QoSProfile | int = 30) -> Any:
        """Made on first use, and returned once the node listens."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(message_type, topic, qos)
            self.wait_until(self._publishers[topic].get_subscription_count, f"a subscriber on {topic}")
        return self._publishers[topic]

    def destroy_publisher(self, topic: str) -> None:
        if topic in self._publishers:
            self.node.destroy_publisher(self._publishers.pop(topic))

    def publish(self, topic: str, message: Any) -> None:
        self.get_publisher(topic, type(message)).publish(message)

    def subscribe(self, topic: str, message_type: Any) -> list[Any]:
        """A list that grows with the topic's messages while the harness waits."""
        received: list[Any] = []
        if topic in self._subscriptions:
            self.node.destroy_subscription(self._subscriptions[topic])

        def store(message: Any) -> None:
            self.receipt_times_s[topic] = time.perf_counter()
            received.append(message)

        self._subscriptions[topic] = self.node.create_subscription(message_type, topic, store, 100)
        self.wait_until(self._subscriptions[topic].get_publisher_count, f"a publisher on {topic}")
        return received

    def call_service(self, service: str, service_type: Any, **fields: Any) -> Any:
        client = self.node.create_client(service_type, f"siam_tracker/{service}")
        self.wait_until(client.service_is_ready, service)
        answer = client.call_async(service_type.Request(**fields))
        self.wait_until(answer.done, f"an answer from {service}")
        self.node.destroy_client(client)
        return answer.result()

    def set_parameter(self, name: str, value: Any) -> Any:
        change = Parameter(name, value=value).to_parameter_msg()
        return self.call_service("set_parameters", SetParameters, parameters=[change]).results[0]

    @contextmanager
    def override_parameter(self, name: str, value: Any) -> Iterator[None]:
        (previous,) = self.call_service("get_parameters", GetParameters, names=[name]).values
        assert self.set_parameter(name, value).successful
        try:
            yield
        finally:
            self.set_parameter(name, parameter_value_to_python(previous))

    def change_state(self, transition_id: int) -> bool:
        return self.call_service("change_state", ChangeState, transition=Transition(id=transition_id)).success

    def reactivate(self, *inactive_transitions: int) -> None:
        """Deactivates the node, runs the transitions, and activates it. New publishers then wait for it again."""
        assert self.change_state(Transition.TRANSITION_DEACTIVATE)
        for topic in list(self._publishers):
            self.destroy_publisher(topic)
        self.wait_until(lambda: not self.node.count_subscribers("image"), "the node to unsubscribe")
        for transition in (*inactive_transitions, Transition.TRANSITION_ACTIVATE):
            assert self.change_state(transition)

    def measure_private_memory_mb(self) -> float:
        """Without shared memory, in which the camera's segment counts once the node has read it."""
        memory = psutil.Process(self.process.popen.pid).memory_info()
        return (memory.rss - memory.shared) / 2**20

    def connect_camera(self, fields: dict[str, Any] | None = None, *, reliable: bool = True) -> None:
        """Starts or restarts the camera, and repeats an image until the answer shows that both ways are open."""
        fields = fields or encode_image(draw_scene(), "bgr8")
        if not self._subscriptions.get("siam_tracker/tracks"):
            self.tracks = self.subscribe("siam_tracker/tracks", Detection2DArray)
        self.destroy_publisher("image")
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self.get_publisher("image", type(self.create_image(fields)), QoSProfile(depth=30, reliability=reliability))

        def is_matched() -> bool:
            ends = self.node.get_subscriptions_info_by_topic("image")
            return [end.qos_profile.reliability for end in ends] == [reliability]

        self.wait_until(is_matched, "the node to match the camera")  # a frame sent while it subscribes again is lost
        sent, due_s = [], 0.0

        def is_answered() -> bool:
            nonlocal due_s
            if time.monotonic() > due_s:
                sent.append(self.publish_image(fields))
                due_s = time.monotonic() + 0.1
            return bool(self.tracks) and self.tracks[-1].header in sent

        self.wait_until(is_answered, "the first tracks")
        if reliable:
            self.track_frame(fields)  # nothing is on its way once this is answered

    def reset(self) -> None:
        for topic in list(self._subscriptions.keys() - {"siam_tracker/tracks", "siam_tracker/init_result"}):
            self.node.destroy_subscription(self._subscriptions.pop(topic))
        # The marker target proves that the removal has arrived, even where no other target was there to see go.
        box = (100, 100, 50, 50)
        self.start_target(draw_scene(box), box, "marker")
        self.publish("siam_tracker/remove", String(data="*"))
        self.repeat_frame_until(draw_scene(box), lambda found: not found)
        self._log_start = len(self.process.log)

    def create_image(self, image: Any, stamp_ns: int | None = None) -> Any:
        """A message from a BGR array or from fields. Without a stamp it is the camera's next frame."""
        fields = encode_image(image, "bgr8") if isinstance(image, np.ndarray) else image
        if stamp_ns is None:
            stamp_ns = self.stamp_ns = self.stamp_ns + FRAME_NS
        return (CompressedImage if "format" in fields else Image)(header=create_header(stamp_ns), **fields)

    def publish_image(self, image: Any, stamp_ns: int | None = None) -> Header:
        message = self.create_image(image, stamp_ns)
        self.publish("image", message)
        return message.header

    def track_frame(self, image: Any, stamp_ns: int | None = None) -> dict[str, tuple[float, ...]]:
        """Publishes one frame, and returns the boxes that the node finds in it."""
        self.tracks.clear()
        sent = self.publish_image(image, stamp_ns)
        self.wait_until(lambda: self.tracks and self.tracks[-1].header == sent, f"the tracks of {sent}")
        return get_boxes(self.tracks[-1])

    def repeat_frame_until(self, image: Any, condition: Callable[[Any], Any], stamp_ns: int | None = None) -> Any:
        """Repeats an image. DDS keeps no order between topics, so a command may take effect a frame late."""
        return self.wait_until(
            lambda: condition(found := self.track_frame(image, stamp_ns)) and [found], "the expected tracks"
        )[0]

    def subscribe_to_init_results(self) -> None:
        """Repeats an invalid box until it is answered, since the node may discover the subscription later."""
        self.init_results = self.subscribe("siam_tracker/init_result", DiagnosticStatus)
        while not self.init_results:
            self.publish("siam_tracker/init", create_detection((0, 0, 0, 0), "probe"))
            self.wait_for_diagnostics()

    def request_init(self, box: Sequence[float], target_id: str, stamp_ns: int = 0) -> DiagnosticStatus:
        """Returns the node's answer."""
        self.get_publisher("siam_tracker/init", Detection2D)
        self.init_results.clear()
        self.publish("siam_tracker/init", create_detection(box, target_id, stamp_ns))
        return self.wait_until(lambda: [each for each in self.init_results if each.name == target_id], "the answer")[0]

    def start_target(self, image: Any, box: Sequence[float], target_id: str = "a") -> None:
        self.track_frame(image)
        self.publish("siam_tracker/init", create_detection(box, target_id, self.stamp_ns))
        self.repeat_frame_until(image, lambda found: target_id in found)

    def wait_for_diagnostics(self, condition: Callable[[dict[str, Any]], Any] = bool) -> dict[str, Any]:
        """The next report that meets the condition."""
        reports = self.subscribe("diagnostics", DiagnosticArray)

        return self.wait_until(lambda: next(filter(condition, map(parse_report, reports)), None), "the diagnostics")

    def stream_until_diagnostics(self, image: Any, condition: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
        """As `wait_for_diagnostics`, while the camera repeats an image at no more than 30 Hz."""
        reports = self.subscribe("diagnostics", DiagnosticArray)

        def find_report() -> dict[str, Any] | None:
            self.track_frame(image)
            time.sleep(1 / 30)
            return next(filter(condition, map(parse_report, reports)), None)

        return self.wait_until(find_report, "the diagnostics")


def get_executable(name: str) -> str:
    return str(Path(sys.executable).with_name(name))
