from pathlib import Path

import numpy as np
import pytest

from siam_tracker_training.data.patches import PatchLoader
from siam_tracker_training.data.readers import read_tracks


def create_mask(*values):
    """A 10x20 patch for each value, side by side."""
    pixels = np.zeros((60, 80), np.uint8)
    for index, value in enumerate(values):
        pixels[5:25, 10 * index : 10 * index + 10] = value
    return pixels


def read_objects(root, format_name="masks"):
    return [
        ([Path(image).stem for image in track.images], track.mask_value) for track in read_tracks(format_name, root)
    ]


def test_stills_give_a_track_for_each_number_or_one_for_white(root, save):
    for name, content in {"a": create_mask(1, 3, 255), "b_mask": create_mask(255, 230, 12), "c": create_mask()}.items():
        save(f"masks/{name}.png", content)
        save(f"images/{name[0]}.jpg")
    save("images/unlabelled.jpg")
    assert read_objects(root) == [(["a"], 1), (["a"], 3), (["b"], None)]
    assert PatchLoader(127, None).load_patch(read_tracks("masks", root)[1], 0).box == (10, 5, 10, 20)


def test_objects_of_a_clip_come_and_go(root, save):
    for number, content in enumerate(
        [create_mask(1), create_mask(1), create_mask(), create_mask(1, 2), create_mask(2)], 8
    ):
        save(f"DAVIS/Annotations/480p/dog/{number}.png", content)
        save(f"DAVIS/JPEGImages/480p/dog/{number}.jpg")
    assert read_objects(root) == [(["8", "9", "11"], 1), (["11", "12"], 2)]


def test_duts_and_black_and_white_clips_hold_one_object(root, save):
    for number in (0, 1):
        save(f"Annotations/dog/{number}.png", create_mask(255))
        save(f"JPEGImages/dog/{number}.jpg")
    save("TR-Mask/n01_5.png", create_mask(100, 150))
    save("TR-Image/n01_5.jpg")
    assert read_objects(root) == [(["0", "1"], None), (["n01_5"], None)]


def test_a_missing_image_and_a_corrupt_mask_are_named(root, save):
    save("masks/a.png", "not a picture")
    save("images/b.jpg")
    with pytest.raises(FileNotFoundError, match=r"no image for the mask .*a\.png"):
        read_objects(root)
    save("images/a.jpg")
    with pytest.raises(ValueError, match=r"cannot read the mask .*a\.png"):
        read_objects(root)


def test_market1501_groups_by_person_and_camera(root, save):
    for name in ("0000_c1s1_1", "0000_c1s1_2", "0007_c1s1_1", "0007_c1s1_2", "0007_c2s1_1", "thumbnail"):
        save(f"Market/bounding_box_train/{name}.jpg")
    assert read_objects(root, "market1501") == [(["0007_c1s1_1", "0007_c1s1_2"], None)]


def test_lfw_needs_two_photos_of_a_person(root, save):
    for name in ("Ann/Ann_0001", "Ann/Ann_0002", "Bo/Bo_0001"):
        save(f"lfw/{name}.jpg")
    assert read_objects(root, "lfw") == [(["Ann_0001", "Ann_0002"], None)]


def test_eth80_pairs_each_view_with_its_map(root, save):
    save("cup12/cup12-000-000.png")
    save("cup12/cup12-022-090.png")
    save("cup12/maps/cup12-000-000-map.png", create_mask(255))
    with pytest.raises(FileNotFoundError, match=r"cup12-022-090-map\.png is missing"):
        read_objects(root, "eth80")
    last = save("cup12/maps/cup12-022-090-map.png", create_mask(255))
    (track,) = read_tracks("eth80", root)
    assert (track.category, track.masks[1]) == ("cup", str(last))
