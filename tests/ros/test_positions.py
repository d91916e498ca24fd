"""What a controller gets: bearings, positions, the pose, transforms and markers."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from siam_tracker_core.common.geometry import compute_center
from siam_tracker_core.imaging.messages import get_stamp_ns

from ..imaging.synthetic_images import SECOND, create_raw_fields, draw_scene
from .harness import FRAME_NS, create_camera_info, create_detection, create_detections, get_boxes, get_xyz

NEAR_BOX, FAR_BOX = (100, 60, 60, 50), (400, 220, 70, 60)
IMAGE = draw_scene(NEAR_BOX, FAR_BOX)
FOCAL_LENGTH_PX = 500
TOPICS = {
    "siam_tracker/states": Detection2DArray,
    "siam_tracker/pose": PoseStamped,
    "siam_tracker/positions": Detection3DArray,
    "siam_tracker/markers": MarkerArray,
    "tf": TFMessage,
}


def create_depth(*boxes_and_depths_mm):
    millimeters = np.full((360, 640), 6000, np.uint16)
    for (x, y, width, height), depth_mm in boxes_and_depths_mm:
        millimeters[y : y + height, x : x + width] = depth_mm
    millimeters[np.random.default_rng(0).random(millimeters.shape) < 0.3] = 0
    return create_raw_fields(millimeters, "16UC1", 360, 640)


DEPTH = create_depth((NEAR_BOX, 2000), (FAR_BOX, 4000))


def unproject(box, depth_m):
    return np.append(np.subtract(compute_center(box), (320, 180)) / FOCAL_LENGTH_PX, 1) * depth_m


class Outputs:
    """Two targets, `far` and then `near`, and the messages of all spatial topics."""

    def __init__(self, harness):
        self.harness = harness
        harness.stamp_ns += 2 * SECOND  # past the depth images of earlier tests
        self.states, self.poses, self.positions, self.markers, self.transforms = (
            harness.subscribe(topic, message_type) for topic, message_type in TOPICS.items()
        )
        harness.start_target(IMAGE, FAR_BOX, "far")
        harness.start_target(IMAGE, NEAR_BOX, "near")
        self.set_camera_info(create_camera_info(640, 360, FOCAL_LENGTH_PX), lambda box: unproject(box, 1))

    def set_camera_info(self, info, compute_ray):
        """Returns once the bearing of `near` is that of `compute_ray(box)`."""
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.harness.get_publisher("camera_info", CameraInfo, qos).publish(info)

        def has_bearing(_):
            if not self.states or len(self.states[-1].detections) < 2:
                return False
            ray = compute_ray(get_boxes(self.states[-1])["near"])
            bearing = get_xyz(self.states[-1].detections[1].results[0].pose.pose.position)
            return np.allclose(bearing, ray / (np.linalg.norm(ray) or 1), atol=1e-5)

        self.harness.repeat_frame_until(IMAGE, has_bearing)

    def track_frame(self, image, depth, is_depth_first=True):
        """Returns once the frame's positions have arrived."""
        harness = self.harness
        depth_message = harness.create_image(depth, harness.stamp_ns + FRAME_NS)
        if is_depth_first:
            harness.publish("depth", depth_message)
        found = harness.track_frame(image)
        if not is_depth_first:
            harness.publish("depth", depth_message)
        harness.wait_until(lambda: self.positions and self.positions[-1].header == depth_message.header, "positions")
        return found

    def start_depth(self):
        def has_all_topics(_):
            self.harness.publish("depth", self.harness.create_image(DEPTH, self.harness.stamp_ns))
            return self.poses and self.positions and self.markers and self.transforms

        self.harness.repeat_frame_until(IMAGE, has_all_topics)

    def wait_for_pose(self):
        header = self.harness.tracks[-1].header
        self.harness.wait_until(lambda: self.poses and self.poses[-1].header == header, "the pose")
        return get_xyz(self.poses[-1].pose.position)

    def assert_no_pose(self, image, depth):
        """For some frames. The pose of a later one shows that none is still in transit."""
        first_ns = self.harness.stamp_ns + FRAME_NS
        for _ in range(5):
            self.track_frame(image, depth)
        last_ns = self.harness.stamp_ns
        self.harness.start_target(IMAGE, NEAR_BOX, "near")
        self.track_frame(IMAGE, DEPTH)
        self.wait_for_pose()
        assert not [each for each in self.poses if first_ns <= get_stamp_ns(each.header) <= last_ns]


@pytest.fixture(scope="module", autouse=True)
def _reset_depth_state(shared_harness):
    """The node warns of the missing depth images until it is activated anew."""
    yield
    shared_harness.reactivate()
    shared_harness.connect_camera()


@pytest.fixture
def outputs(harness):
    return Outputs(harness)


