import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from siam_tracker_core.io.images import read_image
from siam_tracker_training.data.readers import read_tracks
from siam_tracker_training.data.readers.cache import get_cached_array


def save_video(path, grays):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, (80, 60))
    for gray in grays:
        writer.write(np.full((60, 80, 3), gray, np.uint8))
    writer.release()


def read_gray_levels(track):
    return [read_image(image).mean() for image in track.images]


def test_frames_pair_with_boxes_in_numeric_order(save, read):
    for name in ("a/a_2.png", "a/a_10.png", "b/1.PNG", "b/2.PNG"):
        save(name)
    save("a/groundtruth.txt", "1,2,10,10\n3,4,10,10\n")
    save("b/boxes.csv", "\ufeffx;y;w;h\r\n5;6;20;20\r\n7;8;20;20\r\n")
    assert [track[:2] for track in read("clips")] == [
        (["a/a_2.png", "a/a_10.png"], [[1, 2, 10, 10], [3, 4, 10, 10]]),
        (["b/1.PNG", "b/2.PNG"], [[5, 6, 20, 20], [7, 8, 20, 20]]),
    ]


def test_frames_without_a_usable_box_are_named_and_left_out(save, read, caplog):
    for number in range(1, 6):
        save(f"a/{number}.png")
    save("a/groundtruth.txt", "1,2,10,10\nNaN,NaN,NaN,NaN\n1,2,0,0\n3,4,10,10\n1,2,2,10\n")
    assert read("clips")[0][:2] == (["a/1.png", "a/4.png"], [[1, 2, 10, 10], [3, 4, 10, 10]])
    assert "groundtruth.txt: leaving out frames 2-3, 5" in caplog.text


def test_the_errors_of_all_clips_are_named_at_once(save, read):
    boxes = {"gap": "1,2,9,9\n" * 4, "outside": "1,2,9,9\n90,2,9,9\n1,2,9,9", "fractions": ".1,.1,.5,.5\n" * 3}
    for clip, text in {**boxes, "empty": "1,2,9,9\n" * 3}.items():
        save(f"{clip}/groundtruth.txt", text)
        for number in (1, 2, 4):
            save(f"{clip}/f{number}.png")
    save("empty/f2.png", "")
    with pytest.raises(ValueError, match="is empty") as caught:
        read("clips")
    empty, fractions, gap, outside = str(caught.value).splitlines()
    assert empty.endswith("empty/f2.png is empty")
    assert "fractions/groundtruth.txt has no box of at least 4 pixels" in fractions
    assert gap.endswith("no image has the number 3")
    assert "outside the 80x60 image in frame 2;" in outside


def test_a_video_is_extracted_once_outside_the_data_and_again_when_it_changes(root, save, cache):
    save("walk.txt", "1,2,10,10\n" * 12)
    save_video(root / "walk.avi", range(0, 240, 20))
    (track,) = read_tracks("clips", root)
    assert read_gray_levels(track) == pytest.approx(range(0, 240, 20), abs=3)
    assert sorted(os.listdir(root)) == ["walk.avi", "walk.txt"]
    assert track.images[0].startswith(str(cache))
    written = os.stat(track.images[0]).st_mtime_ns
    assert os.stat(read_tracks("clips", root)[0].images[0]).st_mtime_ns == written
    save_video(root / "walk.avi", [200] * 12)
    assert read_gray_levels(read_tracks("clips", root)[0]) == pytest.approx([200] * 12, abs=3)


def test_a_video_with_more_frames_than_boxes_is_named(root, save, read):
    save("walk.txt", "1,2,10,10\n" * 3)
    save_video(root / "walk.avi", [0] * 5)
    with pytest.raises(ValueError, match=r"walk\.txt has 3 boxes, but .*walk.avi has 5 frames"):
        read("clips")


def test_a_truncated_video_leaves_nothing_in_the_cache(root, save, read, cache):
    save("walk.txt", "1,2,10,10\n" * 200)
    save_video(root / "walk.avi", range(200))
    os.truncate(root / "walk.avi", (root / "walk.avi").stat().st_size // 2)
    with pytest.raises(ValueError, match=r"walk\.avi is truncated"):
        read("clips")
    assert not list(cache.rglob("*.jpg"))


def test_an_unknown_format_a_missing_directory_and_the_wrong_layout_are_named(read):
    with pytest.raises(ValueError, match=r"'voc'.*got10k"):
        read("voc")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        read("clips", "nowhere")
    with pytest.raises(ValueError, match="no objects in the 'yolo' layout"):
        read("yolo")


@pytest.mark.parametrize("corrupt", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_corrupt_cache_is_rebuilt(root, save, corrupt):
    save("walk.txt", "1,2,10,10\n" * 3)
    save_video(root / "walk.avi", [0, 100, 200])
    corrupt(Path(read_tracks("clips", root)[0].images[1]))
    assert read_gray_levels(read_tracks("clips", root)[0]) == pytest.approx([0, 100, 200], abs=3)


def test_a_cached_array_with_a_zeroed_header_is_derived_again(save, cache):
    sources = [str(save("a.png"))]
    get_cached_array("kind", sources, lambda: np.arange(3))
    (path,) = cache.rglob("*.npy")
    path.write_bytes(bytes(path.stat().st_size))
    assert get_cached_array("kind", sources, lambda: np.arange(3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("format_name", ["clips", "coco"])
@pytest.mark.parametrize(
    ("index_name", "image_name", "stated_name"),
    [
        ("_annotations.coco.json", "day 1/a.png", "day 1\\a.png"),
        ("result.json", "images/1b2c3d4e-a.png", "images\\1b2c3d4e-a.png"),
        ("result.json", "images/a.png", "/data/upload/7/a.png"),
        ("annotations/instances_default.json", "images/a.png", "C:\\data\\a.png"),
    ],
)
def test_coco_exports_find_their_images(save, read, format_name, index_name, image_name, stated_name):
    save(image_name)
    image = {"id": 0, "file_name": stated_name, "width": 80, "height": 60}
    annotation = {"image_id": 0, "category_id": 3, "bbox": [8, 6, 40, 30]}
    save(index_name, json.dumps({"images": [image], "annotations": [annotation]}))
    assert read(format_name) == [([image_name], [[8, 6, 40, 30]], "3")]


def test_cvat_for_images_is_read_as_stills(save, read):
    save("images/frame_000000.PNG")
    box = '<box label="cup" xtl="8" ytl="6" xbr="48" ybr="36"/>'
    save(
        "annotations.xml", f'<annotations><image name="frame_000000" width="80" height="60">{box}</image></annotations>'
    )
    assert read("clips") == [(["images/frame_000000.PNG"], [[8, 6, 40, 30]], "cup")]
