"""Time from publishing an image to receiving its box and its pose; node_plain.py is the baseline.

    scripts/test-ros.sh python -m benchmarks.node_latency PEER_MODELS [--sequences DIRECTORY]

Both nodes run at once and get the same rgb8 frames in turns, each at 30 Hz, so both meet the same machine.
Ours gets each frame's depth image ahead of it. Exits with status 1 if its median for the tracks is more than half
the plain node's.
"""

import argparse
import sys
import time
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import RegionOfInterest

from siam_tracker_core.evaluation import AnnotatedSequence, load_sequences
from siam_tracker_ros.allocator import reuse_large_blocks
from tests.imaging.synthetic_images import create_raw_fields, draw_scene, encode_image, is_on_target, shift_box
from tests.ros.harness import FRAME_NS, NodeHarness, create_camera_info, get_boxes, open_ros_context

SIZES = {"480p": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080)}
PERIOD_S = 1 / 30
# Enough to fill our node's frame history at 480p, as it is on a robot after its first ten seconds.
WARM_UP_FRAMES = 300
DEPTH_WIDTH = 640
POSE_TIMEOUT_S = 0.1
NO_BOX = (0, 0, 0, 0)

Clip = list[tuple[dict[str, Any], Any]]  # each frame's message fields and true box


def draw_clip(size: tuple[int, int], frames: int) -> Clip:
    side = size[1] // 6
    expected_boxes = [
        shift_box((size[0] // 3, size[1] // 3, side, side), side // 16 * abs(step)) for step in range(-6, 6)
    ]
    return list(
        islice(cycle([(encode_image(draw_scene(box, size=size), "rgb8"), box) for box in expected_boxes]), frames + 1)
    )


def load_clip(sequence: AnnotatedSequence, size: tuple[int, int], frames: int) -> Clip:
    """The first frames that show the target, stretched to the size."""
    visible_frames = (
        each
        for *each, is_visible in zip(sequence.read_frames(), sequence.boxes, sequence.visible, strict=False)
        if is_visible
    )
    return [
        (encode_image(cv2.resize(frame, size), "rgb8"), box * np.tile(np.divide(size, frame.shape[1::-1]), 2))
        for frame, box in islice(visible_frames, frames + 1)
    ]


def start_target(harness: NodeHarness, clip: Clip) -> None:
    image, box = clip[0]
    x, y, width, height = (max(round(value), 0) for value in box)
    harness.track_frame(image)
    harness.publish("siam_tracker/init_roi", RegionOfInterest(x_offset=x, y_offset=y, width=width, height=height))
    harness.repeat_frame_until(image, lambda found: is_on_target(found.get("target", NO_BOX), box))


def measure_tracks_ms(harness: NodeHarness, fields: dict[str, Any], due_s: float) -> tuple[float, float]:
    """Publishes an image at `due_s`. Returns that time, and the milliseconds until its tracks arrived."""
    message = harness.create_image(fields)
    publisher = harness.get_publisher("image", type(message))
    harness.tracks.clear()
    time.sleep(max(due_s - time.perf_counter(), 0))
    start_s = time.perf_counter()
    publisher.publish(message)
    harness.wait_until(lambda: harness.tracks, "the tracks")
    return start_s, (harness.receipt_times_s["siam_tracker/tracks"] - start_s) * 1e3


def measure_latencies(clips: Iterable[Clip], warm_up: Clip, models: Path, parameters: list[str]) -> np.ndarray:
    """For each frame: milliseconds to our tracks, our pose and the plain node's tracks, and each node's success."""
    plain_command = [sys.executable, str(Path(__file__).with_name("node_plain.py")), str(models.resolve())]
    width, height = warm_up[0][0]["width"], warm_up[0][0]["height"]
    depth_mm = np.full((height * DEPTH_WIDTH // width, DEPTH_WIDTH), 2000, np.uint16)
    depth, rows, start_s = create_raw_fields(depth_mm, "16UC1", *depth_mm.shape), [], 0.0
    with NodeHarness("backend:=cpu", *parameters) as ours, NodeHarness(command=plain_command) as plain:
        poses = ours.subscribe("siam_tracker/pose", PoseStamped)
        ours.publish("camera_info", create_camera_info(width, height, width))
        for harness in (ours, plain):
            harness.connect_camera(warm_up[0][0])
            start_target(harness, warm_up)
            for fields, _ in warm_up:
                harness.track_frame(fields)
        for clip in clips:
            for harness in (ours, plain):
                start_target(harness, clip)
            for fields, ground_truth in clip[1:]:
                poses.clear()
                ours.publish("depth", ours.create_image(depth, ours.stamp_ns + FRAME_NS))
                start_s, tracks_ms = measure_tracks_ms(ours, fields, start_s + PERIOD_S / 2)
                pose_ms = np.nan
                while not poses and time.perf_counter() < start_s + POSE_TIMEOUT_S:  # a lost target has none
                    ours.spin(POSE_TIMEOUT_S)
                if poses and poses[-1].header == ours.tracks[-1].header:
                    pose_ms = (ours.receipt_times_s["siam_tracker/pose"] - start_s) * 1e3
                start_s, plain_ms = measure_tracks_ms(plain, fields, start_s + PERIOD_S / 2)
                boxes = [get_boxes(harness.tracks[-1]).get("target", NO_BOX) for harness in (ours, plain)]
                rows.append((tracks_ms, pose_ms, plain_ms, *is_on_target(boxes, ground_truth)))
    return np.array(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "models", type=Path, help="the directory of nanotrack_v2_backbone.onnx and nanotrack_v2_head.onnx"
    )
    parser.add_argument("--sequences", type=Path, help="annotated clips to send, in place of a drawn scene")
    parser.add_argument("--parameter", action="append", default=[], help="name:=value for our node")
    parser.add_argument("--frames", type=int, default=600, help="for each size, shared equally by the clips")
    parser.add_argument("--warm-up", type=int, default=WARM_UP_FRAMES)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments = parser.parse_args()
    reuse_large_blocks()  # for the camera
    print("Median and p99 in ms, and the ratio of the median to the plain node's")
    print("| Size | Tracks | Pose | Plain node | Ratio for tracks | Ratio for pose | On target, ours and plain |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    ratios, sequences = [], load_sequences(arguments.sequences) if arguments.sequences else []
    with open_ros_context():
        for name in arguments.sizes:
            size, frames = SIZES[name], arguments.frames
            loaded = (load_clip(each, size, max(frames // len(sequences), 1)) for each in sequences)
            clips, warm_up = loaded if sequences else [draw_clip(size, frames)], draw_clip(size, arguments.warm_up)
            rows = measure_latencies(clips, warm_up, arguments.models, arguments.parameter)
            medians, p99s = np.nanpercentile(rows[:, :3], [50, 99], axis=0)
            ratios.append(medians[0] / medians[2])
            cells = [f"{median:.1f} ({p99:.1f})" for median, p99 in zip(medians, p99s, strict=True)]
            cells += [f"{median / medians[2]:.2f}" for median in medians[:2]]
            cells.append(", ".join(f"{fraction:.0%}" for fraction in rows[:, 3:].mean(axis=0)))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return int(max(ratios) > 0.5)


if __name__ == "__main__":
    sys.exit(main())
