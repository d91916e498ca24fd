"""Cameras and network streams. Their timestamps are the Unix times at which the frames arrive."""

from __future__ import annotations

import itertools
import logging
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
from av.container import InputContainer

from siam_tracker_core.io.frame_source import FrameSource, PendingFrame
from siam_tracker_core.io.video import FrameConverter, VideoFile, find_video_stream, get_frame_rate, open_container

URL_SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "srt", "tcp", "udp")
RECONNECT_INTERVAL_S = 0.5
RECONNECT_TIMEOUT_S = 30.0

logger = logging.getLogger(__name__)


class Camera(FrameSource):
    is_live = True

    def __init__(self, device: int | str) -> None:
        self._device, self.name = device, f"camera {device}"
        capture = self._open_capture()
        self.fps = max(capture.get(cv2.CAP_PROP_FPS), 0) or None
        capture.release()

    def scan_frames(self) -> Generator[PendingFrame, None, None]:
        capture, get_time_s = self._open_capture(), _create_clock()
        try:
            for number in itertools.count():
                if (image := capture.read()[1]) is None:
                    raise OSError(f"{self.name} stopped sending frames after {number}")
                yield PendingFrame(number, get_time_s(), partial(np.asarray, image))
        finally:
            capture.release()

    def _open_capture(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(self._device)
        if not capture.isOpened():
            raise OSError(f"{self.name} cannot be opened: it is missing, in use, or not permitted")
        return capture


class NetworkStream(FrameSource):
    """A thread decodes every frame, and the consumer gets the newest. The numbers of the others stay unused."""

    is_live = True

    def __init__(self, url: str, name: str, container: InputContainer) -> None:
        self._url, self.name = url, name
        self._first_container: InputContainer | None = container  # some cameras accept one connection only
        self.fps = get_frame_rate(find_video_stream(container, name))

    def scan_frames(self) -> Generator[PendingFrame, None, None]:
        slot = _NewestFrameSlot()
        with ThreadPoolExecutor(1) as executor:
            receiver = executor.submit(self._receive_frames, slot)
            receiver.add_done_callback(lambda _: slot.close())
            try:
                while (frame := slot.take()) is not None:
                    yield frame
            finally:
                slot.close()
        receiver.result()

    def _receive_frames(self, slot: _NewestFrameSlot) -> None:
        converter, get_time_s, numbers = FrameConverter(), _create_clock(), itertools.count()
        last_time_s, is_connected = get_time_s(), True
        while not slot.closed.is_set():
            container, self._first_container = self._first_container, None
            try:
                with container or _connect(self._url) as container:
                    stream = find_video_stream(container, self.name)
                    for packet in container.demux(stream):
                        for frame in _decode_or_skip(stream, packet):
                            last_time_s, is_connected = get_time_s(), True
                            slot.put(PendingFrame(next(numbers), last_time_s, partial(converter.convert_frame, frame)))
                        if slot.closed.is_set():
                            return
                        if get_time_s() - last_time_s > RECONNECT_TIMEOUT_S:
                            break
                cause = "the stream ended"
            except av.FFmpegError as error:
                cause = str(error.strerror)
            if get_time_s() - last_time_s > RECONNECT_TIMEOUT_S:
                raise OSError(f"{self.name} sent no frame for {RECONNECT_TIMEOUT_S:g} s: {cause}")
            if is_connected:
                logger.warning("reconnecting to %s: %s", self.name, cause)
            is_connected = False
            slot.closed.wait(RECONNECT_INTERVAL_S)


class _NewestFrameSlot:
    def __init__(self) -> None:
        self.closed, self._condition = threading.Event(), threading.Condition()
        self._frame: PendingFrame | None = None

    def put(self, frame: PendingFrame) -> None:
        with self._condition:
            self._frame = frame
            self._condition.notify()

    def take(self) -> PendingFrame | None:
        """Waits for a frame. None once the slot is closed and empty."""
        with self._condition:
            self._condition.wait_for(lambda: self._frame or self.closed.is_set())
            frame, self._frame = self._frame, None
        return frame

    def close(self) -> None:
        with self._condition:
            self.closed.set()
            self._condition.notify()


def open_url(url: str) -> FrameSource:
    """A URL that states a duration is a recording, of which every frame is read."""
    parts = urlsplit(url)
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # without the password and the query
    if parts.scheme not in URL_SCHEMES:
        raise ValueError(f"cannot read {name}: a URL must begin with one of {', '.join(URL_SCHEMES)}")
    try:
        container = _connect(url)
    except av.FFmpegError as error:
        cause = "timed out" if isinstance(error, av.ExitError) else error.strerror
        raise OSError(f"cannot open {name}: {cause}") from None
    if not container.duration:
        return NetworkStream(url, name, container)
    container.close()
    return VideoFile(url, name)


def _connect(url: str) -> InputContainer:
    options = {"analyzeduration": "500000"}  # microseconds; FFmpeg would buffer five seconds to probe the stream
    if url.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"  # UDP loses packets whenever a frame is large
    return open_container(url, options)


def _decode_or_skip(stream: av.VideoStream, packet: av.Packet[Any]) -> list[av.VideoFrame]:
    try:
        return stream.decode(packet)
    except av.InvalidDataError:  # usual until the first key frame, and after a lost packet
        return []


def _create_clock() -> Callable[[], float]:
    """Unix time that does not jump when the system clock is set."""
    offset_s = time.time() - time.monotonic()
    return lambda: time.monotonic() + offset_s
