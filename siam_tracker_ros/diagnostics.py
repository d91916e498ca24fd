"""The node's report on `/diagnostics`: once a second, and at once when its level changes."""

from __future__ import annotations

import logging
import math
import time
from collections import deque
from statistics import median
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from siam_tracker_core.streaming.stream_tracker import StreamTracker
from siam_tracker_ros.conversions import create_key_values
from siam_tracker_ros.rclpy_internals import FastPaths
from siam_tracker_ros.subscriptions import QueuedSubscription

_REPORT_PERIOD_S = 1.0
_MIN_REPORT_INTERVAL_S = 0.05
_STALL_PERIOD_COUNT = 4
_MIN_STALL_S = 0.15  # scheduling alone can delay a fast camera by several periods
_INTERVAL_COUNT = 15
_MIN_INTERVAL_COUNT = 3

logger = logging.getLogger(__name__)


class StallDetector:
    """Learns a topic's period from its arrival times."""

    def __init__(self, start_s: float) -> None:
        self.last_arrival_s, self.has_received = start_s, False
        self._intervals_s: deque[float] = deque(maxlen=_INTERVAL_COUNT)

    def record_arrival(self, time_s: float) -> None:
        if self.has_received:
            self._intervals_s.append(time_s - self.last_arrival_s)
        self.last_arrival_s, self.has_received = time_s, True

    def is_stalled(self, time_s: float, timeout_s: float) -> bool:
        """After a few periods without a message, and after `timeout_s` at the latest."""
        period_s = median(self._intervals_s) if len(self._intervals_s) >= _MIN_INTERVAL_COUNT else math.inf
        return time_s - self.last_arrival_s >= min(max(_STALL_PERIOD_COUNT * period_s, _MIN_STALL_S), timeout_s)


class _Timing(NamedTuple):
    end_s: float
    processing_ms: float
    latency_ms: float | None


class DiagnosticsReporter:
    def __init__(
        self,
        node: Node,
        publisher: Any,
        stream: StreamTracker,
        camera: QueuedSubscription,
        depth: QueuedSubscription,
        fast_paths: FastPaths,
    ) -> None:
        self._node, self._publisher, self._stream, self._fast_paths = node, publisher, stream, fast_paths
        self._camera, self._depth = camera, depth
        self._last_report_s = self._last_warning_s = self._last_period_s = time.monotonic()
        self._camera_stall, self._depth_stall = StallDetector(self._last_report_s), StallDetector(self._last_report_s)
        self._timings: deque[_Timing] = deque()
        self._last_level, self._transport_error = DiagnosticStatus.OK, ""
        self._last_bad_count = self._last_lost_count = 0

    def record_tracks(self, start_s: float, stamp_ns: int) -> None:
        """Call once a frame's tracks are published. The latency counts from its stamp, if it has one."""
        now_s = time.monotonic()
        latency_ms = (self._node.get_clock().now().nanoseconds - stamp_ns) / 1e6 if stamp_ns else None
        self._timings.append(_Timing(now_s, (now_s - start_s) * 1e3, latency_ms))

    def update(self, poll_s: float, has_image: bool, has_depth: bool, position_error: str, timeout_s: float) -> None:
        """`poll_s` is when the queues were emptied: the time spent on their messages counts as no stall."""
        now_s = time.monotonic()
        for has_message, detector in ((has_image, self._camera_stall), (has_depth, self._depth_stall)):
            if has_message:
                detector.record_arrival(now_s)
        while self._timings and self._timings[0].end_s < now_s - _REPORT_PERIOD_S:
            self._timings.popleft()
        is_due = now_s - self._last_period_s >= _REPORT_PERIOD_S
        if is_due:
            self._last_period_s, self._transport_error = now_s, self._check_transport()
        level, summary = self._assess(poll_s, position_error, timeout_s)
        if is_due or (level != self._last_level and now_s - self._last_report_s >= _MIN_REPORT_INTERVAL_S):
            self._last_report_s, self._last_level = now_s, level
            self._publish(level, summary)

    def _check_transport(self) -> str:
        """What went wrong with the images since the last call."""
        bad_count, lost_count = self._stream.counts.bad, self._camera.lost_count
        error = ""
        if bad_count > self._last_bad_count:
            error = "bad images are being skipped"
        elif lost_count - self._last_lost_count > len(self._timings):
            error = f"most images are lost in transit: {self._camera.describe()}"
            logger.warning("%s", error)
        self._last_bad_count, self._last_lost_count = bad_count, lost_count
        return error

    def _assess(self, poll_s: float, position_error: str, timeout_s: float) -> tuple[bytes, str]:
        if self._camera_stall.is_stalled(poll_s, timeout_s):
            summary = f"no images for {poll_s - self._camera_stall.last_arrival_s:.1f} s on {self._camera.describe()}"
            if poll_s - max(self._last_warning_s, self._camera_stall.last_arrival_s) >= timeout_s:
                self._last_warning_s = poll_s
                logger.warning("%s", summary)
            return DiagnosticStatus.ERROR, summary
        if self._depth_stall.has_received and self._depth_stall.is_stalled(poll_s, timeout_s):
            silence_s = poll_s - self._depth_stall.last_arrival_s
            return DiagnosticStatus.WARN, f"no depth images for {silence_s:.1f} s on {self._depth.describe()}"
        if warning := self._transport_error or position_error or ("a target is lost" if self._stream.lost_ids else ""):
            return DiagnosticStatus.WARN, warning
        return DiagnosticStatus.OK, "tracking" if self._stream.tracker.ids else "waiting for a target"

    def _publish(self, level: bytes, summary: str) -> None:
        """Rates and times cover the last second, and counts the time since activation."""
        counts, backend = self._stream.counts, self._stream.tracker.model.backend
        values = {
            "rate_hz": f"{len(self._timings) / _REPORT_PERIOD_S:.1f}",
            "processing_ms": _format_median([each.processing_ms for each in self._timings]),
            "latency_ms": _format_median([each.latency_ms for each in self._timings if each.latency_ms is not None]),
            "frames_processed": counts.processed,
            "frames_skipped": counts.skipped,
            "frames_lost": self._camera.lost_count,
            "frames_bad": counts.bad,
            "backend": backend.name,
            "fast_paths": self._fast_paths,
            "targets": len(self._stream.tracker.ids),
            "lost_targets": ",".join(self._stream.lost_ids),
        }
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_name()}: tracking",
            message=summary,
            hardware_id=backend.description,
            values=create_key_values(values),
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)


def _format_median(values_ms: list[float]) -> str:
    return f"{median(values_ms):.2f}" if values_ms else ""
