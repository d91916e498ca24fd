import tracemalloc

import numpy as np
import pytest

from siam_tracker_core.datasets.targets import group_rows
from siam_tracker_training.data.readers import ilsvrc, read_tracks

BOXES = "1,2,10,20\n3,4,10,20\n5,6,10,20\n"


def test_got10k_gives_the_train_split_without_covered_frames(root, save, read):
    for split in ("train", "val"):
        save(f"{split}/list.txt", "s\n")
        save(f"{split}/s/groundtruth.txt", BOXES)
        save(f"{split}/s/cover.label", "8\n0\n3\n")
        save(f"{split}/s/meta_info.ini", "[METAINFO]\nresolution: (80, 60)\n")
        for number in (1, 2, 3):
            save(f"{split}/s/{number:08}.jpg")
    assert read("got10k") == [(["train/s/00000001.jpg", "train/s/00000003.jpg"], [[1, 2, 10, 20], [5, 6, 10, 20]], "")]
    (root / "train/s/00000003.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"s/00000003\.jpg is missing"):
        read("got10k")
    save("val/s/groundtruth.txt", "1,2,10,20")
    with pytest.raises(ValueError, match="test split"):
        read("got10k", "val")


def test_lasot_leaves_out_its_test_sequences_and_counts_from_one(save, read, caplog):
    for name in ("cat/cat-1", "cat/cat-2"):
        save(f"{name}/groundtruth.txt", BOXES)
        save(f"{name}/full_occlusion.txt", "0,0,1")
        save(f"{name}/out_of_view.txt", "1,0,0")
        save(f"{name}/img/00000002.jpg")
    assert len(read("lasot")) == 2
    assert "no testing_set.txt" in caplog.text
    save("testing_set.txt", "cat-1\n")
    assert read("lasot") == [(["cat/cat-2/img/00000002.jpg"], [[2, 3, 10, 20]], "cat")]


def test_trackingnet_numbers_frames_from_zero_and_leaves_out_its_test_split(save, read):
    for chunk in ("TRAIN_3", "TEST"):
        save(f"{chunk}/anno/v.1_0.txt", "".join(f"{number},0,9,9\n" for number in range(11)))
        for number in range(11):
            save(f"{chunk}/frames/v.1_0/{number}.jpg")
    expected = [([f"TRAIN_3/frames/v.1_0/{n}.jpg" for n in range(11)], [[n, 0, 9, 9] for n in range(11)], "")]
    assert read("trackingnet") == read("trackingnet", "TRAIN_3") == expected
    save("TRAIN_4/anno/zipped.txt", BOXES)
    with pytest.raises(FileNotFoundError, match="TRAIN_4/frames/zipped is missing"):
        read("trackingnet")


def test_a_clips_index_takes_little_more_memory_than_its_boxes(root, save):
    save("anno/v.txt", "1,2,10,20\n" * 3000)
    for number in range(3000):
        save(f"frames/v/{number}.jpg", "")
    read_tracks("trackingnet", root)
    tracemalloc.start()
    (track,) = read_tracks("trackingnet", root)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 25 * len(track.images)
    assert list(track.images[-2:]) == [f"{root}/frames/v/2998.jpg", f"{root}/frames/v/2999.jpg"]


def format_xml(*objects, size=(80, 60)):
    parts = [
        f"<object>{track}<name>{name}</name><bndbox><xmax>{x + w}</xmax><xmin>{x}</xmin>"
        f"<ymax>{y + h}</ymax><ymin>{y}</ymin></bndbox></object>"
        for track, name, (x, y, w, h) in objects
    ]
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{''.join(parts)}</annotation>"


def test_vid_follows_track_ids_and_parses_a_directory_again_only_when_it_changes(save, read, monkeypatch):
    dog, cat = ("<trackid>0</trackid>", "n01", (1, 2, 10, 20)), ("<trackid>1</trackid>", "n02", (30, 4, 8, 8))
    for number, objects in enumerate([(dog, cat), (), (cat,)]):
        save(f"Annotations/VID/train/part/v/{number:06}.xml", format_xml(*objects))
        save(f"Data/VID/train/part/v/{number:06}.JPEG")
    first, last = "Data/VID/train/part/v/000000.JPEG", "Data/VID/train/part/v/000002.JPEG"
    expected = [([first], [[1, 2, 10, 20]], "n01"), ([first, last], [[30, 4, 8, 8]] * 2, "n02")]
    assert read("vid") == expected
    with monkeypatch.context() as patch:
        patch.delattr(ilsvrc, "ElementTree")
        assert read("vid") == expected
    save("Annotations/VID/train/part/v/000001.xml", "<annotation><object>")
    with pytest.raises(ValueError, match=r"cannot read .*000001\.xml"):
        read("vid")


def test_det_scales_boxes_to_the_stored_image_and_drops_those_without_area(save, read):
    objects = ("", "n01", (20, 40, 60, 20)), ("", "n02", (9, 9, 0, 5))
    save("Annotations/DET/train/2013/n01/n01_7.xml", format_xml(*objects, size=(160, 120)))
    save("Annotations/DET/train/2014/bare.xml", format_xml())
    with pytest.raises(FileNotFoundError, match="Data/DET/train/2013/n01 is missing"):
        read("det")
    save("Data/DET/train/2013/n01/n01_7.JPEG")
    assert read("det") == [(["Data/DET/train/2013/n01/n01_7.JPEG"], [[10, 20, 30, 10]], "n01")]


def test_youtube_bb_takes_the_frames_that_are_there_in_time_order(save, read, caplog):
    rows = [
        "a_b-cdefghi,10000,13,potted plant,0,present,0.25,0.5,0.1,0.9",
        "a_b-cdefghi,9000,13,potted plant,0,present,0,1,0,1",
        "a_b-cdefghi,11000,13,potted plant,0,absent,-1,-1,-1,-1",
        "a_b-cdefghi,9000,13,potted plant,1,present,0.5,1,0.5,1",
        "goneforever,0,2,bicycle,0,present,0,1,0,1",
    ]
    save("yt_bb_detection_train.csv", "\r\n".join(rows))
    frames = [f"13/a_b-cdefghi_{ms}_13_{each}.jpg" for ms, each in ((9000, 0), (10000, 0), (9000, 1), (11000, 0))]
    for frame in frames:
        save(frame)
    assert read("youtube_bb") == [
        (frames[:2], [[0, 0, 80, 60], [20, 6, 20, 48]], "13"),
        (frames[2:3], [[40, 30, 40, 30]], "13"),
    ]
    assert "frames for 3 of its 4 boxes" in caplog.text
    save("yt_bb_detection_train.csv", "\n".join([*rows, "cut,short"]))
    with pytest.raises(ValueError, match=r"cannot read .*train\.csv"):
        read("youtube_bb")


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
def test_mot_leaves_out_hidden_and_unused_boxes(save, read, separator):
    rows = ["3,7,5,6,10,20,1,1,-1", "1,7,1,2,10,20,1,1,0.9", "2,7,3,4,10,20,1,1,0.2"]
    rows += [" ", "4,7,NaN,NaN,NaN,NaN,1,1,1", "1,8,1,1,9,9,0,7,1,", "2,8,1,1,9,9,0,7,1", ",,,"]
    save("c/gt/gt.txt", "\ufeff" + "\r\n".join(rows).replace(",", separator))
    save("c/img1/000001.jpg")
    with pytest.raises(FileNotFoundError, match="frame 3"):
        read("mot")
    save("c/img1/000003.jpg")
    assert [track[:2] for track in read("mot")] == [
        (["c/img1/000001.jpg", "c/img1/000003.jpg"], [[0, 1, 10, 20], [4, 5, 10, 20]])
    ]


@pytest.mark.parametrize("seed", range(20))
def test_grouping_gives_each_row_to_its_object_in_time_order(seed):
    rng = np.random.default_rng(seed)
    times, videos, objects = rng.permutation(seed * 3), *rng.integers(0, 3, (2, seed * 3))
    expected = {}
    for row in np.argsort(times):
        expected.setdefault((videos[row], objects[row]), []).append(row)
    assert sorted(rows.tolist() for rows in group_rows(times, videos, objects)) == sorted(expected.values())
