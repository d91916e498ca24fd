import numpy as np
import pytest
from numpy.testing import assert_array_equal

from siam_tracker_core.evaluation import load_got10k, load_lasot, load_otb, load_sequences, load_vot

from .synthetic_clips import create_boxes, save_clip, save_frames, save_got10k, save_table, save_video


def save_otb(directory, images, lines, box_file="groundtruth_rect.txt"):
    (directory / "img").mkdir(parents=True, exist_ok=True)
    for number in images:
        (directory / "img" / f"{number:04}.jpg").touch()
    save_table(directory / box_file, create_boxes(lines))


@pytest.mark.parametrize(
    ("name", "images", "lines", "used", "first_x"),
    [
        ("David", range(1, 771), 471, ("0300", "0770"), 9),
        ("David", range(300, 771), 471, ("0300", "0770"), 9),
        ("Football1", range(1, 82), 74, ("0001", "0074"), 9),
        ("Tiger1", range(1, 355), 354, ("0006", "0354"), 19),
        ("BlurCar4", range(18, 398), 380, ("0018", "0397"), 9),
    ],
)
def test_otb_sequences_as_downloaded(tmp_path, name, images, lines, used, first_x):
    save_otb(tmp_path / name, images, lines)
    (sequence,) = load_otb(tmp_path)
    assert (sequence.images[0].stem, sequence.images[-1].stem) == used
    assert_array_equal(sequence.boxes[0], [first_x, 19, 16, 12])


def test_otb_directories_with_two_targets(tmp_path):
    for name, target in (("Jogging", 1), ("Jogging", 2), ("Human4", 2)):
        save_otb(tmp_path / name, [1, 2], 2, f"groundtruth_rect.{target}.txt")
    (tmp_path / "Human4/groundtruth_rect.1.txt").touch()
    assert [sequence.name for sequence in load_otb(tmp_path)] == ["Human4-2", "Jogging-1", "Jogging-2"]
    with pytest.raises(FileNotFoundError, match="lacks 97 of otb100's targets, first Basketball"):
        load_otb(tmp_path, "otb100")


def test_otb_errors_are_named(tmp_path):
    save_otb(tmp_path / "Deer", [1, 2, 3], 2)
    with pytest.raises(ValueError, match=r"groundtruth_rect.txt has 2 boxes, but .*img has 3 frames"):
        list(load_otb(tmp_path)[0].read_frames())
    (tmp_path / "Deer/groundtruth_rect.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"Deer.groundtruth_rect\.txt is missing"):
        load_otb(tmp_path)


def test_vot_with_and_without_a_color_directory(tmp_path):
    save_clip(tmp_path / "flat", create_boxes(2))
    save_frames(tmp_path / "deep/color", create_boxes(2))
    (tmp_path / "deep/groundtruth.txt").write_text("25,20,40,40,25,60,10,40\n1,2,3,4\n")
    (tmp_path / "list.txt").write_text("flat\r\ndeep\r\n\r\n")
    sequences = load_vot(tmp_path)
    assert [(s.name, s.size, len(s.images)) for s in sequences] == [("flat", (96, 64), 2), ("deep", (96, 64), 2)]
    assert_array_equal(sequences[1].boxes, [[10, 20, 30, 40], [1, 2, 3, 4]])


def test_vot_without_frames_needs_their_size(tmp_path):
    save_table(tmp_path / "bag/groundtruth.txt", create_boxes(2))
    with pytest.raises(FileNotFoundError, match=r"bag has no frames, and no sizes\.csv"):
        load_vot(tmp_path)
    (tmp_path / "sizes.csv").write_text("name,width,height\nbag,480,360\n")
    assert load_vot(tmp_path)[0].size == (480, 360)


def test_got10k_from_its_root_or_its_split(tmp_path):
    save_got10k(tmp_path / "train/a", create_boxes(3), cover=[8, 0, 1])
    for directory in (tmp_path, tmp_path / "train"):
        (sequence,) = load_got10k(directory, "train")
        assert (sequence.visible.tolist(), sequence.size) == ([True, False, True], (96, 64))
    save_table(tmp_path / "train/a/cover.label", [8, 8])
    with pytest.raises(ValueError, match=r"cover\.label has 2 values, expected 3"):
        load_got10k(tmp_path, "train")


def test_lasot_splits_flags_and_origin(tmp_path):
    for name in ("cat-1", "cat-2"):
        directory = tmp_path / "cat" / name
        save_table(directory / "groundtruth.txt", create_boxes(4))
        (directory / "full_occlusion.txt").write_text("0,1,0,0")
        (directory / "out_of_view.txt").write_text("0,0,1,0\n")
    (tmp_path / "testing_set.txt").write_text("cat-2\n")
    (test,), (train,) = load_lasot(tmp_path), load_lasot(tmp_path, "train")
    assert (test.name, train.name, test.visible.tolist()) == ("cat-2", "cat-1", [True, False, False, True])
    assert_array_equal(test.boxes[0], [9, 19, 16, 12])
    (tmp_path / "testing_set.txt").write_text("cat-2\ndog-1\n")
    with pytest.raises(FileNotFoundError, match="names dog-1"):
        load_lasot(tmp_path)


def test_own_clips_in_the_ways_people_keep_them(tmp_path):
    boxes = create_boxes(11)
    save_frames(tmp_path / "café", boxes, "f_{}.PNG")
    save_frames(tmp_path / "beside", boxes)
    save_frames(tmp_path / "day/nested/img", boxes)
    for video in ("left.avi", "right.avi", "lone/take.avi"):
        save_video(tmp_path / video, boxes)
    for box_file in ("café/labels.csv", "beside.txt", "day/nested/gt.txt", "left.txt", "right.CSV", "lone/boxes.txt"):
        save_table(tmp_path / box_file, boxes)
    (tmp_path / "lone/readme.txt").write_text("Filmed on a Tuesday")
    for picture in ("overview.png", "scores.png"):
        (tmp_path / picture).touch()

    sequences = load_sequences(tmp_path)
    assert sorted(sequence.name for sequence in sequences) == ["beside", "café", "left", "lone", "nested", "right"]
    for sequence in sequences:
        assert_array_equal(sequence.boxes, boxes)
        assert [int(np.argmax(frame[25, :, 1] > 125)) for frame in sequence.read_frames()] == boxes[:, 0].tolist()


def test_clips_with_equal_names_take_their_directories(tmp_path):
    for directory in ("day/a", "night/a", "night/b"):
        save_clip(tmp_path / directory, create_boxes(2))
    assert [sequence.name for sequence in load_sequences(tmp_path)] == ["day-a", "night-a", "b"]


def test_own_clips_errors_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no clip"):
        load_sequences(tmp_path)
    save_video(tmp_path / "clip/take.avi", create_boxes(5))
    with pytest.raises(FileNotFoundError, match="clip has frames but no box file"):
        load_sequences(tmp_path)
    for name in ("one", "two"):
        save_table(tmp_path / f"clip/{name}.txt", create_boxes(4))
    with pytest.raises(ValueError, match=r"cannot tell which of one\.txt, two\.txt"):
        load_sequences(tmp_path)
    (tmp_path / "clip/two.txt").unlink()
    with pytest.raises(ValueError, match=r"one.txt has 4 boxes, but .*take.avi has 5 frames"):
        list(load_sequences(tmp_path)[0].read_frames())
