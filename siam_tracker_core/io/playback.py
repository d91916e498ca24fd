"""Runs a tracker through a source's frames."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Sequence

from siam_tracker_core.common.geometry import validate_box
from siam_tracker_core.common.result import Result
from siam_tracker_core.io.box_selection import select_box
from siam_tracker_core.io.frame_source import SourceFrame
from siam_tracker_core.io.prompts import Prompt, check_prompt_range
from siam_tracker_core.tracking.tracker import MultiTracker

Results = dict[int, Result]


def track_frames(
    tracker: MultiTracker[int], frames: Iterable[SourceFrame], prompts: Sequence[Prompt]
) -> Generator[tuple[SourceFrame, Results], None, None]:
    """Each frame with its results. Without `prompts`, the user selects target 0 in the first frame with the mouse.

    `prompts` are sorted by frame. One whose frame is corrupt or dropped applies to the next.
    """
    pending, frame, is_validated = deque(prompts), None, False
    for frame in frames:
        if not is_validated:  # all at once, so that a late box does not end a long run
            for prompt in prompts:
                validate_box(prompt.box, frame.image.shape[1], frame.image.shape[0])
            is_validated = True
        if not prompts and not tracker.ids:
            pending.append(Prompt(0, frame.number, select_box(frame.image)))
        boxes = {}
        while pending and pending[0].frame_number <= frame.number:
            prompt = pending.popleft()
            boxes[prompt.target_id] = prompt.box
        results = tracker.update(frame.image, [key for key in tracker.ids if key not in boxes], time_s=frame.time_s)
        for target_id, box in boxes.items():
            results[target_id] = tracker.init(target_id, frame.image, box, time_s=frame.time_s)
        yield frame, dict(sorted(results.items()))
    if frame is None:
        raise ValueError("the source has no usable frame in that range")
    check_prompt_range(pending, 0, frame.number)
