"""Takes messages without the executor, which visits every entity of the node to deliver a single one."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from std_msgs.msg import String

_CHECK_TIMEOUT_S = 2.0


class PolledCallbackGroup(ReentrantCallbackGroup):  # type: ignore[misc]
    """The executor ignores the subscriptions in this group, and still serves their QoS events."""

    def can_execute(self, entity: Any) -> bool:
        return not isinstance(entity, Subscription)


class Poller:
    """Waits on `subscriptions` and on the node's other entities. Valid until the node creates or destroys one."""

    def __init__(self, node: Node, subscriptions: Sequence[Subscription]) -> None:
        from rclpy.impl.implementation_singleton import rclpy_implementation

        self._pointers = [each.handle.pointer for each in subscriptions]
        handles = [[each.handle for each in kind] for kind in (node.subscriptions, node.timers, node.services)]
        self._wait_set = rclpy_implementation.WaitSet(
            len(handles[0]), 0, len(handles[1]), 0, len(handles[2]), 0, node.context.handle
        )
        adders = (self._wait_set.add_subscription, self._wait_set.add_timer, self._wait_set.add_service)
        self._entries = [(add, handle) for add, kind in zip(adders, handles, strict=True) for handle in kind]

    def wait(self, timeout_s: float) -> tuple[list[int], bool]:
        """The indices of the subscriptions that have messages, and whether the executor has work."""
        self._wait_set.clear_entities()
        for add, handle in self._entries:
            add(handle)
        self._wait_set.wait(round(timeout_s * 1e9))
        get_ready = self._wait_set.get_ready_entities
        ready = get_ready("subscription")
        indices = [index for index, pointer in enumerate(self._pointers) if pointer in ready]
        return indices, len(ready) > len(indices) or bool(get_ready("timer") or get_ready("service"))


def take_message(subscription: Subscription) -> tuple[int, Any] | None:
    """The time at which the oldest queued message was sent, in nanoseconds, and that message."""
    with subscription.handle:
        taken = subscription.handle.take_message(subscription.msg_type, False)
    return (taken[1]["source_timestamp"], taken[0]) if taken else None


def check_polling(node: Node) -> None:
    """Raises an exception unless a message to a hidden topic comes back through `Poller` and `take_message`."""
    qos, probe = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL), String(data="probe")
    topic, group = "~/_polling_check", PolledCallbackGroup()
    publisher = node.create_publisher(String, topic, qos)
    subscription = node.create_subscription(String, topic, lambda _: None, qos, callback_group=group)
    try:
        publisher.publish(probe)
        poller, deadline_s = Poller(node, [subscription]), time.monotonic() + _CHECK_TIMEOUT_S
        while not poller.wait(_CHECK_TIMEOUT_S)[0]:
            if time.monotonic() > deadline_s:
                raise RuntimeError(f"no message came back within {_CHECK_TIMEOUT_S:g} s")
        taken = take_message(subscription)
        if taken is None or not isinstance(taken[0], int) or taken[1] != probe:
            raise RuntimeError("a message changed in a round trip")
    finally:
        node.destroy_subscription(subscription)
        node.destroy_publisher(publisher)
