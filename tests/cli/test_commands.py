"""The commands as users run them, each in a process of its own."""

import json
import os
import re
import subprocess
import sys

import cv2
import pytest

from siam_tracker_core.io.sources import open_frame_source


def run_command(*arguments, cwd=None):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-m", "siam_tracker_core", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)


def test_demo_follows_the_rover_and_writes_a_video(tmp_path):
    process = run_command("demo", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert "backend: " in process.stderr
    mean_iou, lost, hidden = map(float, re.findall(r"\d[\d.]*", process.stdout)[:3])
    assert mean_iou > 0.7
    assert lost > 0.6 * hidden  # it keeps a box while a part still shows
    assert sum(1 for _ in open_frame_source(tmp_path / "demo.mp4")) == 240


@pytest.mark.skipif(not hasattr(cv2, "TrackerVit"), reason="OpenCV has both networks from 4.9 on")
def test_bench_times_every_update_of_ours_and_the_baselines(own_clips, shared):
    timings = json.loads(run_command("bench", own_clips, "--peer-models", shared / "peers", "--json").stdout)
    assert {name: each["updates"] for name, each in timings.items()} == {
        "light": 22,
        "opencv:nano": 22,
        "opencv:vit": 22,
    }
    assert all(0 < each["median_ms"] <= each["p99_ms"] for each in timings.values())


def test_pairs_draws_a_sheet(own_clips, tmp_path):
    assert run_command("pairs", "finetune", "--data", own_clips, "--count", 10, cwd=tmp_path).returncode == 0
    assert cv2.imread(str(tmp_path / "pairs.png")).shape == (2 * 136, 5 * 218, 3)
