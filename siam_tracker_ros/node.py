"""The lifecycle of the node `siam_tracker`: configuring loads the model, and activating connects the topics."""

from __future__ import annotations

import logging

from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from siam_tracker_core import Model
from siam_tracker_core.backends import BackendUnavailableError
from siam_tracker_core.common.errors import format_error
from siam_tracker_ros.allocator import release_free_memory
from siam_tracker_ros.parameters import Parameters
from siam_tracker_ros.pipeline import Pipeline
from siam_tracker_ros.publishers import Publishers
from siam_tracker_ros.rclpy_internals import FastPaths, detect_fast_paths
from siam_tracker_ros.rclpy_internals.node_access import reject_invalid_transitions

logger = logging.getLogger(__name__)


class TrackerNode(LifecycleNode):  # type: ignore[misc]
    """The transitions log their own exceptions, because rclpy discards them."""

    def __init__(self) -> None:
        super().__init__("siam_tracker")
        self._model: Model | None = None
        self._pipeline: Pipeline | None = None
        reject_invalid_transitions(self)

    def start(self) -> None:
        """Raises a ValueError for an invalid parameter, or if `autostart` fails."""
        self._options = Parameters(self, on_change=self._apply_parameters)
        self._outputs = Publishers(self)
        self._fast_paths = detect_fast_paths(self) if self._options.values.fast_paths else FastPaths()
        if self._options.values.autostart:
            for trigger, state in ((self.trigger_configure, "configured"), (self.trigger_activate, "activated")):
                if trigger() != TransitionCallbackReturn.SUCCESS:
                    raise ValueError(f"stopping, since the node could not be {state}")

    def stop(self) -> None:
        if self._model:
            self.trigger_shutdown()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        values = self._options.values
        try:
            model = Model(values.model, values.backend, values.threads)
            self._options.declare_tracking(model.bundle.tracking)
        except Exception as error:
            is_expected = isinstance(error, ValueError | OSError | BackendUnavailableError)
            message = "cannot configure with model %r and backend %r: %s"
            logger.error(message, values.model, values.backend, error, exc_info=not is_expected)
            return TransitionCallbackReturn.FAILURE
        self._model = model
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._model
        try:
            self._pipeline = Pipeline(self, self._model, self._options, self._outputs, self._fast_paths)
        except Exception as error:
            logger.error("cannot activate: %s: %s", type(error).__name__, format_error(error))
            return TransitionCallbackReturn.FAILURE
        logger.info("ready: images on %s, boxes on %s", *map(self.resolve_topic_name, ("image", "~/init")))
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._pipeline:
            self._pipeline.close()
        self._pipeline = None
        release_free_memory()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._model = None
        self._options.undeclare_tracking()
        release_free_memory()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _apply_parameters(self) -> None:
        if self._pipeline:
            self._pipeline.apply_parameters()
