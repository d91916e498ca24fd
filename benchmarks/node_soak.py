"""A long run of the real node, with depth, a detector, transient targets, invalid messages and restarts.

    scripts/test-ros.sh python -m benchmarks.node_soak

Each cycle restarts the camera and deactivates and activates the node. Exits with status 1 if the node's memory grows,
it raises, it leaves a frame unanswered, or its boxes are wrong.
"""

import argparse
import itertools
import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import Transition
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from tests.imaging.synthetic_images import (
    BAD_IMAGES,
    SECOND,
    compress_image,
    create_raw_fields,
    draw_scene,
    encode_image,
    is_on_target,
    shift_box,
)
from tests.ros.harness import (
    FRAME_NS,
    NodeHarness,
    create_camera_info,
    create_detection,
    create_detections,
    open_ros_context,
)

CAMERAS = [("rgb8", (320, 240)), ("yuyv", (256, 192)), ("jpeg", (320, 240)), ("mono16", (240, 180))]
OUTPUTS = {
    "siam_tracker/pose": PoseStamped,
    "siam_tracker/states": Detection2DArray,
    "siam_tracker/positions": Detection3DArray,
    "siam_tracker/markers": MarkerArray,
    "tf": TFMessage,
}
FRAMES_PER_CYCLE = 1000
TRANSIENT_INTERVAL = 60  # frames; a second target is present for a sixth of them
DETECTION_INTERVAL = 3
MAX_GROWTH_MB = 4.0
MIN_SUCCESS_FRACTION = 0.95


def generate_frames(encoding: str, size: tuple[int, int]) -> Iterator[tuple[dict[str, Any], Any, Any]]:
    """The fields of each frame, with the main target's box and the transient one's."""
    side = size[1] // 4
    transient_box = (size[0] - side - 10, size[1] - side - 10, side, side)
    main_boxes = [shift_box((20, 20, side, side), 3 * abs(step)) for step in range(-10, 10)]
    images = [draw_scene(box, transient_box, size=size) for box in main_boxes]
    fields = [
        compress_image(each, ".jpg", "jpeg") if encoding == "jpeg" else encode_image(each, encoding) for each in images
    ]
    return itertools.cycle(zip(fields, main_boxes, itertools.repeat(transient_box)))


def run_camera(harness: NodeHarness, camera_index: int, frame_count: int, counts: Counter[str]) -> None:
    encoding, size = CAMERAS[camera_index]
    frames = generate_frames(encoding, size)
    fields, main_box, _ = next(frames)
    harness.connect_camera(fields)
    if camera_index % 2:  # a clock reset, with a target and stored frames to drop
        harness.start_target(fields, main_box, "dropped")
        harness.stamp_ns -= 10 * SECOND
    harness.start_target(fields, main_box, "main")
    harness.publish("camera_info", create_camera_info(*size, 300))
    bad_images = itertools.cycle(bad for bad in BAD_IMAGES.values() if ("format" in bad) == ("format" in fields))
    depth = create_raw_fields(np.full(size[::-1], 2000, np.uint16), "16UC1", size[1], size[0])
    for index, (fields, main_box, transient_box) in enumerate(itertools.islice(frames, frame_count)):
        transient_number, phase = divmod(counts["frames"], TRANSIENT_INTERVAL)
        name, is_detected = f"transient_{transient_number}", transient_number % 2
        if phase == 10 and not is_detected:
            stamp_ns = harness.stamp_ns - min(index, 3) * FRAME_NS
            harness.publish("siam_tracker/init", create_detection(transient_box, name, stamp_ns))
        elif phase == 20 and not is_detected:  # a detector's track ends by itself
            harness.publish("siam_tracker/remove", String(data=name))
        elif phase == 30:
            harness.publish_image(next(bad_images))
            harness.publish("siam_tracker/init", create_detection((10, 10, float("nan"), 0), "main"))
            harness.publish("depth", harness.create_image(BAD_IMAGES["step 0 does not fit"], harness.stamp_ns))
            counts["invalid messages"] += 3
        harness.publish("depth", harness.create_image(depth, harness.stamp_ns + FRAME_NS))
        found = harness.track_frame(fields)
        if index % DETECTION_INTERVAL == 0:
            detections = [create_detection(main_box, label="object")]
            if is_detected and 10 <= phase < 20:
                detections.append(create_detection(transient_box, name, label="object"))
            harness.publish("siam_tracker/detections", create_detections(harness.stamp_ns, *detections))
            counts["detector messages"] += 1
        counts["frames"] += 1
        counts["correct boxes"] += bool("main" in found and is_on_target(found["main"], main_box))
        counts["transient targets"] += phase == 19 and name in found


def run_soak(frame_count: int, history_mb: int) -> list[str]:
    """Prints the metrics, and returns the failures."""
    round_count = max(frame_count // (FRAMES_PER_CYCLE * len(CAMERAS)), 3)
    cycle_count, counts, memory_mb, start_s = round_count * len(CAMERAS), Counter(), [], time.monotonic()
    with NodeHarness("backend:=cpu", "pose_target:=main", f"history_mb:={history_mb}") as harness:
        outputs = [harness.subscribe(topic, message_type) for topic, message_type in OUTPUTS.items()]
        for cycle in range(cycle_count):
            run_camera(harness, cycle % len(CAMERAS), -(-frame_count // cycle_count), counts)
            memory_mb.append(harness.measure_private_memory_mb())
            counts["poses"] += len(outputs[0])
            for messages in outputs:
                messages.clear()
            # Every second cycle also unloads and reloads the model.
            harness.reactivate(*[Transition.TRANSITION_CLEANUP, Transition.TRANSITION_CONFIGURE] * (cycle % 2))
        status, log = harness.process.stop(), harness.process.log
    peaks_mb = np.reshape(memory_mb, (round_count, -1)).max(axis=1)
    growth_mb = peaks_mb[-1] - peaks_mb[: (round_count + 1) // 2].max()
    print(f"{counts['frames']} frames in {time.monotonic() - start_s:.0f} s, with {cycle_count} lifecycle cycles")
    print(", ".join(f"{count} {name}" for name, count in counts.items() if name != "frames"))
    print(f"Peak private memory in each round of the cameras, MB: {' '.join(f'{peak:.1f}' for peak in peaks_mb)}")
    print(f"Growth from the first half to the last round: {growth_mb:.1f} MB")
    failures = {
        "memory grew": growth_mb > MAX_GROWTH_MB,
        "the node raised": status != 0 or "Traceback" in log,
        "boxes were wrong": counts["correct boxes"] < MIN_SUCCESS_FRACTION * counts["frames"],
        "poses were missing": counts["poses"] < 0.8 * counts["frames"],
        "transient targets were missed": counts["transient targets"] < counts["frames"] // TRANSIENT_INTERVAL / 2,
    }
    return [failure for failure, has_occurred in failures.items() if has_occurred]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--history-mb", type=int, default=128, help="small enough to fill within a cycle")
    arguments = parser.parse_args()
    with open_ros_context():
        failures = run_soak(arguments.frames, arguments.history_mb)
    sys.exit("; ".join(failures) or None)


if __name__ == "__main__":
    main()
