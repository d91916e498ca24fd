"""The storage files of bags: MCAP, SQLite and ROS 1. They describe themselves, so `metadata.yaml` is not read."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.writer import MCAP0_MAGIC
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

logger = logging.getLogger(__name__)
_get_types = cache(get_typestore)


class StoredMessage(NamedTuple):
    topic: str
    type_name: str
    log_time_ns: int
    data: bytes


class StorageSummary(NamedTuple):
    image_counts: Counter[str]  # by topic
    duration_ns: int


class StorageFile(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def read_summary(self) -> StorageSummary: ...

    @abstractmethod
    def read_images(self, topic: str) -> Iterator[StoredMessage]: ...

    def deserialize(self, message: StoredMessage) -> Any:
        data = message.data
        if data[:4] == zstandard.FRAME_HEADER:  # compression mode "message"; CDR begins with a zero byte
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        # Both image types are the same in every distribution, and Humble's bags store no definitions.
        return _get_types(Stores.ROS2_HUMBLE).deserialize_cdr(data, message.type_name)


class McapFile(StorageFile):
    """Read as a stream, because a recorder that is killed leaves no index."""

    @cached_property
    def _is_finished(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - len(MCAP0_MAGIC), 0))
            return bool(file.read() == MCAP0_MAGIC)

    def read_summary(self) -> StorageSummary:
        counts: Counter[str] = Counter()
        with self.path.open("rb") as file:
            summary = SeekingReader(file).get_summary() if self._is_finished else None
        if summary and summary.statistics and summary.channels and summary.schemas:
            for channel_id, count in summary.statistics.channel_message_counts.items():
                channel = summary.channels[channel_id]
                if channel.schema_id and summary.schemas[channel.schema_id].name in IMAGE_TYPES:
                    counts[channel.topic] += count
            return StorageSummary(counts, summary.statistics.message_end_time - summary.statistics.message_start_time)
        times_ns = []
        for message in self.read_images(None):
            counts[message.topic] += 1
            times_ns.append(message.log_time_ns)
        if not self._is_finished:
            if not counts:
                raise ValueError("it ends before its first complete image")
            logger.warning("%s is truncated: reading the %d images before its end", self.path.name, counts.total())
        return StorageSummary(counts, max(times_ns, default=0) - min(times_ns, default=0))

    def read_images(self, topic: str | None) -> Iterator[StoredMessage]:
        with self.path.open("rb") as file:
            messages = NonSeekingReader(file, validate_crcs=True).iter_messages(topic and [topic], log_time_order=False)
            try:
                for schema, channel, message in messages:
                    if schema and schema.name in IMAGE_TYPES:
                        yield StoredMessage(channel.topic, schema.name, message.log_time, message.data)
            except Exception:  # a partial record fails in the parser, the checksum or the decompressor
                if self._is_finished or file.read(1):
                    raise


class RosbagsFile(StorageFile):
    """A format that rosbags reads, here SQLite."""

    reader_type: Any = rosbag2.Reader

    def read_summary(self) -> StorageSummary:
        counts: Counter[str] = Counter()
        with self._open_reader() as reader:
            for connection in reader.connections:
                if connection.msgtype in IMAGE_TYPES:
                    counts[connection.topic] += connection.msgcount
            return StorageSummary(counts, reader.duration)

    def read_images(self, topic: str) -> Iterator[StoredMessage]:
        with self._open_reader() as reader:
            connections = [each for each in reader.connections if each.topic == topic and each.msgtype in IMAGE_TYPES]
            for connection, log_time_ns, data in reader.messages(connections) if connections else ():
                yield StoredMessage(topic, connection.msgtype, log_time_ns, data)

    def _open_reader(self) -> closing[Any]:
        reader = self.reader_type(self.path)
        reader.open()
        return closing(reader)


class Ros1File(RosbagsFile):
    reader_type = rosbag1.Reader

    def deserialize(self, message: StoredMessage) -> Any:
        return _get_types(Stores.ROS1_NOETIC).deserialize_ros1(message.data, message.type_name)


def open_storage_file(path: Path, temporary_directory: Path) -> StorageFile:
    """A `.zstd` file is decompressed into `temporary_directory`, since the readers need to seek."""
    if path.suffix == ".zstd":
        with path.open("rb") as compressed, (path := temporary_directory / path.stem).open("wb") as decompressed:
            zstandard.ZstdDecompressor().copy_stream(compressed, decompressed)
    file_types: dict[str, type[StorageFile]] = {".mcap": McapFile, ".db3": RosbagsFile, ".bag": Ros1File}
    return file_types[path.suffix.lower()](path)
