"""Writes an annotated H.264 video."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.imaging.drawing import draw_results
from siam_tracker_core.io.frame_source import SourceFrame
from siam_tracker_core.io.playback import Results
from siam_tracker_core.io.writers import FrameWriter

OUTPUT_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")

# x264's default preset would take ten times as long as the tracker.
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23"}
_MAX_RATE_DENOMINATOR = 1001


@contextmanager
def open_video_writer(path: Path, fps: float, first_frame: SourceFrame) -> Iterator[FrameWriter]:
    """Yields a function that annotates a frame in place and encodes it, while the caller tracks the next.

    If the block raises, the frames so far still make a complete video. `path` is replaced only by such a video.
    """
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise ValueError(f"cannot write {path}: a video's name must end in {', '.join(OUTPUT_SUFFIXES)}")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    block_error: BaseException | None = None
    try:
        with write_atomically(path) as temporary_path:
            encoder = _Encoder(temporary_path, fps, first_frame)
            try:
                yield encoder.submit_frame
            except BaseException as error:
                if not encoder.has_frames:
                    raise
                block_error = error
            finally:
                encoder.close()
    except av.FFmpegError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    if block_error:
        raise block_error


class _Encoder:
    def __init__(self, path: Path, fps: float, first_frame: SourceFrame) -> None:
        self._first_number, self._size = first_frame.number, first_frame.image.shape[1::-1]
        self._container = av.open(f"file:{path}", "w")
        rate = Fraction(fps).limit_denominator(_MAX_RATE_DENOMINATOR)
        self._stream = self._container.add_stream("h264", rate, options=_ENCODER_OPTIONS)
        context = self._stream.codec_context
        context.width, context.height = (side + side % 2 for side in self._size)  # 4:2:0 needs even sides
        context.pix_fmt = "yuv420p"
        self._executor = ThreadPoolExecutor(1)
        self._future: Future[None] | None = None

    @property
    def has_frames(self) -> bool:
        return self._future is not None

    def submit_frame(self, frame: SourceFrame, results: Results) -> None:
        if self._future:
            self._future.result()
        self._future = self._executor.submit(self._encode_frame, frame, results)

    def close(self) -> None:
        self._executor.shutdown()
        try:
            if self._future:
                self._future.result()
                self._container.mux(self._stream.encode())
            self._container.close()
        finally:
            with suppress(av.FFmpegError):  # after a failed write, the first error is the one to report
                self._container.close()

    def _encode_frame(self, frame: SourceFrame, results: Results) -> None:
        draw_results(frame.image, results)
        width, height = self._size
        image = frame.image if frame.image.shape[1::-1] == self._size else cv2.resize(frame.image, self._size)
        if width % 2 or height % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)  # faster than FFmpeg's conversion
        video_frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        video_frame.pts = frame.number - self._first_number  # a dropped frame keeps its time
        self._container.mux(self._stream.encode(video_frame))
