"""What every executable of this package does around its node: start, spin and stop cleanly."""

from __future__ import annotations

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from siam_tracker_ros.allocator import reuse_large_blocks
from siam_tracker_ros.log_bridge import forward_logs

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# Spins until the condition holds and returns True, or until a stop signal and returns False.
SpinUntil = Callable[[Callable[[], bool]], bool]

logger = logging.getLogger(__name__)


@contextmanager
def open_node(create_node: Callable[[], Node]) -> Iterator[tuple[Any, SpinUntil]]:
    """A ValueError is logged, and exits with status 1."""
    reuse_large_blocks()
    # rclpy's own handlers shut the context down under a running callback, whose next publish then raises.
    stop_event = threading.Event()
    _set_stop_handler(lambda *_: stop_event.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    executor = SingleThreadedExecutor()

    def spin_until(condition: Callable[[], bool]) -> bool:
        while not stop_event.is_set() and not condition():
            executor.spin_once()
        return not stop_event.is_set()

    with ExitStack() as cleanup:
        cleanup.callback(rclpy.try_shutdown)
        try:
            node = create_node()
            cleanup.callback(node.destroy_node)
            forward_logs(node.get_logger())
            executor.add_node(node)
            create_steady_timer(node, 0.25, lambda: None)  # Python handles a signal only when the executor wakes
            yield node, spin_until
        except ValueError as error:
            logger.critical("%s", error)
            raise SystemExit(1) from None
        finally:
            # `ros2 launch` repeats the terminal's SIGINT, which would kill an interpreter that has begun to exit.
            _set_stop_handler(signal.SIG_IGN)
            executor.shutdown()


def spin_node(create_node: Callable[[], Node]) -> None:
    with open_node(create_node) as (_, spin_until):
        spin_until(lambda: False)


def create_steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """It keeps running while simulated time is paused."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _set_stop_handler(handler: Any) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, handler)
