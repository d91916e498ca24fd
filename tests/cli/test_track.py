"""`track` and `label`. A test starts a process only where it needs signals, limits or the exit status."""

import csv
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from siam_tracker_core.cli import track as track_command
from siam_tracker_core.cli.main import app
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.common.result import State
from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.imaging.drawing import COLORS
from siam_tracker_core.io.box_files import read_boxes
from siam_tracker_core.io.images import list_images, read_image, write_image
from siam_tracker_core.io.sources import open_frame_source

from ..io.synthetic_video import write_video
from ..labeling.color_tracker import ColorTracker


@pytest.fixture(scope="module")
def clip(own_clips, tmp_path_factory):
    """A video of 12 frames at 10 a second, and its ground truth."""
    path = write_video(tmp_path_factory.mktemp("clip") / "vidéo 1.mp4", open_frame_source(own_clips / "a"), fps=10)
    return path, read_boxes(own_clips / "a" / "groundtruth.txt")


@pytest.fixture(autouse=True)
def _work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


def run_command(*arguments):
    app([*map(str, arguments), "--backend", "cpu"], standalone_mode=False)


def create_command(*arguments):
    return [sys.executable, "-m", "siam_tracker_core", "track", *map(str, arguments), "--backend", "cpu"]


def format_box(box):
    return ",".join(map(str, box))


