"""Tracking on a live stream, where frames queue up, time jumps, and boxes arrive early or late."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from siam_tracker_core.common.result import Result, State
from siam_tracker_core.imaging.messages import ImageMessage
from siam_tracker_core.imaging.pixel_formats import CameraFrame
from siam_tracker_core.streaming.association import Detection
from siam_tracker_core.streaming.catch_up import catch_up
from siam_tracker_core.streaming.frame_buffer import FrameBuffer, StampedFrame
from siam_tracker_core.streaming.fusion import DetectionFusion
from siam_tracker_core.streaming.init_requests import InitQueue, InitRequest, InitResult
from siam_tracker_core.streaming.options import StreamOptions
from siam_tracker_core.streaming.prediction import NccPredictor
from siam_tracker_core.streaming.targets import TargetTable
from siam_tracker_core.tracking.tracker import MultiTracker

logger = logging.getLogger(__name__)


class FrameResults(NamedTuple):
    """A target that is still catching up is not in `results`."""

    header: Any
    frame: CameraFrame
    results: dict[str, Result]
    labels: dict[str, str]
    last_started_id: str  # of the last successful init request; empty once that target is removed

    @property
    def found(self) -> dict[str, Result]:
        return {key: result for key, result in self.results.items() if result.found}


class StreamTracker:
    """Takes image messages, init requests and detections in any order. Invalid input is logged and loses no track."""

    def __init__(
        self,
        tracker: MultiTracker[str],
        options: StreamOptions,
        on_init_result: Callable[[InitResult], None] = lambda _: None,
    ) -> None:
        self.tracker, self.options = tracker, options
        self._frames, self._targets = FrameBuffer(), TargetTable(tracker)
        self._init_queue = InitQueue(self._targets, self._frames, on_init_result)
        self._fusion = DetectionFusion(self._targets, self._frames)
        self.counts = self._frames.counts

    @property
    def lagging_ids(self) -> list[str]:
        return [key for key, target in self._targets.items() if target.catch_up_lag]

    @property
    def lost_ids(self) -> list[str]:
        return [key for key, target in self._targets.items() if target.lost_frame_count]

    def process_images(
        self, messages: Sequence[ImageMessage], on_tracks: Callable[[FrameResults], None] = lambda _: None
    ) -> FrameResults | None:
        """Tracks in the last valid message, and stores those before it.

        `on_tracks` is called once for that frame: after the network or, with `answer_early`, before it if every
        target has an NCC prediction.
        """
        frame, is_clock_reset = self._frames.add(messages)
        if frame is None:
            return None
        self._fusion.begin_frame(is_clock_reset)
        if is_clock_reset:
            self._targets.remove(self._targets, "the clock was reset")
        ids = [key for key, target in self._targets.items() if not target.catch_up_lag]
        predictions = self._predict(frame, ids)
        if predictions:
            on_tracks(self._collect_results(frame, predictions))
        results = self._targets.advance(frame, ids)
        results |= self._init_queue.serve_pending(self.options.max_targets)
        frame_results = self._collect_results(frame, results)
        if not predictions:
            on_tracks(frame_results)
        for target_id, result in frame_results.results.items():
            if self.options.answer_early and result.state is State.TRACKING:
                self._targets[target_id].predictor = NccPredictor(frame.frame, result)
        return frame_results

    def run_deferred_work(self, time_limit_s: float) -> None:
        """The work that no result waits for: detections that preceded their frame, catching up and trimming."""
        self._fusion.serve_pending(self.options)
        catch_up(self._targets, self._frames, time_limit_s)
        self._frames.trim(self.options.history_mb * 2**20)

    def start_target(self, request: InitRequest) -> None:
        self._init_queue.submit(request, self.options.max_targets)

    def remove_target(self, target_id: str | None) -> None:
        """None removes all. Pending init requests for the target are rejected."""
        canceled_count = self._init_queue.cancel(target_id, "it was removed before its image arrived")
        ids = [key for key in self._targets if target_id in (key, None)]
        if target_id is None:
            self._fusion.clear_pending()
        elif not ids and not canceled_count:
            logger.warning("cannot remove target %.60r: there is none with that id", target_id)
        self._targets.remove(ids, "by request")

    def add_detections(self, stamp_ns: int, detections: Sequence[Detection]) -> None:
        """All of a detector's boxes for one frame. An empty list counts too: it supports no track."""
        self._fusion.submit(stamp_ns, detections, self.options)

    def close(self) -> None:
        self._init_queue.cancel(None, "the tracker was deactivated")

    def _predict(self, frame: StampedFrame, ids: list[str]) -> dict[str, Result] | None:
        if len(self._init_queue):
            return None
        predictions = {}
        for target_id in ids:
            predictor = self._targets[target_id].predictor
            if not (predictor and (prediction := predictor.predict(frame.frame))):
                return None
            predictions[target_id] = prediction
        return predictions

    def _collect_results(self, frame: StampedFrame, results: dict[str, Result]) -> FrameResults:
        current = {key: result for key, result in results.items() if not self._targets[key].catch_up_lag}
        labels = {key: self._targets[key].label for key in current}
        last_id = self._init_queue.last_started_id
        # After a removal, a detector may start another object under the same id.
        is_requested = last_id in self._targets and self._targets[last_id].evidence is None
        return FrameResults(frame.message.header, frame.frame, current, labels, last_id if is_requested else "")
