"""The most recent frames of a camera, stored for boxes that arrive late."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from siam_tracker_core.imaging.decoding import FrameDecoder
from siam_tracker_core.imaging.messages import CLOCK_RESET_NS, ImageMessage, get_stamp_ns, get_time_s
from siam_tracker_core.imaging.pixel_formats import CameraFrame

_STAMP_TOLERANCE_NS = 100_000_000
_MAX_LEAD_NS = 2_000_000_000
# A message's memory besides its pixels. Counting it also bounds the number of tiny frames.
_OVERHEAD_BYTES = 4096

logger = logging.getLogger(__name__)


@dataclass
class FrameCounts:
    processed: int = 0
    skipped: int = 0  # a newer frame was queued
    bad: int = 0


class StampedFrame(NamedTuple):
    number: int  # counts all stored frames, skipped ones included
    message: ImageMessage
    frame: CameraFrame

    @property
    def time_s(self) -> float | None:
        return get_time_s(self.message.header)


class FrameBuffer:
    """Stores messages as they arrived, so storing one copies nothing, and compressed ones stay small."""

    def __init__(self) -> None:
        self.counts = FrameCounts()
        self.newest: StampedFrame | None = None
        self._decoder = FrameDecoder()
        self._entries: deque[tuple[int, ImageMessage]] = deque()  # stamps and messages, the oldest first
        self._last_stamps_ns: deque[int] = deque(maxlen=2)
        self._next_number = self._size_bytes = 0

    @property
    def oldest_number(self) -> int:
        return self._next_number - len(self._entries)

    def compute_age(self, frame: StampedFrame) -> int:
        """The number of frames that arrived after this one."""
        return self._next_number - 1 - frame.number

    def add(self, messages: Sequence[ImageMessage]) -> tuple[StampedFrame | None, bool]:
        """Stores the messages up to the last valid one. Returns that one, and whether the clock was reset."""
        for last in reversed(range(len(messages))):
            if frame := self._decode(messages[last]):
                break
            self.counts.bad += 1
        else:
            return None, False
        self.counts.processed += 1
        self.counts.skipped += last
        resets = [self._append(message) for message in messages[: last + 1]]
        self.newest = StampedFrame(self._next_number - 1, messages[last], frame)
        return self.newest, any(resets)

    def trim(self, max_bytes: int) -> None:
        """Drops the oldest frames. The newest always stays."""
        while self._size_bytes > max_bytes and len(self._entries) > 1:
            self._size_bytes -= len(self._entries.popleft()[1].data) + _OVERHEAD_BYTES

    def get_frame(self, number: int) -> StampedFrame | None:
        """None if that message is invalid."""
        if self.newest and number == self.newest.number:
            return self.newest
        message = self._entries[number - self.oldest_number][1]
        frame = self._decode(message)
        return StampedFrame(number, message, frame) if frame else None

    def find_frame(self, stamp_ns: int, limit_lead: bool) -> StampedFrame | None:
        """The frame with this stamp, the newest for 0, or None if it is yet to arrive: small messages overtake images.

        Raises a ValueError if there will be none, or with `limit_lead` if the stamp is far ahead of the newest frame.
        """
        if not stamp_ns or not self._entries or self._entries[-1][0] in (0, stamp_ns):
            return self.newest
        newest_ns = self._entries[-1][0]
        offsets_ns = [stamp_ns - other_ns for other_ns, _ in self._entries]
        index = min(reversed(range(len(offsets_ns))), key=lambda index: abs(offsets_ns[index]))
        offset_ns = offsets_ns[index]
        if offset_ns and stamp_ns > newest_ns:
            if limit_lead and offset_ns > _MAX_LEAD_NS:
                raise ValueError(f"its stamp is {offset_ns / 1e9:.1f} s ahead of the camera; 0 means the newest frame")
            return None
        if offset_ns < -_STAMP_TOLERANCE_NS and index == 0:
            raise ValueError(
                f"its stamp is too old: {(newest_ns - stamp_ns) / 1e9:.1f} s, and history_mb holds "
                f"{(newest_ns - self._entries[0][0]) / 1e9:.1f} s of frames; 0 means the newest frame"
            )
        if abs(offset_ns) > _STAMP_TOLERANCE_NS:
            raise ValueError(f"the frame nearest to its stamp is {abs(offset_ns) / 1e9:.1f} s off; 0 means the newest")
        if frame := self.get_frame(self.oldest_number + index):
            return frame
        raise ValueError("its frame is corrupt")

    def _append(self, message: ImageMessage) -> bool:
        """Returns whether the clock was reset, in which case it drops all earlier frames."""
        stamp_ns = get_stamp_ns(message.header)
        # Against the earlier of two stamps, so that a single outlier in the future is not taken for the present.
        step_back_ns = min(self._last_stamps_ns, default=0) - stamp_ns if stamp_ns else 0
        is_reset = step_back_ns > CLOCK_RESET_NS
        if is_reset:
            logger.warning("time went back by %.1f s: dropping all targets and stored frames", step_back_ns / 1e9)
            self._entries.clear()
            self._last_stamps_ns.clear()
            self._size_bytes = 0
        if stamp_ns:
            self._last_stamps_ns.append(stamp_ns)
        self._entries.append((stamp_ns, message))
        self._next_number += 1
        self._size_bytes += len(message.data) + _OVERHEAD_BYTES
        return is_reset

    def _decode(self, message: ImageMessage) -> CameraFrame | None:
        try:
            return self._decoder.decode(message)
        except ValueError as error:
            logger.warning("skipped an image: %s", error)
            return None