def read_rows(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_track_writes_each_targets_boxes_and_draws_them(clip, tmp_path):
    video, boxes = clip
    for _ in range(2):  # the second run replaces the outputs of the first
        run_command(
            "track",
            video,
            "--box",
            format_box(boxes[0]),
            "--box",
            "300 60 60 50",
            "--out",
            "boxes.csv",
            "--video",
            "drawn.avi",
        )
    header, *rows = csv.reader((tmp_path / "boxes.csv").read_text().splitlines())
    assert header == ["frame", "id", "x", "y", "w", "h", "score", "found"]
    rows = np.array(rows, float)
    assert rows[:, :2].tolist() == [[frame, key] for frame in range(12) for key in (0, 1)]
    assert compute_iou(rows[::2, 2:6], boxes).min() > 0.65
    assert rows[::2, 7].all()
    x, y, _, height = rows[-2, 2:6].round().astype(int)
    edge = list(open_frame_source("drawn.avi"))[-1][y + height // 2, x].tolist()
    assert edge == pytest.approx(COLORS[State.TRACKING], abs=70)


def test_track_takes_a_range_later_boxes_and_timestamps(clip):
    video, boxes = clip
    prompts = ["--box", format_box(boxes[3]), "--box", "300,60,60,50@6", "--box", "1=20,20,40,40@8"]
    run_command("track", video, *prompts, "--start", 3, "--end", 9, "--timestamps", "--out", "a.csv")
    rows = read_rows("a.csv")
    first, second = rows[rows[:, 1] == 0], rows[rows[:, 1] == 1]
    assert (first[:, 0].tolist(), second[:, 0].tolist()) == (list(range(3, 10)), [6, 7, 8, 9])
    assert compute_iou(first[:, 2:6], boxes[3:10]).min() > 0.65
    assert second[[0, 2], 2:6].tolist() == [[300, 60, 60, 50], [20, 20, 40, 40]]
    assert_allclose(rows[:, 8], rows[:, 0] / 10)


def test_track_follows_a_target_through_thermal_images_and_prints(own_clips, tmp_path, capsys):
    (tmp_path / "thermal").mkdir()
    for number, image in enumerate(open_frame_source(own_clips / "b"), 1):
        write_image(tmp_path / "thermal" / f"{number}.png", image[..., 1] + np.uint16(29440))
    boxes = read_boxes(own_clips / "b" / "groundtruth.txt")
    run_command("track", "thermal", "--box", format_box(boxes[0]))
    assert compute_iou(read_rows(capsys.readouterr().out.splitlines())[:, 2:6], boxes).min() > 0.6


def test_track_writes_masks_and_tints_them_in_the_video(tmp_path, monkeypatch):
    images = np.full((3, 96, 160, 3), 90, np.uint8)
    images[0, 40:80, 20:60] = images[1, 40:80, 30:70] = (0, 0, 250)
    monkeypatch.setattr(track_command, "MultiTracker", lambda *_: ColorTracker(tmp_path))
    video = write_video(tmp_path / "a.mkv", images, "ffv1", pixel_format="bgr0")
    run_command("track", video, "--box", "20,40,40,40", "--masks", "masks", "--video", "drawn.mp4")
    paths = list_images(tmp_path / "masks/0")
    assert [path.name for path in paths] == ["000000.png", "000001.png", "000002.png"]
    assert (np.array([read_image(path)[..., 0] for path in paths]) == (images[..., 2] == 250) * 255).all()
    assert_allclose(list(open_frame_source("drawn.mp4"))[1][60, 50], (32, 92, 174), atol=10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mp4 --box 1,1,20,20", "no such video or directory: missing.mp4"),
        ("text.mp4 --box 1,1,20,20", "text.mp4"),
        ("CLIP --box 5,5,0,20", "is empty"),
        ("CLIP --box 1,1,20,20 --box 900,1,20,20@9", "lies outside"),
        ("CLIP --box 5,5,20", "four numbers"),
        ("CLIP --box 1,1,20,20@x", "four numbers"),
        ("CLIP --box 1,1,20,20 --box 0=2,2,20,20", "two boxes in frame 0"),
        ("CLIP --box 1,1,20,20@12", "after the last frame, 11"),
        ("CLIP --box 1,1,20,20@2 --start 3", "before the first frame, 3"),
        ("CLIP --box 1,1,20,20 --start 12", "has no frame 12"),
        ("CLIP", "no display"),
        ("CLIP --box 1,1,20,20 --topic /cam", "is for bags"),
        ("CLIP --box 1,1,20,20 --video CLIP", "is the input"),
        ("CLIP --box 1,1,20,20 --video none/a.mp4", "there is no directory none"),
        ("CLIP --box 1,1,20,20 --video a.gif", "must end in .mp4"),
        ("CLIP --box 1,1,20,20 --out frames", "is a directory"),
        ("CLIP --box 1,1,20,20 --out dangling.csv", "dangling.csv"),
        ("CLIP --box 1,1,20,20 --out labels.txt", "holds labels"),
        ("CLIP --box 1,1,20,20 --masks masks", "needs a model with masks"),
        ("CLIP --box 1,1,20,20 --masks frames", "not an empty directory"),
        ("CLIP --box 1,1,20,20 --model none", "'none'"),
        ("CLIP --box 1,1,20,20 --set size_rate=2", "size_rate must be"),
        ("frames --box 1,1,20,20 --out frames/groundtruth.csv", "holds labels"),
        ("frames --box 1,1,20,20 --out frames/GT.csv", "holds labels"),
        ("frames --box 1,1,20,20 --out frames/1.png", "holds labels or input data"),
        ("frames --box 1,1,20,20 --timestamps", "not named by their Unix time"),
    ],
)
def test_bad_input_is_rejected_and_loses_nothing(clip, tmp_path, arguments, message):
    (tmp_path / "frames").mkdir()
    write_image(tmp_path / "frames/1.png", np.zeros((40, 40, 3), np.uint8))
    for name in ("groundtruth.csv", "GT.csv"):
        (tmp_path / "frames" / name).write_text("frame,id,x,y,w,h,score,found\n0,0,1,2,3,4,1,1\n")
    (tmp_path / "labels.txt").write_text("1,2,3,4\n")
    (tmp_path / "dangling.csv").symlink_to("none/a.csv")
    for name in ("text.mp4", "boxes.csv", "drawn.mp4"):
        (tmp_path / name).write_text("earlier content")
    before = read_files(tmp_path)
    words = [clip[0] if word == "CLIP" else word for word in arguments.split()]
    with pytest.raises((ValueError, OSError), match=message):
        run_command("track", "--out", "boxes.csv", "--video", "drawn.mp4", *words)
    assert read_files(tmp_path) == before


def test_a_full_disk_is_one_line_with_status_1_and_keeps_the_earlier_video(clip, tmp_path):
    (tmp_path / "a.mp4").write_text("earlier video")
    process = subprocess.run(
        create_command(clip[0], "--box", "1,1,20,20", "--video", "a.mp4"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        capture_output=True,
        text=True,
    )
    errors = [line for line in process.stderr.splitlines() if not line.startswith("backend: ")]
    assert (process.returncode, errors) == (1, ["error: cannot write a.mp4: File too large"])
    assert read_files(tmp_path) == {tmp_path / "a.mp4": b"earlier video"}


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_complete_outputs(own_clips, tmp_path, signal_number):
    (tmp_path / "frames").mkdir()
    for number in range(3000):
        (tmp_path / f"frames/{number}.png").symlink_to(own_clips / "a/a_1.png")
    command = create_command("frames", "--box", "300,60,60,50", "--video", "a.mp4")
    with subprocess.Popen(
        [command[0], "-u", *command[1:]],
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),  # the test runner may ignore it
        stdout=subprocess.PIPE,
    ) as process:
        lines = [process.stdout.readline() for _ in range(5)]
        process.send_signal(signal_number)
        row_count = len(read_rows(lines + process.stdout.readlines()))
    assert process.returncode == 130
    assert 3 <= row_count - 1 <= sum(1 for _ in open_frame_source("a.mp4")) <= row_count < 3000


def test_label_tracks_both_ways_from_a_later_frame(clip, tmp_path, capsys):
    video, boxes = clip
    run_command("label", video, "--box", format_box(boxes[7]), "--start", 7, "--fps", 5)
    (sequence,), numbers = load_sequences(tmp_path / "clips"), [0, 2, 4, 6, 7, 8, 10]
    assert (sequence.name, sequence.provenance.model) == ("vidéo 1", "light")
    assert [int(path.stem) for path in sequence.images] == numbers
    assert compute_iou(sequence.boxes, boxes[numbers]).min() > 0.6
    assert "Target 0: 7 frames labelled" in capsys.readouterr().out
