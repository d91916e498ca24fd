"""Peak memory and CPU time of `siam-tracker label` on a short recording and on one ten times as long.

python benchmarks/labeling.py [--frames 300] [--model light]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from siam_tracker_core.common.geometry import Box
from siam_tracker_core.io.demo_clip import FPS, generate_demo_clip
from siam_tracker_core.io.frame_source import SourceFrame
from siam_tracker_core.io.prompts import Prompt
from siam_tracker_core.io.video_writer import open_video_writer


def write_recording(path: Path, frame_count: int) -> Box:
    """The start of the demo clip, played back and forth. Returns the target's first box."""
    images, boxes = zip(*islice(generate_demo_clip(), 20), strict=True)
    with open_video_writer(path, FPS, SourceFrame(0, None, images[0])) as write_frame:
        for number, image in enumerate(islice(cycle(images + images[::-1]), frame_count)):
            write_frame(SourceFrame(number, None, image), {})
    return boxes[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--model", default="light")
    arguments = parser.parse_args()
    for frame_count in (arguments.frames, 10 * arguments.frames):
        with tempfile.TemporaryDirectory() as directory:
            video = Path(directory, "recording.mp4")
            with ProcessPoolExecutor(1) as executor:  # a child's peak memory starts at its parent's
                prompt = Prompt(0, 0, executor.submit(write_recording, video, frame_count).result())
            options = ["--box", str(prompt), "--model", arguments.model, "--out", directory]
            process = subprocess.Popen([sys.executable, "-m", "siam_tracker_core", "label", video, *options])
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("label failed")
            print(
                f"{frame_count} frames: {usage.ru_maxrss / 1024:.0f} MiB, {usage.ru_utime + usage.ru_stime:.1f} CPU s"
            )


if __name__ == "__main__":
    main()
