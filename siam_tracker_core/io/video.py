"""Reads video files with PyAV, and keeps the frame numbers right where a file is corrupt."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterator
from functools import cached_property, partial

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.imaging.intensity import IntensityScaler
from siam_tracker_core.io.frame_source import DEFAULT_FPS, MAX_WARNING_COUNT, FrameSource, PendingFrame

NETWORK_TIMEOUT_S = 5.0

# These demuxers skip corrupt bytes without an error. Their packets are otherwise only a short header apart.
_RESYNCHRONIZING_FORMATS = ("avi", "flv", "matroska")
_MAX_HEADER_BYTES = 128
_DURATION_TOLERANCE_S = 0.1  # beyond one frame
_ROTATIONS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}

logger = logging.getLogger(__name__)


class FrameConverter:
    """Converts one video's frames to upright BGR uint8."""

    def __init__(self) -> None:
        self._reformatter, self._scaler = VideoReformatter(), IntensityScaler()

    def convert_frame(self, frame: av.VideoFrame) -> Image:
        if frame.format.name.startswith("gray") and frame.format.components[0].bits > 8:
            gray = self._reformatter.reformat(frame, format="gray16le").to_ndarray()
            image = self._scaler.convert_image(cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR))
        else:
            image = np.ascontiguousarray(self._reformatter.reformat(frame, format="bgr24").to_ndarray(), np.uint8)
        rotation = _ROTATIONS.get(frame.rotation % 360)
        return image if rotation is None else np.asarray(cv2.rotate(image, rotation), np.uint8)


class VideoFile(FrameSource):
    """Frames are numbered as they decode. After corrupt data their timestamps say how many are missing.

    A truncated file raises a ValueError after its last frame, and so does an AVI file where it has lost a frame.
    """

    def __init__(self, url: str, name: str) -> None:
        self._url, self.name = url, name
        with self._open_container() as container:
            stream = find_video_stream(container, name)
            self._format = container.format.name.split(",")[0]
            self.fps = get_frame_rate(stream)
            self._duration_s = (container.duration or 0) / av.time_base
            self.frame_count = stream.frames or round(self._duration_s * (self.fps or 0)) or None
        self._period_s = 1 / (self.fps or DEFAULT_FPS)

    def scan_frames(self) -> Generator[PendingFrame, None, None]:
        converter, log = FrameConverter(), _CorruptionLog(self.name)
        number, last_time_s = -1, -self._period_s
        with self._open_container() as container:
            stream = find_video_stream(container, self.name)
            stream.codec_context.thread_type = "AUTO"
            start_s = float((stream.start_time or 0) * (stream.time_base or 0))
            for frame in self._decode_frames(container, stream, log):
                # AVI stores no presentation times, and FFmpeg's are out of order if there are B-frames.
                stamp_s = None if self._format == "avi" else frame.time
                time_s = last_time_s + self._period_s if stamp_s is None else stamp_s - start_s
                step = 1
                # A transport stream may begin anywhere, so what precedes its first frame does not count.
                if log.is_corrupt and (number >= 0 or self._format != "mpegts"):
                    if time_s <= last_time_s:  # the decoder releases the frames before a loss late
                        continue
                    step = max(round((time_s - last_time_s) / self._period_s), 1)
                if step > 1:
                    log.warn(f"frames {number + 1} to {number + step - 1} are missing")
                elif frame.is_corrupt:
                    log.warn(f"frame {number + 1} decodes with errors")
                number, last_time_s = number + step, time_s
                log.frame_number = number + 1
                yield PendingFrame(number, time_s, partial(converter.convert_frame, frame))
        if number < 0:
            raise ValueError(f"{self.name} holds no frame that can be decoded")
        # The count alone proves nothing: intact videos fall short of it after a lossless trim or with a variable rate.
        if self.frame_count and number + 1 < self.frame_count and self._is_incomplete:
            raise ValueError(f"{self.name} is truncated or corrupt: {number + 1} of {self.frame_count} frames decode")

    def _decode_frames(
        self, container: InputContainer, stream: VideoStream, log: _CorruptionLog
    ) -> Iterator[av.VideoFrame]:
        end_position = 0
        try:
            for packet in container.demux():
                if packet.pos is not None and self._format in _RESYNCHRONIZING_FORMATS:
                    if end_position and packet.pos - end_position > _MAX_HEADER_BYTES:
                        log.is_corrupt = True
                        if self._format == "avi" and self._is_incomplete:
                            raise av.InvalidDataError(0, "a frame is missing")
                    end_position = max(end_position, packet.pos) + packet.size
                if packet.stream is not stream:
                    continue
                if packet.is_corrupt:
                    log.warn(f"a packet near frame {log.frame_number} is incomplete")
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    if self._format == "avi" and not packet.is_corrupt:
                        raise
                    log.warn(f"a packet near frame {log.frame_number} does not decode")
        except av.FFmpegError as error:
            raise ValueError(f"{self.name} is corrupt at frame {log.frame_number}: {error.strerror}") from None

    @cached_property
    def _is_incomplete(self) -> bool:
        """Whether the packets end before the header says. Other formats state no length, or an estimate."""
        if self._format not in ("avi", "flv", "matroska", "mov"):
            return False
        with self._open_container() as container:
            stream = find_video_stream(container, self.name)
            if self._format == "avi":  # its decoding times count the frames that were read, empty ones included
                times = [packet.dts for packet in container.demux(stream) if packet.dts is not None]
                return len(times) < 2 or 2 * times[-1] - times[-2] < stream.frames
            end_s = max(
                (packet.pts + (packet.duration or 0)) * (packet.time_base or 0) if packet.pts else 0
                for packet in container.demux()
            )
        return end_s < self._duration_s - self._period_s - _DURATION_TOLERANCE_S

    def _open_container(self) -> InputContainer:
        try:
            return open_container(self._url)
        except av.FFmpegError as error:
            cause = error.strerror if isinstance(error, OSError) else "it is truncated, corrupt or in an unknown format"
            raise ValueError(f"{self.name} cannot be read as a video: {cause}") from None


class _CorruptionLog:
    def __init__(self, name: str) -> None:
        self._name, self._warning_count = name, 0
        self.is_corrupt, self.frame_number = False, 0

    def warn(self, problem: str) -> None:
        self.is_corrupt = True
        self._warning_count += 1
        if self._warning_count <= MAX_WARNING_COUNT:
            logger.warning("%s is corrupt: %s", self._name, problem)


def open_container(url: str, options: dict[str, str] | None = None) -> InputContainer:
    return av.open(url, options=options, timeout=None if url.startswith("file:") else NETWORK_TIMEOUT_S)


def find_video_stream(container: InputContainer, name: str) -> VideoStream:
    # FFmpeg would play a text file as a video of its lines.
    if not container.streams.video or container.format.name == "tty":
        raise ValueError(f"{name} cannot be read as a video: it has no video stream")
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream) or stream.codec_context is None:
        raise ValueError(f"{name} cannot be read as a video: FFmpeg has no decoder for its codec")
    return stream


def get_frame_rate(stream: VideoStream) -> float | None:
    return float(stream.average_rate or stream.guessed_rate or 0) or None
