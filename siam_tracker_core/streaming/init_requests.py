"""Requests to start a target. Each gets exactly one result, and a later one for the same id wins."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import NamedTuple

from siam_tracker_core.common.geometry import Box, Point
from siam_tracker_core.common.result import Result
from siam_tracker_core.streaming.frame_buffer import FrameBuffer
from siam_tracker_core.streaming.targets import Target, TargetTable

MAX_PENDING_COUNT = 1024

logger = logging.getLogger(__name__)


class InitRequest(NamedTuple):
    target_id: str
    box: Box | None
    stamp_ns: int = 0  # 0 means the newest frame
    label: str = ""
    point: Point | None = None  # in place of the box


class InitResult(NamedTuple):
    request: InitRequest
    box: Box | None  # None if the request was rejected
    reason: str


class InitQueue:
    """Holds each request until its frame has arrived."""

    def __init__(self, targets: TargetTable, frames: FrameBuffer, on_result: Callable[[InitResult], None]) -> None:
        self._targets, self._frames, self._on_result = targets, frames, on_result
        self._pending: dict[int, InitRequest] = {}  # by sequence number
        self._request_count = self._last_started_number = 0
        self.last_started_id = ""  # of the successful request that was submitted last

    def __len__(self) -> int:
        return len(self._pending)

    def submit(self, request: InitRequest, max_targets: int) -> None:
        self._request_count += 1
        self._pending[self._request_count] = request
        self._serve(self._request_count, max_targets, is_retry=False)
        if len(self._pending) > MAX_PENDING_COUNT:
            self._reject(self._request_count, f"{MAX_PENDING_COUNT} boxes are waiting for their images already")

    def serve_pending(self, max_targets: int) -> dict[str, Result]:
        """Call after each new frame. Returns the results of the targets that it started."""
        results = {}
        for number, request in list(self._pending.items()):
            if result := self._serve(number, max_targets, is_retry=True):
                results[request.target_id] = result
        return results

    def cancel(self, target_id: str | None, reason: str) -> int:
        """Rejects the pending requests for an id, or all for None, and returns their count."""
        numbers = [number for number, request in self._pending.items() if target_id in (request.target_id, None)]
        for number in numbers:
            self._reject(number, reason)
        return len(numbers)

    def _serve(self, number: int, max_targets: int, is_retry: bool) -> Result | None:
        request = self._pending[number]
        try:
            frame = self._frames.find_frame(request.stamp_ns, limit_lead=is_retry)
            if frame is None:
                return None
            target = Target(request.label, None, frame.number, self._frames.compute_age(frame))
            result = self._targets.start(request.target_id, target, frame, max_targets, request.box, request.point)
        except ValueError as error:
            self._reject(number, str(error))
            return None
        for other_number, other in list(self._pending.items()):
            if other_number < number and other.target_id == request.target_id:
                self._reject(other_number, "a later box for this id has replaced it")
        if number > self._last_started_number:
            self._last_started_number, self.last_started_id = number, request.target_id
        self._on_result(InitResult(self._pending.pop(number), result.box, "started"))
        return result

    def _reject(self, number: int, reason: str) -> None:
        request = self._pending.pop(number)
        logger.warning("rejected target %.60r: %s", request.target_id, reason)
        self._on_result(InitResult(request, None, reason))