@pytest.mark.parametrize("is_depth_first", [True, False])
def test_all_topics_give_the_same_position_with_the_images_header(harness, outputs, is_depth_first):
    outputs.start_depth()
    found = outputs.track_frame(IMAGE, DEPTH, is_depth_first)
    header, expected = harness.tracks[-1].header, unproject(found["near"], 2)
    np.testing.assert_allclose(outputs.wait_for_pose(), expected, atol=1e-6)
    assert outputs.poses[-1].pose.orientation.w == 1

    far, near = outputs.positions[-1].detections
    assert (far.id, near.id, far.bbox.center.position.z) == ("far", "near", pytest.approx(4))
    np.testing.assert_allclose(get_xyz(near.bbox.center.position), expected, atol=1e-6)
    assert near.results[0].pose.pose == near.bbox.center
    assert (near.bbox.size.x, near.bbox.size.y) == pytest.approx(np.multiply(found["near"][2:], 2 / FOCAL_LENGTH_PX))
    near_covariance, far_covariance = (np.reshape(each.results[0].pose.covariance, (6, 6)) for each in (near, far))
    assert np.linalg.eigvalsh(near_covariance).min() > 0
    assert math.sqrt(far_covariance[2, 2]) == pytest.approx(0.08, abs=0.01)

    harness.wait_until(lambda: outputs.transforms[-1].transforms[0].header == header, "the transforms")
    transforms = {
        each.child_frame_id: get_xyz(each.transform.translation) for each in outputs.transforms[-1].transforms
    }
    prefix = f"{harness.namespace[1:]}/siam_tracker"
    assert list(transforms) == [f"{prefix}/far", f"{prefix}/near"]
    np.testing.assert_allclose(transforms[f"{prefix}/near"], expected, atol=1e-6)

    harness.wait_until(lambda: outputs.markers[-1].markers[0].header == header, "the markers")
    delete, _, _, cube, text = outputs.markers[-1].markers
    assert (delete.action, cube.type, text.text) == (Marker.DELETEALL, Marker.CUBE, "near")
    np.testing.assert_allclose(get_xyz(cube.pose.position), expected, atol=1e-6)


def test_pose_target_selects_the_pose_and_a_detection_does_not(harness, outputs):
    outputs.start_depth()
    harness.publish("siam_tracker/detections", create_detections(0, create_detection((250, 250, 60, 60), "third")))
    harness.wait_until(lambda: "third" in outputs.track_frame(IMAGE, DEPTH), "the detector's target")
    assert outputs.wait_for_pose()[2] == pytest.approx(2)
    with harness.override_parameter("pose_target", "far"):
        outputs.track_frame(IMAGE, DEPTH)
        assert outputs.wait_for_pose()[2] == pytest.approx(4)


def test_the_pose_does_not_pass_to_another_target_after_a_removal(harness, outputs):
    outputs.start_depth()
    harness.publish("siam_tracker/remove", String(data="near"))
    harness.wait_until(lambda: list(outputs.track_frame(IMAGE, DEPTH)) == ["far"], "the removal")
    outputs.assert_no_pose(IMAGE, DEPTH)


def test_a_lost_target_has_no_pose_and_no_transform(harness, outputs):
    outputs.start_depth()
    image = draw_scene(None, FAR_BOX)
    harness.wait_until(lambda: list(outputs.track_frame(image, DEPTH)) == ["far"], "the loss")
    harness.wait_until(lambda: outputs.transforms[-1].transforms[0].header == harness.tracks[-1].header, "transforms")
    assert len(outputs.transforms[-1].transforms) == 1
    outputs.assert_no_pose(image, DEPTH)


def test_a_target_inside_the_sensors_minimum_range_has_no_position(harness, outputs):
    outputs.start_depth()
    too_near = create_depth(((111, 60, 38, 50), 0), (FAR_BOX, 4000))  # 63% of the box, with the wall beside it
    outputs.track_frame(IMAGE, too_near)
    assert [each.id for each in outputs.positions[-1].detections] == ["far"]
    outputs.assert_no_pose(IMAGE, too_near)


def test_a_stop_of_the_depth_images_is_a_warning(harness, outputs):
    outputs.start_depth()
    for _ in range(15):
        outputs.track_frame(IMAGE, DEPTH)
    report = harness.stream_until_diagnostics(IMAGE, lambda report: report["message"].startswith("no depth images"))
    assert report["level"] == DiagnosticStatus.WARN


def test_without_depth_the_height_gives_the_range_and_else_a_marker_shows_the_bearing(harness, outputs):
    harness.repeat_frame_until(IMAGE, lambda _: outputs.markers and len(outputs.markers[-1].markers) == 5)
    assert (outputs.markers[-1].markers[1].type, outputs.poses) == (Marker.ARROW, [])
    with harness.override_parameter("target_height_m", 0.3):
        box = harness.repeat_frame_until(IMAGE, lambda _: outputs.poses)["near"]
        np.testing.assert_allclose(outputs.wait_for_pose(), unproject(box, 0.3 * FOCAL_LENGTH_PX / box[3]), atol=1e-6)


def test_a_fisheye_bearing_beyond_90_degrees_and_none_where_the_model_has_no_inverse(harness, outputs):
    def compute_ray(box):
        offset = np.subtract(compute_center(box), (320, 180))
        angle = np.linalg.norm(offset) / 120
        assert angle > math.radians(93)
        return np.append(offset / np.linalg.norm(offset) * math.sin(angle), math.cos(angle))

    info = create_camera_info(640, 360, 120)
    info.distortion_model, info.d = "equidistant", [0.0] * 5
    outputs.set_camera_info(info, compute_ray)
    info.d = [-0.2, 0.0, 0.0, 0.0]
    outputs.set_camera_info(info, lambda _: np.zeros(3))
    harness.wait_for_log("no bearing for target 'near'")


def test_unequal_binning_and_a_stereo_baseline_follow_image_geometry(harness, outputs):
    info = create_camera_info(1280, 360, 500)
    info.binning_x, info.distortion_model, info.d = 2, "rational_polynomial", [0.0] * 5
    info.p = np.array([500, 0, 639.5, -50, 0, 500, 179.5, 0, 0, 0, 1, 0], float)
    with harness.override_parameter("rectified", True):
        outputs.set_camera_info(info, lambda box: unproject(box, 1) * (2, 1, 1) + (0.1, 0, 0))
