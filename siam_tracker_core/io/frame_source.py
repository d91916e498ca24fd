"""The interface that videos, image directories, bags, cameras and streams share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from siam_tracker_core.common.arrays import Image

DEFAULT_FPS = 30.0  # assumed for a source that states no frame rate
MAX_WARNING_COUNT = 5  # about one source's corrupt frames


class SourceFrame(NamedTuple):
    number: int  # counted from 0; a corrupt or dropped frame leaves its number unused
    time_s: float | None
    image: Image


class PendingFrame(NamedTuple):
    """A frame whose pixels are converted only on request, so that skipping it is cheap."""

    number: int
    time_s: float | None
    load: Callable[[], Image | None]  # None if the frame is corrupt


class FrameSource(ABC):
    """An iterable of BGR uint8 frames. Each iteration starts again, and holds the file or device only while it runs."""

    name: str  # for messages
    frame_count: int | None = None  # some containers only estimate it
    fps: float | None = None
    is_live = False  # frames cannot be read again, and there is no last one

    @abstractmethod
    def scan_frames(self) -> Generator[PendingFrame, None, None]: ...

    def read_frames(
        self, start: int = 0, end: int | None = None, is_selected: Callable[[PendingFrame], bool] = lambda _: True
    ) -> Generator[SourceFrame, None, None]:
        """The frames numbered `start` to `end`, inclusive, that `is_selected` accepts."""
        if end is not None and end < start:
            raise ValueError(f"the last frame, {end}, comes before the first, {start}")
        number = -1
        with closing(self.scan_frames()) as frames:
            for frame in frames:
                number = frame.number
                is_in_range = number >= start and (end is None or number <= end)
                if is_in_range and is_selected(frame) and (image := frame.load()) is not None:
                    yield SourceFrame(number, frame.time_s, image)
                if end is not None and number >= end:
                    return
        if number < start:
            raise ValueError(f"{self.name} has no frame {start}: its last is {number}")

    def __iter__(self) -> Iterator[Image]:
        return (frame.image for frame in self.read_frames())
