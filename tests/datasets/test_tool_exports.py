"""What labelling tools export, read as clips. Each file describes the same two targets in six 160x96 frames."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.io.images import read_image, write_image
from siam_tracker_training.data.readers import read_tracks

from ..io.synthetic_video import SIZE, draw_numbered_frame, read_frame_number, write_numbered_video

TARGETS = {
    0: {number: (10.5 + 4 * number, 20, 30, 40) for number in range(6)},
    1: {number: (100, 30 + 2 * number, 16, 12.25) for number in (2, 3, 4)},
}
ROWS = [(number, key, *box) for key, boxes in TARGETS.items() for number, box in boxes.items()]


def write_frames(directory, name_format, first=0):
    directory.mkdir(parents=True)
    for number in range(6):
        write_image(directory / name_format.format(number + first), draw_numbered_frame(number))


def format_cvat(tracks, first=0):
    body = "".join(f'<track id="{key}" label="box">{"".join(shapes)}</track>' for key, shapes in tracks.items())
    meta = f"<meta><task><start_frame>{first}</start_frame></task></meta>"
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>{meta}{body}</annotations>'


def format_cvat_box(number, box, attributes=""):
    x, y, width, height = box
    return f'<box frame="{number}" xtl="{x}" ytl="{y}" xbr="{x + width}" ybr="{y + height}" {attributes}/>'


def format_cvat_targets(first=0):
    tracks = {key: [format_cvat_box(n + first, box) for n, box in boxes.items()] for key, boxes in TARGETS.items()}
    tracks[0].append(format_cvat_box(6 + first, (0, 0, 1, 1), 'outside="1"'))
    return format_cvat(tracks, first)


def create_key_frame(frame, box, fps=30, **fields):
    percent = np.divide(box, SIZE * 2) * 100
    return {
        "frame": frame,
        "time": frame / fps,
        "enabled": True,
        **dict(zip(("x", "y", "width", "height"), percent, strict=True)),
        **fields,
    }


def write_label_studio(root, key_frames, is_minimal=False):
    video, regions = "/data/upload/3/0a1b2c3d-my_clip.mp4", [{"sequence": each} for each in key_frames]
    results = [{"type": "videorectangle", "value": region} for region in regions]
    annotations = [{"result": results}, {"was_cancelled": True, "result": []}]
    task = {"video": video, "box": regions} if is_minimal else {"data": {"video": video}, "annotations": annotations}
    (root / "project-3.json").write_text(json.dumps([task]))
    (root / "videos").mkdir()
    write_numbered_video(root / "videos/my clip.mp4", 6)


def export_cvat_with_images(root):
    write_frames(root / "task/images", "frame_{:06d}.PNG", first=100)
    (root / "task/annotations.xml").write_text(format_cvat_targets(first=100))


def export_cvat_beside_a_video(root):
    write_numbered_video(root / "task.mp4", 6)
    (root / "annotations.xml").write_text(format_cvat_targets())


def export_cvat_mot(root, has_images=True, separator=",", decimal_mark="."):
    (root / "task/gt").mkdir(parents=True)
    write_frames(root / "task/img1", "{:06d}.PNG", first=1) if has_images else write_numbered_video(
        root / "task/a.mp4", 6
    )
    lines = [separator.join(map(str, (number + 1, key + 1, *box, 1, 1, 0.9))) for number, key, *box in ROWS]
    (root / "task/gt/gt.txt").write_text("\n".join(lines).replace(".", decimal_mark))
    (root / "task/gt/labels.txt").write_text("box\n")


def export_label_studio(root, is_minimal=False):
    key_frames = [[create_key_frame(n + 1, boxes[n]) for n in (min(boxes), max(boxes))] for boxes in TARGETS.values()]
    write_label_studio(root, key_frames, is_minimal)


def export_csv(root, header="frame,id,x,y,w,h,score,found", first=0):
    write_numbered_video(root / "task.mp4", 6)
    rows = [",".join(map(str, (number + first, *rest, 0.9, 1))) for number, *rest in sorted(ROWS)]
    (root / "task.csv").write_text("\n".join([header, *rows]))


EXPORTS = {
    "CVAT XML with images": export_cvat_with_images,
    "CVAT XML beside a video": export_cvat_beside_a_video,
    "CVAT MOT with images": export_cvat_mot,
    "CVAT MOT beside a video": lambda root: export_cvat_mot(root, has_images=False),
    "MOT with decimal commas": lambda root: export_cvat_mot(root, separator=";", decimal_mark=","),
    "Label Studio JSON": export_label_studio,
    "Label Studio JSON-MIN": lambda root: export_label_studio(root, is_minimal=True),
    "the CSV of track": export_csv,
    "a CSV that counts from 1": lambda root: export_csv(root, "Frame,Track ID,left,top,width,height,conf,class", 1),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_export_gives_each_targets_boxes_on_the_right_frames(tmp_path, export):
    export(tmp_path)
    sequences, tracks = load_sequences(tmp_path), read_tracks("clips", tmp_path)
    for sequence, track, expected in zip(sequences, tracks, TARGETS.values(), strict=True):
        numbers = np.array([read_frame_number(image) for image in sequence.read_frames()])
        assert numbers[sequence.visible].tolist() == list(expected)
        assert not sequence.absent.any()
        assert_allclose(sequence.boxes[sequence.visible], list(expected.values()))
        assert [read_frame_number(read_image(image)) for image in track.images] == list(expected)
        assert_allclose(track.boxes, list(expected.values()))
    assert sequences[0].name != sequences[1].name


def test_cvat_outside_occluded_rotated_and_polygon_shapes(tmp_path):
    write_numbered_video(tmp_path / "a.mp4", 6)
    box = (10, 20, 30, 40)
    shapes = [format_cvat_box(0, box, 'rotation="90.0"'), format_cvat_box(1, box, 'outside="1"')]
    shapes += [format_cvat_box(3, box, 'occluded="1"'), '<polygon frame="4" points="10,25;40,20;20,60"/>']
    (tmp_path / "a.xml").write_text(format_cvat({7: shapes}))
    (sequence,) = load_sequences(tmp_path)
    assert (sequence.absent.tolist(), sequence.scored.tolist()) == ([0, 1, 1, 0, 0], [1, 1, 1, 0, 1])
    assert_allclose(sequence.boxes[[0, 4]], [(5, 25, 40, 30), box])


def test_label_studio_frames_are_converted_from_its_own_rate(tmp_path):
    box = (50, 20, 30, 40)
    keys = [create_key_frame(1, box, 15), create_key_frame(2, (54, 20, 30, 40), 15, enabled=False)]
    write_label_studio(tmp_path, [[*keys, create_key_frame(3, box, 15, rotation=90)]])
    (sequence,) = load_sequences(tmp_path)
    assert_allclose(sequence.boxes, [box, (52, 20, 30, 40), (54, 20, 30, 40), [np.nan] * 4, (10, 20, 40, 30)])
    assert sequence.absent[3]


def test_the_csv_of_track_may_cover_a_part_of_the_video(tmp_path):
    write_numbered_video(tmp_path / "a.mp4", 6)
    (tmp_path / "a.csv").write_text("frame,id,x,y,w,h,score,found\n1,0,1,2,9,9,1,1\n2,0,1,2,9,9,0,0\n4,0,3,4,9,9,1,1")
    (sequence,) = load_sequences(tmp_path)
    assert (sequence.visible.tolist(), sequence.absent.tolist()) == ([0, 1, 0, 0, 1], [0, 0, 1, 0, 0])
    assert [read_frame_number(image) for image in sequence.read_frames()] == list(range(5))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "frame,id,x,y,w,h\n1,0,1,2,9,9\n3,0,1,2,9,9", "unclear whether it counts from 0 or 1"),
        ("a.csv", "frame,id,x,y,w,h\n0,0,1,2,9,9\n0,0,1,2,9,9", "two boxes in one frame"),
        ("a.csv", "frame,id,x,y,w,h\n0,0,1,2,9,9\n1e12,0,1,2,9,9", "frame number that is out of range"),
        ("a.xml", '<annotations><image id="0" name="a"/></annotations>', "CVAT for video"),
        ("a.xml", '<annotations><track id="0"><box frame="0"/></track></annotations>', "lacks the attribute 'xtl'"),
        ("a.xml", "<annotations><track", "cannot read .*a.xml"),
        ("a.json", '[{"video": "b.mp4", "box": [{"sequence": [{}]}]}]', "needs one video named b.mp4"),
        ("gt/gt.txt", "0,1,1,2,9,9\n1,1,1,2,9,9", "MOT counts frames from 1"),
        ("gt/gt.txt", "1,1,74,5,86,25,56,5,48,5,1,1,0,9", "decimal marks"),
        ("gt/gt.txt", "id,frame,x,y,w,h\n1,1,1,2,9,9", "expected the columns frame, id"),
        ("gt/gt.txt", "1,1,1,2,9,9,1,1,1\n2,1,,2,9,9,1,1,1", "line 2: a cell is empty"),
    ],
)
def test_an_unclear_file_is_an_error_that_names_the_cause(tmp_path, name, text, message):
    write_numbered_video(tmp_path / "a.mp4", 6)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_sequences(tmp_path)


def test_unscored_rows_are_neither_visible_nor_absent(tmp_path, caplog):
    write_frames(tmp_path / "a", "{}.png")
    (tmp_path / "a/groundtruth.txt").write_text("1,2,9,9\n" + "-1,-1,-1,-1\n" * 3 + "nan,nan,nan,nan\n1,2,9,9\n")
    (sequence,) = load_sequences(tmp_path)
    assert (sequence.scored.tolist(), sequence.absent.tolist()) == ([1, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 0])
    assert [image[-5:] for image in read_tracks("clips", tmp_path)[0].images] == ["0.png", "5.png"]
    assert "leaving out frame 5," in caplog.text
