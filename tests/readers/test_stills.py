import json

import numpy as np
import pytest


def format_coco(**changes):
    box = {"image_id": 7, "category_id": 3, "bbox": [8, 6, 40, 30], "segmentation": [[1, 2, 3]], "iscrowd": 0}
    others = [box | {"iscrowd": 1, "segmentation": {"counts": [1]}}, box | {"bbox": [1, 1, 2, 2]}]
    images = [{"id": 7, "file_name": "é.jpg", "width": 80, "height": 60}]
    return json.dumps({"images": images, "annotations": [box | changes, *others]}, ensure_ascii=False)


@pytest.mark.parametrize(
    ("index", "image"),
    [
        ("annotations/instances_train2017.json", "train2017/é.jpg"),
        ("annotations/instances_default.json", "images/default/é.jpg"),
        ("train/_annotations.coco.json", "train/é.jpg"),
    ],
)
def test_coco_leaves_out_crowds_specks_and_splits_without_images(save, read, index, image):
    save(index, "\ufeff" + format_coco())
    save("annotations/instances_val2017.json", format_coco())
    save(image)
    assert read("coco") == [([image], [[8, 6, 40, 30]], "3")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_coco(bbox=[1, 2, 3]), r"annotations\[0\]\.bbox"),
        (format_coco(image_id=8), "image id 8"),
        (format_coco()[:-9], "truncated"),
        (format_coco().replace("é", "other"), r"other\.jpg is missing"),
        (format_coco().replace("80", "0"), "no size"),
    ],
    ids=range(5),
)
def test_coco_names_what_is_wrong(save, read, text, message):
    save("annotations/instances_a.json", text)
    save("a/é.jpg")
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        read("coco")


@pytest.mark.parametrize(
    "line",
    [
        "2 0.5 0.4 0.5 0.2",
        "\ufeff2\t0.5\t0.4\t0.5\t0.2\r\n\r\n2 0.5 0.5 0.01 0.01",
        "2 0.5 0.4 0.5 0.2 0.97",
        "2 0.5 0.4 0.5 0.2 0.3 0.3 2 0 0 0",
        "2 0.25 0.3 0.75 0.4 0.5 0.5",
        "2 0.25 0.4 0.5 0.3 0.75 0.4 0.5 0.5",
    ],
    ids=["box", "windows", "confidence", "key points", "segment", "rotated box"],
)
def test_yolo_gives_the_same_box_from_each_kind_of_label(save, read, line):
    save("labels/train/a.b.TXT", line)
    save("labels/train/classes.txt", "cat")
    save("labels/train/._a.b.txt", "left by macOS")
    save("images/train/a.b.JPG")
    assert read("yolo") == [(["images/train/a.b.JPG"], [[20, 18, 40, 12]], "2.0")]


def test_yolo_bounds_random_polygons(save, read):
    rng = np.random.default_rng(0)
    polygons = [
        np.vstack([rng.random((count, 2)), rng.random(2) * 0.3, 0.6 + rng.random(2) * 0.4]) for count in range(1, 40)
    ]
    save("a.txt", "\n".join(" ".join(map(str, [0, *polygon.ravel().tolist()])) for polygon in polygons))
    save("a.jpg")
    save("README.txt", "Labels lie beside their images.")
    expected = [[np.hstack([polygon.min(0), np.ptp(polygon, 0)]) * (80, 60, 80, 60)] for polygon in polygons]
    np.testing.assert_allclose([boxes for _, boxes, _ in read("yolo")], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 40 30 20 20", "not pixels"),
        ("0 0.5 0.5 nan 0.2", "fractions"),
        ("0 0.5 0.5 -0.2 -0.2", "negative size"),
        ("0 0.5 0.5 0.2", "got 4 numbers"),
        ("0 0,5 0,5 0,2 0,2", "'0,5'"),
    ],
)
def test_yolo_names_the_line_that_is_wrong(save, read, line, message):
    save("labels/a.txt", f"0 0.5 0.5 0.2 0.2\n{line}")
    save("images/a.jpg")
    with pytest.raises(ValueError, match=rf"a\.txt, line 2: .*{message}"):
        read("yolo")


def test_yolo_follows_links_without_looping_and_names_a_missing_image(root, save, read):
    save("store/labels/a.txt", "0 0.5 0.5 1 1")
    (root / "set").mkdir()
    (root / "set/part").symlink_to(root / "store")
    (root / "store/loop").symlink_to(root / "store")
    with pytest.raises(FileNotFoundError, match=r"a\.txt has no image"):
        read("yolo", "set")
    save("store/images/a.png")
    assert read("yolo", "set") == [(["set/part/images/a.png"], [[0, 0, 80, 60]], "0.0")]
