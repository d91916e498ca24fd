"""Between ROS messages and the core's types."""

from __future__ import annotations

import array
import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import TransformStamped
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from vision_msgs.msg import Detection2D, Detection3D, ObjectHypothesisWithPose

from siam_tracker_core.common.geometry import Box, compute_center, create_centered_box
from siam_tracker_core.imaging.messages import get_stamp_ns
from siam_tracker_core.spatial.position import Position3D
from siam_tracker_core.streaming.association import Detection
from siam_tracker_core.streaming.init_requests import InitRequest, InitResult

DEFAULT_ID = "target"  # for an init box without an id
_UNKNOWN_ANGLE_VARIANCE = math.pi**2 / 3  # of a uniform distribution over the circle
_JPEG_QUALITY = 80


def parse_detection(message: Detection2D) -> Detection:
    """With its best class. A detection without results has the score 1."""
    best = max((each.hypothesis for each in message.results), key=lambda each: each.score, default=None)
    label, score = (best.class_id, best.score) if best else ("", 1.0)
    center = message.bbox.center.position
    return Detection(
        message.id, create_centered_box(center.x, center.y, message.bbox.size_x, message.bbox.size_y), label, score
    )


def parse_init(message: Detection2D) -> InitRequest:
    """A box of size 0 is a point, unless it is all zeros, as in a message that was never filled."""
    target_id, box, label, _ = parse_detection(message)
    request = InitRequest(target_id or DEFAULT_ID, box, get_stamp_ns(message.header), label)
    return request._replace(box=None, point=box[:2]) if any(box[:2]) and not any(box[2:]) else request


def parse_init_roi(roi: RegionOfInterest) -> InitRequest:
    return InitRequest(DEFAULT_ID, (roi.x_offset, roi.y_offset, roi.width, roi.height))


def create_key_values(values: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]


def create_init_status(result: InitResult) -> DiagnosticStatus:
    values = {"stamp_ns": result.request.stamp_ns, "box": ",".join(f"{value:.1f}" for value in result.box or ())}
    return DiagnosticStatus(
        level=DiagnosticStatus.OK if result.box else DiagnosticStatus.ERROR,
        name=result.request.target_id,
        message=result.reason,
        values=create_key_values(values),
    )


def create_empty_detection() -> Detection2D:
    return Detection2D(results=[ObjectHypothesisWithPose()])


def create_detection(header: Any, target_id: str, box: Box, label: str = "", score: float = 1.0) -> Detection2D:
    detection = create_empty_detection()
    fill_detection(detection, header, target_id, box, label, score)
    return detection


def fill_detection(detection: Detection2D, header: Any, target_id: str, box: Box, label: str, score: float) -> None:
    """The casts matter: rclpy sends an int or a float32 in a float64 field as about 0."""
    detection.header, detection.id = header, target_id
    bbox, hypothesis = detection.bbox, detection.results[0].hypothesis
    bbox.center.position.x, bbox.center.position.y = map(float, compute_center(box))
    bbox.size_x, bbox.size_y = float(box[2]), float(box[3])
    hypothesis.class_id, hypothesis.score = label, float(score)


def set_xyz(vector: Any, values: Any) -> None:
    vector.x, vector.y, vector.z = map(float, values)


def create_detection_3d(header: Any, target_id: str, position: Position3D, label: str, score: float) -> Detection3D:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = label, float(score)
    detection = Detection3D(header=header, id=target_id, results=[result])
    set_xyz(detection.bbox.center.position, position.position_m)
    set_xyz(detection.bbox.size, (*position.size_m, 0))
    covariance = np.eye(6) * _UNKNOWN_ANGLE_VARIANCE
    covariance[:3, :3] = position.covariance_m2
    result.pose.pose, result.pose.covariance = detection.bbox.center, covariance.ravel()
    return detection


def create_transform(header: Any, child_frame: str, translation_m: Any) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child_frame)
    set_xyz(message.transform.translation, translation_m)
    return message


def create_image_message(pixels: NDArray[Any], encoding: str, header: Any) -> Image:
    height, width = pixels.shape[:2]
    message = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].nbytes)
    message.data = array.array("B", pixels.tobytes())  # Humble checks any other sequence byte by byte
    return message


def create_jpeg_message(bgr: NDArray[Any], header: Any) -> CompressedImage:
    data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    return CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=array.array("B", data.tobytes()))


def create_pinhole_info(width: int, height: int, focal_length_px: float) -> CameraInfo:
    matrix = np.array([[focal_length_px, 0, (width - 1) / 2], [0, focal_length_px, (height - 1) / 2], [0, 0, 1]])
    return CameraInfo(
        width=width,
        height=height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.pad(matrix, ((0, 0), (0, 1))).ravel(),
    )
