"""Two things that a node cannot do through its public API. Each is skipped where rclpy has changed."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node

logger = logging.getLogger(__name__)


def get_override_names(node: Node) -> list[str]:
    """The parameters given at start-up, the undeclared ones included."""
    return list(getattr(node, "_parameter_overrides", ()))


def reject_invalid_transitions(node: Node) -> None:
    """rclpy ends the process when one is requested by its number, as when a manager configures an active node."""
    for service in node.services:
        if service.srv_type is ChangeState and hasattr(service, "callback"):
            service.callback = partial(_change_state, service.callback)


def _change_state(callback: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
    try:
        return callback(request, response)
    except RuntimeError:  # the base class of rclpy's RCLError
        logger.warning("rejected lifecycle transition %d: it does not start from this state", request.transition.id)
        response.success = False
        return response
