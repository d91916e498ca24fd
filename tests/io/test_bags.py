import re

import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from siam_tracker_core.io.bags import is_bag, open_bag
from siam_tracker_core.io.sources import open_frame_source

from ..imaging.synthetic_images import (
    CHART_COLORS,
    SECOND,
    compress_image,
    draw_chart,
    draw_scene,
    encode_image,
    sample_chart_colors,
)

TYPES = get_typestore(Stores.ROS2_JAZZY)
IMAGES = [draw_scene((10 + 9 * step, 20, 30, 30), size=(160, 90)) for step in range(6)]
STORAGES = pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3], ids=["mcap", "sqlite"])


def record_bag(directory, topics, storage=StoragePlugin.MCAP, compression=None):
    """Each topic's fields at 20 Hz, beside a topic without images."""
    writer = Writer(directory, version=8, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        chatter = writer.add_connection("/chatter", "std_msgs/msg/String", typestore=TYPES)
        writer.write(chatter, SECOND, TYPES.serialize_cdr(TYPES.types[chatter.msgtype]("hello"), chatter.msgtype))
        for topic, messages in topics.items():
            name = "sensor_msgs/msg/CompressedImage" if "format" in messages[0] else "sensor_msgs/msg/Image"
            connection = writer.add_connection(topic, name, typestore=TYPES)
            header = TYPES.types["std_msgs/msg/Header"](TYPES.types["builtin_interfaces/msg/Time"](0, 0), "cam")
            for index, fields in enumerate(messages):
                message = TYPES.types[name](header=header, **{**fields, "data": np.array(fields["data"], np.uint8)})
                writer.write(connection, SECOND + index * SECOND // 20, TYPES.serialize_cdr(message, name))
    return directory


def find_storage_file(directory):
    return next(path for path in directory.iterdir() if path.name != "metadata.yaml")


@STORAGES
@pytest.mark.parametrize("named_by", [lambda bag: bag, find_storage_file, lambda bag: bag / "metadata.yaml"])
def test_a_bag_gives_its_frames_each_time(tmp_path, storage, named_by):
    topics = {"/cam": [encode_image(image, "rgb8", padding=8) for image in IMAGES]}
    path = named_by(record_bag(tmp_path / "mon café", topics, storage))
    assert is_bag(path)
    bag = open_bag(str(path))
    assert (bag.topic, bag.frame_count, bag.fps) == ("/cam", 6, pytest.approx(20))
    for _ in range(2):
        np.testing.assert_array_equal(list(bag), IMAGES)


@pytest.mark.parametrize("compression", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_a_bag_compressed_with_zstd_gives_frames_that_can_be_drawn_on(tmp_path, compression):
    path = record_bag(tmp_path / "bag", {"/cam": [encode_image(IMAGES[0], "bgr8")]}, StoragePlugin.SQLITE3, compression)
    assert is_bag(path)
    (frame,) = open_bag(path)
    np.testing.assert_array_equal(frame, IMAGES[0])
    assert frame.flags.writeable


def test_the_topic_is_chosen_by_name_and_never_guessed(tmp_path):
    topics = {
        "/left": [encode_image(draw_chart(), "nv12")],
        "/right/compressed": [compress_image(IMAGES[0], ".png", "png")],
    }
    path = record_bag(tmp_path / "bag", topics)
    assert np.abs(sample_chart_colors(*open_bag(path, "left")) - CHART_COLORS).max() <= 2
    np.testing.assert_array_equal(*open_bag(path, "/right/compressed"), IMAGES[0])
    with pytest.raises(ValueError, match=r"several image topics.*/left, /right/compressed"):
        open_bag(path)
    with pytest.raises(ValueError, match=r"no images on /chatter.*/left, /right/compressed"):
        open_bag(path, "/chatter")


def test_a_bad_image_is_skipped_and_a_bag_of_them_is_an_error(tmp_path, caplog):
    good = encode_image(IMAGES[0], "bgr8")
    bad = {**good, "encoding": "h264"}
    path = record_bag(tmp_path / "bag", {"/some": [good, bad, good], "/all": [bad] * 20})
    assert len(list(open_bag(path, "/some"))) == 2
    assert "skipped frame 1 of /some: unknown encoding 'h264'" in caplog.text
    with pytest.raises(ValueError, match="no usable image on /all: unknown encoding 'h264'"):
        list(open_bag(path, "/all"))
    assert len(caplog.records) == 6


@STORAGES
@pytest.mark.parametrize("kept_fraction", [0, 0.6])
def test_a_truncated_file_is_named(tmp_path, storage, kept_fraction):
    path = record_bag(tmp_path / "bag", {"/cam": [encode_image(image, "bgr8") for image in IMAGES]}, storage)
    data = find_storage_file(path).read_bytes()
    find_storage_file(path).write_bytes(data[: int(len(data) * kept_fraction)])
    with pytest.raises(ValueError, match="bag is truncated, corrupt or not a bag"):
        list(open_bag(path))


def test_what_is_missing_is_named(tmp_path):
    path = record_bag(tmp_path / "bag", {})
    with pytest.raises(ValueError, match="holds no Image or CompressedImage"):
        open_bag(path)
    with pytest.raises(FileNotFoundError, match="no such bag"):
        open_bag(tmp_path / "gone.mcap")


def test_other_input_is_no_bag(tmp_path):
    (tmp_path / "0001.jpg").touch()
    (tmp_path / "metadata.yaml").touch()
    assert not any(map(is_bag, [tmp_path, tmp_path / "0001.jpg", "clip.mp4", "0"]))


def record_images(directory, *arguments):
    return record_bag(directory, {"/cam": [encode_image(image, "bgr8") for image in IMAGES]}, *arguments)


@STORAGES
@pytest.mark.parametrize("metadata", ["missing", "no storage identifier"])
def test_the_storage_file_is_read_whatever_the_metadata_says(tmp_path, storage, metadata):
    path = record_images(tmp_path / "bag", storage) / "metadata.yaml"
    text = re.sub(r"storage_identifier: \w+", "storage_identifier: ''", path.read_text())
    path.unlink() if metadata == "missing" else path.write_text(text)
    np.testing.assert_array_equal(list(open_bag(path.parent)), IMAGES)


@STORAGES
@pytest.mark.parametrize("compression", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_a_compressed_file_is_read_by_itself(tmp_path, storage, compression):
    source = find_storage_file(record_images(tmp_path / "bag", storage, compression))
    path = source.rename(tmp_path / source.name)
    np.testing.assert_array_equal(list(open_frame_source(path)), IMAGES)


def test_split_files_are_joined_and_a_decompressed_copy_is_not_read_twice(tmp_path):
    (tmp_path / "bag").mkdir()
    for number, pictures in ((9, IMAGES[:3]), (10, IMAGES[3:])):
        part = record_bag(tmp_path / str(number), {"/cam": [encode_image(each, "bgr8") for each in pictures]})
        find_storage_file(part).rename(tmp_path / "bag" / f"bag_{number}.mcap")
    (tmp_path / "bag/bag_9.mcap.zstd").write_bytes(zstandard.compress((tmp_path / "bag/bag_9.mcap").read_bytes()))
    bag = open_bag(tmp_path / "bag")
    assert (bag.frame_count, bag.fps) == (6, pytest.approx(20))
    np.testing.assert_array_equal(list(bag), IMAGES)


@pytest.mark.parametrize("use_chunking", [True, False])
@pytest.mark.parametrize("ending", ["no summary", "killed", "killed while writing"])
def test_an_mcap_file_without_a_summary_gives_all_complete_frames(tmp_path, caplog, use_chunking, ending):
    path = tmp_path / "a.mcap"
    with find_storage_file(record_images(tmp_path / "bag")).open("rb") as source, path.open("wb") as file:
        flags = dict.fromkeys(("repeat_channels", "repeat_schemas", "use_statistics", "use_summary_offsets"), False)
        writer = McapWriter(file, chunk_size=1, index_types=IndexType.NONE, use_chunking=use_chunking, **flags)
        writer.start("ros2")
        channel_id = writer.register_channel(
            "/cam", "cdr", writer.register_schema("sensor_msgs/msg/Image", "ros2msg", b"")
        )
        for _, _, message in make_reader(source).iter_messages("/cam"):
            writer.add_message(channel_id, message.log_time, message.data, message.log_time)
        if ending == "no summary":
            writer.finish()
        elif ending == "killed while writing":
            file.truncate(file.tell() - 100)
    expected = IMAGES[:-1] if ending == "killed while writing" else IMAGES
    bag = open_bag(path)
    assert (bag.frame_count, bag.fps) == (len(expected), pytest.approx(20))
    np.testing.assert_array_equal(list(bag), expected)
    assert ("a.mcap is truncated" in caplog.text) == (ending != "no summary")


@pytest.mark.parametrize("compression", [None, *rosbag1.Writer.CompressionFormat])
def test_a_ros_1_bag_gives_its_frames_with_their_header_stamps(tmp_path, compression):
    types, name, writer = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/Image", rosbag1.Writer(tmp_path / "a.bag")
    if compression:
        writer.set_compression(compression)
    with writer:
        connection = writer.add_connection("/cam", name, typestore=types)
        for index, image in enumerate(IMAGES):
            header = types.types["std_msgs/msg/Header"](
                index, types.types["builtin_interfaces/msg/Time"](7 + index, SECOND // 4), ""
            )
            fields = encode_image(image, "rgb8")
            message = types.types[name](header=header, **{**fields, "data": np.array(fields["data"], np.uint8)})
            writer.write(connection, (99 + index) * SECOND, types.serialize_ros1(message, name))
    frames = list(open_frame_source(tmp_path / "a.bag").read_frames())
    np.testing.assert_array_equal([frame.image for frame in frames], IMAGES)
    assert [frame.time_s for frame in frames] == [7.25 + index for index in range(6)]


def test_a_bad_image_leaves_its_number_unused_and_an_unstamped_one_has_the_recording_time(tmp_path):
    good = encode_image(IMAGES[0], "bgr8")
    frames = open_bag(record_bag(tmp_path / "bag", {"/cam": [good, {**good, "encoding": "h264"}, good]})).read_frames()
    assert [frame[:2] for frame in frames] == [(0, 1.0), (2, 1.1)]
