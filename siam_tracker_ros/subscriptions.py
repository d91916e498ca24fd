"""A subscription that queues its messages, and can adapt to its publishers."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# SubscriptionEventCallbacks's own module has another name on each distribution.
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import Image

MATCH_PERIOD_S = 0.2

logger = logging.getLogger(__name__)


class _Profile(NamedTuple):
    message_type: Any
    is_reliable: bool
    is_transient_local: bool

    def __str__(self) -> str:
        reliability = "reliable" if self.is_reliable else "best effort"
        durability = "transient local" if self.is_transient_local else "volatile"
        return f"{self.message_type.__name__}, {reliability}, {durability}"


class QueuedSubscription:
    """Starts reliable and volatile, with the first of `types`. Raw images are taken as `image_type`.

    A queue of one would give the newest image too, but would hide the others from the counts and from a late box.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        types: Sequence[Any],
        depth: int,
        on_message: Callable[[], None] = lambda: None,
        image_type: Any = Image,
        callback_group: Any = None,
    ) -> None:
        self._node, self._name, self._on_message = node, name, on_message
        self._image_type, self._callback_group = image_type, callback_group
        self._types = {f"{each.__module__.partition('.')[0]}/msg/{each.__name__}": each for each in types}
        self._published_types: list[str] = []
        self.depth = depth
        self.queue: deque[tuple[int, Any]] = deque(maxlen=depth)  # each message, after its send time in nanoseconds
        self.topic: str = node.resolve_topic_name(name)
        self.lost_count = 0  # in transit, as far as the middleware can tell
        self._subscribe(_Profile(types[0], is_reliable=True, is_transient_local=False))

    def pop_messages(self) -> list[Any]:
        """The oldest first."""
        return [self.queue.popleft()[1] for _ in range(len(self.queue))]

    def match_publishers(self) -> None:
        """Takes the publishers' type and QoS. Call it every MATCH_PERIOD_S.

        No fixed QoS would do: a reliable subscription gets nothing from a best-effort camera, and a best-effort one
        loses most large images.
        """
        publishers = self._node.get_publishers_info_by_topic(self._name)
        self._published_types = [each.topic_type for each in publishers]
        usable = [each for each in publishers if each.topic_type in self._types]
        if not usable:
            return
        profile = _Profile(
            self._types[min(each.topic_type for each in usable)],
            all(each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in usable),
            all(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in usable),
        )
        if profile != self._profile:
            self.close()
            self._subscribe(profile)
            logger.info("%s: now subscribed as %s, to match its publisher", self.topic, profile)

    def describe(self) -> str:
        """The topic, its QoS and its publishers' types, for a user whose messages do not arrive."""
        types = ", ".join(sorted(set(self._published_types)))
        return f"{self.topic} (subscribed as {self._profile}; {f'published as {types}' if types else 'no publisher'})"

    def close(self) -> None:
        self._node.destroy_subscription(self.subscription)
        del self.subscription  # Fast DDS keeps a topic's type for as long as anything refers to it
        self.queue.clear()

    def _subscribe(self, profile: _Profile) -> None:
        qos = QoSProfile(
            depth=self.depth,
            reliability=ReliabilityPolicy.RELIABLE if profile.is_reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if profile.is_transient_local else DurabilityPolicy.VOLATILE,
        )
        self._profile = profile
        self.subscription: Subscription = self._node.create_subscription(
            self._image_type if profile.message_type is Image else profile.message_type,
            self._name,
            # Humble passes no message info to a callback.
            self._enqueue_with_info if hasattr(Subscription, "CallbackType") else self._enqueue,
            qos,
            callback_group=self._callback_group,
            event_callbacks=SubscriptionEventCallbacks(message_lost=self._count_lost, use_default_callbacks=False),
        )

    def _enqueue_with_info(self, message: Any, info: Any) -> None:
        self._enqueue(message, info["source_timestamp"])

    def _enqueue(self, message: Any, send_time_ns: int = 0) -> None:
        self.queue.append((send_time_ns or time.time_ns(), message))
        self._on_message()

    def _count_lost(self, event: Any) -> None:
        self.lost_count += event.total_count_change
