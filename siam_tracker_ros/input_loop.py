"""Empties the middleware's queues of all input topics, and then hands their messages over together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node

from siam_tracker_ros.process import create_steady_timer
from siam_tracker_ros.rclpy_internals import FastPaths
from siam_tracker_ros.rclpy_internals.polling import PolledCallbackGroup, Poller, take_message
from siam_tracker_ros.subscriptions import MATCH_PERIOD_S, QueuedSubscription

_MAX_IDLE_S = 0.05


class InputLoop:
    """Calls `process` when messages are queued, and at least every 50 ms. While that returns True, it does not wait.

    With polling, the executor runs only for timers, services and /clock.
    """

    def __init__(self, node: Node, fast_paths: FastPaths, process: Callable[[], bool]) -> None:
        self._node, self._fast_paths, self._process = node, fast_paths, process
        self._callback_group = PolledCallbackGroup() if fast_paths.can_poll else None
        self._commands: list[QueuedSubscription] = []
        self._streams: list[QueuedSubscription] = []
        self._is_busy, self._queued_count = False, 0
        self._guard = node.create_guard_condition(self._poll if fast_paths.can_poll else self._process_when_drained)
        self._timers = [
            create_steady_timer(node, MATCH_PERIOD_S, self._match_publishers),
            create_steady_timer(node, _MAX_IDLE_S, self._guard.trigger),
        ]
        self._guard.trigger()

    def add_stream(self, name: str, types: Sequence[Any], depth: int) -> QueuedSubscription:
        """A subscription that adapts to its publishers."""
        self._streams.append(self._subscribe(name, types, depth))
        return self._streams[-1]

    def add_command_topic(self, name: str, message_type: Any, depth: int) -> None:
        self._commands.append(self._subscribe(name, [message_type], depth))

    def pop_commands(self) -> list[Any]:
        """The messages of all command topics, in the order in which they were sent."""
        entries = [each.queue.popleft() for each in self._commands for _ in range(len(each.queue))]
        return [message for _, message in sorted(entries, key=lambda entry: entry[0])]

    def close(self) -> None:
        for subscription in (*self._commands, *self._streams):
            subscription.close()
        for timer in self._timers:
            self._node.destroy_timer(timer)
        self._node.destroy_guard_condition(self._guard)
        del self._process  # rclpy's entities keep this object in reference cycles, which must not hold its owner

    def _subscribe(self, name: str, types: Sequence[Any], depth: int) -> QueuedSubscription:
        return QueuedSubscription(
            self._node, name, types, depth, self._guard.trigger, self._fast_paths.image_type, self._callback_group
        )

    def _match_publishers(self) -> None:
        for stream in self._streams:
            stream.match_publishers()

    def _process_when_drained(self) -> None:
        """The executor takes one message of each topic in a cycle, so a cycle that adds none has emptied them all."""
        previous_count = self._queued_count
        self._queued_count = sum(len(each.queue) for each in (*self._commands, *self._streams))
        if self._queued_count == previous_count:
            self._queued_count = 0
            if not self._process():
                return
        self._guard.trigger()

    def _poll(self) -> None:
        subscriptions = [*self._commands, *self._streams]
        poller, is_executor_due = Poller(self._node, [each.subscription for each in subscriptions]), False
        while not is_executor_due:
            indices, is_executor_due = poller.wait(0 if self._is_busy else _MAX_IDLE_S)
            # A command may have arrived on one topic while a later one was taken from another.
            while indices and indices[0] < len(self._commands) and sum(map(_take_all, self._commands)):
                pass
            for index in indices:
                if index >= len(self._commands):
                    _take_all(subscriptions[index])
            self._is_busy = self._process()
        self._guard.trigger()


def _take_all(subscription: QueuedSubscription) -> int:
    """Fills the subscription's queue, and returns the number of messages taken."""
    start_count = len(subscription.queue)
    while len(subscription.queue) < subscription.depth and (entry := take_message(subscription.subscription)):
        subscription.queue.append(entry)
    return len(subscription.queue) - start_count
