"""The node that an engineer would write in ten minutes: it converts each whole frame and calls cv2.TrackerNano."""

import sys
from pathlib import Path

import cv2
import numpy as np
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image, RegionOfInterest
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose


class PlainNode(Node):
    def __init__(self, models: Path) -> None:
        super().__init__("siam_tracker")
        parameters = cv2.TrackerNano_Params()
        parameters.backbone = str(models / "nanotrack_v2_backbone.onnx")
        parameters.neckhead = str(models / "nanotrack_v2_head.onnx")
        self._tracker, self._frame, self._is_started = cv2.TrackerNano_create(parameters), None, False
        self._tracks = self.create_publisher(Detection2DArray, "~/tracks", 10)
        self.create_subscription(Image, "image", self._on_image, 1)
        self.create_subscription(RegionOfInterest, "~/init_roi", self._on_box, 1)

    def _on_box(self, roi: RegionOfInterest) -> None:
        self._tracker.init(self._frame, (roi.x_offset, roi.y_offset, roi.width, roi.height))
        self._is_started = True

    def _on_image(self, image: Image) -> None:
        rgb = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        self._frame = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        tracks = Detection2DArray(header=image.header)
        if self._is_started:
            x, y, width, height = self._tracker.update(self._frame)[1]
            detection = Detection2D(header=image.header, id="target", results=[ObjectHypothesisWithPose()])
            detection.bbox.center.position.x, detection.bbox.center.position.y = x + width / 2, y + height / 2
            detection.bbox.size_x, detection.bbox.size_y = float(width), float(height)
            detection.results[0].hypothesis.score = float(self._tracker.getTrackingScore())
            tracks.detections = [detection]
        self._tracks.publish(tracks)


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(PlainNode(Path(sys.argv[1])))
