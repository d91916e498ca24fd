import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from siam_tracker_core.io.bags import open_bag
from siam_tracker_core.io.images import list_images, read_image, write_image
from siam_tracker_core.io.sources import open_frame_source

from .test_bags import record_bag


@pytest.mark.parametrize(
    "names",
    [
        ["A_1.JPEG", "a_2.jpg", "a_10.PNG"],
        ["99.95.png", "100.0.png", "100.05.png", "100.1.png", "100.15.png", "101.png"],
        ["t_9.5_left.png", "t_9.75_left.png", "t_10.0_left.png"],
        [f"take2.{counter}.png" for counter in range(1, 12)],
        ["1700000000.000000001.png", "1700000000.000000002.png", "1700000000.1.png"],
    ],
    ids=["integers", "decimals", "decimals within a name", "a counter after a point", "nanoseconds"],
)
def test_images_are_listed_in_numeric_order_without_other_files(tmp_path, names):
    for name in (*reversed(names), "._a_3.jpg", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == names


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (np.uint8([[[1, 2, 3]]]), [[[1, 2, 3]]]),
        (np.uint8([[[1, 2, 3, 255]]]), [[[1, 2, 3]]]),
        (np.uint8([[7]]), [[[7, 7, 7]]]),
        (np.uint16([[[257, 257 * 100, 65535]]]), [[[1, 100, 255]]]),
        (np.uint16([[30000, 30200, 31000]]), [[[0] * 3, [51] * 3, [255] * 3]]),
    ],
    ids=["color", "alpha", "gray", "16-bit color", "a narrow band of 16 bits"],
)
def test_images_become_bgr_uint8(tmp_path, stored, expected):
    write_image(tmp_path / "café 1.png", stored)
    image = read_image(tmp_path / "café 1.png")
    assert image.dtype == np.uint8
    assert_array_equal(image, expected)


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_images_give_the_frames_of_the_same_pixels_in_a_bag(tmp_path, suffix, channel_count):
    images = 29440 + np.random.default_rng(0).integers(0, 256, (3, 40, 60), np.uint16)
    images[1, :10] += 3000  # a hot object appears
    (tmp_path / "frames").mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(tmp_path / "frames" / f"{number}{suffix}"), np.dstack([image] * channel_count))
    fields = {"height": 40, "width": 60, "encoding": "mono16", "is_bigendian": 0, "step": 120}
    bag = record_bag(tmp_path / "bag", {"/ir": [{**fields, "data": image.view(np.uint8).ravel()} for image in images]})
    frames = list(open_frame_source(tmp_path / "frames"))
    assert_array_equal(frames, list(open_bag(bag)))
    assert frames[1][10:].std() == pytest.approx(frames[0][10:].std(), rel=0.05)
    assert frames[0].std() > 70


def test_bad_images_are_named(tmp_path):
    write_image(path := tmp_path / "a.png", np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8))
    for length in (200, 0):
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(ValueError, match=r"a\.png is truncated"):
            read_image(path)
    with pytest.raises(FileNotFoundError, match=r"gone\.png"):
        read_image(tmp_path / "gone.png")


@pytest.mark.parametrize(
    ("stems", "times_s"),
    [
        (["9", "10"], [None, None]),
        (["1305031102.25", "1305031102.5"], [1305031102.25, 1305031102.5]),
        (["1403636579250000000", "1403636579500000000"], [1403636579.25, 1403636579.5]),
    ],
)
def test_a_directory_has_timestamps_if_its_images_are_named_by_them(tmp_path, stems, times_s):
    (tmp_path / "img").mkdir()
    for value, stem in enumerate(stems):
        write_image(tmp_path / "img" / f"{stem}.png", np.full((4, 6), value, np.uint8))
    source = open_frame_source(str(tmp_path))
    assert (source.frame_count, source.fps) == (2, times_s[0] and 4)
    assert [(frame.image[0, 0, 0], frame.time_s) for frame in source.read_frames()] == list(enumerate(times_s))


def test_missing_sources_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.mp4"):
        open_frame_source(tmp_path / "gone.mp4")
    with pytest.raises(ValueError, match="holds no images"):
        open_frame_source(tmp_path)
    with pytest.raises(OSError, match="camera 97 cannot be opened"):
        open_frame_source("97")
