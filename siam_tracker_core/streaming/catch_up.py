"""Tracks a box from the earlier frame on which it was given to the newest one."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from siam_tracker_core.common.geometry import Box
from siam_tracker_core.imaging.decoding import FrameDecoder
from siam_tracker_core.imaging.messages import ImageMessage, get_time_s
from siam_tracker_core.streaming.frame_buffer import FrameBuffer
from siam_tracker_core.streaming.targets import TargetTable
from siam_tracker_core.tracking.tracker import Tracker

_MAX_STEP_COUNT = 64
_MAX_FRAME_COUNT = 300
_MAX_BYTES = 512 * 2**20
_ROUND_COUNT = 5


def catch_up(targets: TargetTable, frames: FrameBuffer, time_limit_s: float) -> None:
    """Advances the targets that lag by one step, and by more until the time limit.

    A lag counts back from the newest frame, so each step shortens it, however many frames arrive meanwhile.
    """
    deadline_s = time.monotonic() + time_limit_s
    while frames.newest and (lagging := {key: target for key, target in targets.items() if target.catch_up_lag}):
        ids_by_lag: dict[int, list[str]] = {}
        for target_id, target in lagging.items():
            lag = min(target.catch_up_lag, frames.newest.number - frames.oldest_number + 1)
            target.catch_up_stride = target.catch_up_stride or math.ceil(lag / _MAX_STEP_COUNT)
            # A model that is slower than the camera skips frames anyway, so it gains as many as its last step took.
            arrived_count = frames.newest.number - lag - target.history[-1][0]
            target.catch_up_lag = max(lag - max(target.catch_up_stride, arrived_count), 0)
            ids_by_lag.setdefault(target.catch_up_lag, []).append(target_id)
        for lag, ids in ids_by_lag.items():
            if frame := frames.get_frame(frames.newest.number - lag):
                targets.advance(frame, ids)
        if time.monotonic() >= deadline_s:
            return


class CatchUpBuffer:
    """Records a camera while a user draws a box. It bounds its memory by subsampling, and keeps the last frame."""

    def __init__(self, first_message: ImageMessage, decoder: FrameDecoder) -> None:
        self._decoder = decoder
        self.first_message, self.first_frame = first_message, self._decoder.decode(first_message)
        self._messages: list[ImageMessage] = []
        self._added_count, self._interval = 0, 1

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, messages: Iterable[ImageMessage]) -> None:
        for message in messages:
            if self._added_count % self._interval and self._messages:
                self._messages.pop()  # it was stored only for being the last
            self._messages.append(message)
            self._added_count += 1
            if len(self._messages) > min(_MAX_FRAME_COUNT, _MAX_BYTES // max(len(message.data), 1)):
                self._messages, self._interval = self._messages[::-2][::-1], self._interval * 2

    def track_box(self, box: Box, receive: Callable[[], Iterable[ImageMessage]]) -> tuple[ImageMessage, Box]:
        """The last valid frame, and the first frame's box in it. `receive` returns the frames that arrive meanwhile."""
        tracker, last_message = Tracker(backend="cpu"), self.first_message
        result = tracker.init(self.first_frame, box, time_s=get_time_s(last_message.header))
        for _ in range(_ROUND_COUNT):
            self.add(receive())
            messages, self._messages = self._messages, []
            for message in messages:
                with suppress(ValueError):  # a corrupt frame, which the node reports
                    result = tracker.update(self._decoder.decode(message), get_time_s(message.header))
                    last_message = message
        if not result.found:
            raise ValueError("the target was lost while you picked it: pick it again")
        return last_message, result.box
