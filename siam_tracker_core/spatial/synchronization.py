"""Pairs each frame with the depth image of the same moment, whichever of the two arrives first."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

from siam_tracker_core.imaging.messages import CLOCK_RESET_NS

FrameT = TypeVar("FrameT")
DepthT = TypeVar("DepthT")

MAX_OFFSET_NS = 50_000_000
_SIMULTANEOUS_NS = 5_000_000
_QUEUE_LENGTH = 10


class DepthSynchronizer(Generic[FrameT, DepthT]):
    def __init__(self) -> None:
        self._frames: deque[tuple[int, FrameT]] = deque()
        self._depths: deque[tuple[int, DepthT]] = deque(maxlen=_QUEUE_LENGTH)

    def add_frame(self, stamp_ns: int, frame: FrameT) -> None:
        self._frames.append((stamp_ns, frame))

    def add_depth(self, stamp_ns: int, depth: DepthT) -> None:
        if self._depths and stamp_ns < self._depths[0][0] - CLOCK_RESET_NS:
            self._depths.clear()  # their stamps will recur, for other moments
        self._depths.appendleft((stamp_ns, depth))

    def is_receiving(self, stamp_ns: int) -> bool:
        """Whether the newest depth image is stamped within a second of `stamp_ns`."""
        return bool(self._depths) and abs(self._depths[0][0] - stamp_ns) <= CLOCK_RESET_NS

    def pop_pairs(self) -> Iterator[tuple[FrameT, DepthT | None]]:
        """Removes the frames for which no better depth image can arrive. None means that none is near enough."""
        while self._frames:
            stamp_ns, frame = self._frames[0]
            if abs(self._frames[-1][0] - stamp_ns) > CLOCK_RESET_NS:  # stale, or from before a clock reset
                self._frames.popleft()
                continue
            is_depth_late = self.is_receiving(stamp_ns) and self._depths[0][0] < stamp_ns - _SIMULTANEOUS_NS
            if is_depth_late and len(self._frames) <= _QUEUE_LENGTH:
                return
            self._frames.popleft()
            nearest = min(self._depths, key=lambda entry: abs(entry[0] - stamp_ns), default=None)
            if not stamp_ns:
                self._depths.clear()  # an unstamped depth image would otherwise match every later frame
            yield frame, nearest[1] if nearest and abs(nearest[0] - stamp_ns) <= MAX_OFFSET_NS else None
