"""Frames from a ROS 2 or ROS 1 bag, without ROS."""

from __future__ import annotations

import logging
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.errors import format_error
from siam_tracker_core.imaging.decoding import FrameDecoder
from siam_tracker_core.imaging.messages import ImageMessage, get_stamp_ns
from siam_tracker_core.io.frame_source import MAX_WARNING_COUNT, FrameSource, PendingFrame
from siam_tracker_core.io.images import list_files

BAG_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag")

_ROS2_SUFFIXES = BAG_SUFFIXES[:-1]
_REQUIRED_MODULES = ("mcap", "rosbags", "zstandard")

logger = logging.getLogger(__name__)


class Bag(FrameSource):
    """One topic's frames in the order of recording, with their header stamps, or without those the recording times.

    As in the node, a bad image is skipped with a warning. A corrupt file raises a ValueError at the corrupt part.
    """

    def __init__(self, name: str, paths: list[Path], topic: str | None) -> None:
        from siam_tracker_core.io.bag_storage import open_storage_file

        temporary_directory = Path(tempfile.mkdtemp(prefix="siam-tracker-"))
        weakref.finalize(self, shutil.rmtree, temporary_directory, ignore_errors=True)
        self.name = name
        with self._translate_errors():
            self._files = [open_storage_file(path, temporary_directory) for path in paths]
            summaries = [file.read_summary() for file in self._files]
        counts: Counter[str] = sum((summary.image_counts for summary in summaries), Counter())
        self.topic = _select_topic(name, sorted(counts), topic)
        self.frame_count = counts[self.topic]
        duration_s = sum(summary.duration_ns for summary in summaries) / 1e9
        if self.frame_count > len(paths) and duration_s > 0:
            self.fps = (self.frame_count - len(paths)) / duration_s

    def scan_frames(self) -> Generator[PendingFrame, None, None]:
        decoder, decoded_count, error_count, last_error = FrameDecoder(), 0, 0, ""

        def decode_image(number: int, message: ImageMessage) -> Image | None:
            nonlocal decoded_count, error_count, last_error
            try:
                image = decoder.decode(message).to_bgr()
            except ValueError as error:
                error_count, last_error = error_count + 1, str(error)
                if error_count <= MAX_WARNING_COUNT:
                    logger.warning("skipped frame %d of %s: %s", number, self.topic, last_error)
                return None
            decoded_count += 1
            return image

        for number, (log_time_ns, message) in enumerate(self._read_messages()):
            time_s = (get_stamp_ns(message.header) or log_time_ns) / 10**9
            yield PendingFrame(number, time_s, partial(decode_image, number, message))
        if error_count and not decoded_count:
            raise ValueError(f"{self.name} holds no usable image on {self.topic}: {last_error}")
        if error_count > MAX_WARNING_COUNT:
            logger.warning("skipped %d of the %d frames of %s", error_count, error_count + decoded_count, self.topic)

    def _read_messages(self) -> Iterator[tuple[int, ImageMessage]]:
        with self._translate_errors():
            for file in self._files:
                for message in file.read_images(self.topic):
                    yield message.log_time_ns, file.deserialize(message)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise
        except Exception as error:  # SQLite, zstd, struct and each reader have their own types
            raise ValueError(f"{self.name} is truncated, corrupt or not a bag: {format_error(error)}") from error


def is_bag(path: str | Path) -> bool:
    """A ROS 2 bag's directory, its metadata.yaml, or a storage file. It does not tell whether the bag can be read."""
    path = Path(path)
    if path.is_dir():
        return bool(list_files(path, _ROS2_SUFFIXES))
    return path.name.endswith(BAG_SUFFIXES) or path.name == "metadata.yaml"


def open_bag(path: str | Path, topic: str | None = None) -> Bag:
    """`topic` may be left out if the bag has only one with images."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"no such bag: {path}")
    if missing := [name for name in _REQUIRED_MODULES if find_spec(name) is None]:
        raise ValueError(f'reading a bag needs {missing[0]}: run pip install ".[bags]" in siam-tracker\'s directory')
    path = path.parent if path.name == "metadata.yaml" else path
    paths = list_files(path, _ROS2_SUFFIXES) if path.is_dir() else [path]
    # `ros2 bag play` leaves a decompressed copy beside each compressed file.
    return Bag(str(path), [each for each in paths if each.with_name(f"{each.name}.zstd") not in paths], topic)


def _select_topic(bag_name: str, topics: list[str], requested: str | None) -> str:
    if not topics:
        raise ValueError(f"{bag_name} holds no Image or CompressedImage messages")
    matches = [topic for topic in topics if not requested or topic.lstrip("/") == requested.lstrip("/")]
    if len(matches) != 1:
        problem = f"has no images on {requested}" if requested else "has several image topics"
        raise ValueError(f"{bag_name} {problem}: choose the topic from {', '.join(topics)}")
    return matches[0]
