"""Sends Python's `logging` to the ROS logger, at a limited rate."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, field
from typing import Any

WINDOW_S = 5.0
MAX_LINES_PER_WINDOW = 8


@dataclass
class _Window:
    start_s: float
    texts: set[str] = field(default_factory=set)


class RateLimit(logging.Filter):
    """In each window, one logging call emits a few different lines, and none twice."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int], _Window] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        call, text, now_s = (record.pathname, record.lineno), record.getMessage(), time.monotonic()
        if call not in self._windows or now_s - self._windows[call].start_s >= WINDOW_S:
            self._windows[call] = _Window(now_s)
        texts = self._windows[call].texts
        if text in texts or len(texts) >= MAX_LINES_PER_WINDOW:
            return False
        texts.add(text)
        return True


class _RosHandler(logging.Handler):
    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        # rclpy rejects two severities from one call site.
        if record.levelno >= logging.CRITICAL:
            self._ros_logger.fatal(text)
        elif record.levelno >= logging.ERROR:
            self._ros_logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._ros_logger.warning(text)
        else:
            self._ros_logger.info(text)


def forward_logs(ros_logger: Any) -> None:
    handler = _RosHandler(ros_logger)
    handler.addFilter(RateLimit())
    for package in ("siam_tracker_core", "siam_tracker_ros"):
        logger = logging.getLogger(package)
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
