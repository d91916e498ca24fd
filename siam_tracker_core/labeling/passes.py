"""One pass of the tracker from a box through frames, forwards or backwards, with a journal from which it resumes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box
from siam_tracker_core.common.result import Result, State
from siam_tracker_core.io.images import format_frame_name, write_mask
from siam_tracker_core.io.prefetching import prefetch_frames
from siam_tracker_core.io.progress import show_progress
from siam_tracker_core.io.prompts import Prompt
from siam_tracker_core.labeling.clip_directory import ClipDirectory, ClipFrame
from siam_tracker_core.tracking.tracker import MultiTracker

# On resuming, at most this many frames after the last reliable one are tracked again, to restore the lost state.
MAX_REPLAYED_COUNT = 5


class Label(NamedTuple):
    """One target in one frame. DOUBTFUL means unsure, and LOST means absent."""

    box: Box
    score: float
    state: State
    mask_path: Path | None = None


class PassRunner:
    def __init__(self, tracker: MultiTracker[int], clip: ClipDirectory) -> None:
        self._tracker, self._clip = tracker, clip

    def get_progress_path(self, *key: object) -> Path:
        """A name for work that depends on `key`, the model and its settings."""
        digest = hashlib.sha256(json.dumps([self._tracker.fingerprint, key], sort_keys=True).encode()).hexdigest()
        return self._clip.progress_directory / digest[:16]

    def run_pass(self, prompt: Prompt, frames: Sequence[ClipFrame]) -> Iterator[tuple[ClipFrame, Label]]:
        """`frames` begin with the prompt's and lead away from it. Labels in the journal are not computed again."""
        is_backward = frames[-1].number < frames[0].number
        journal = _Journal(self.get_progress_path(prompt.frame_number, prompt.box, is_backward))
        title = f"target {prompt.target_id}, {'backwards' if is_backward else 'forwards'}"
        is_tracker_current = False
        numbers = [frame.number for frame in frames if frame.number not in journal.labels]
        with closing(prefetch_frames(map(self._clip.read_frame, numbers))) as images:
            for index, frame in enumerate(show_progress(frames, len(frames), title)):
                if frame.number in journal.labels:
                    is_tracker_current = False
                else:
                    if index == 0:
                        result = self._tracker.init(0, next(images), prompt.box, time_s=0.0)
                    else:
                        if not is_tracker_current:
                            self._restore_tracker(prompt, frames[:index], journal.labels)
                        result = self._update_tracker(next(images), frame, frames[0])
                    journal.append(frame.number, result)
                    is_tracker_current = True
                yield frame, journal.labels[frame.number]

    def _update_tracker(self, image: Image, frame: ClipFrame, start: ClipFrame) -> Result:
        return self._tracker.update(image, [0], abs(frame.time_s - start.time_s))[0]

    def _restore_tracker(self, prompt: Prompt, frames: Sequence[ClipFrame], labels: dict[int, Label]) -> None:
        """Starts on the prompt, which defines the target's identity, and moves to the last reliable one of `frames`."""
        reliable = [index for index, frame in enumerate(frames) if labels[frame.number].state is State.TRACKING]
        index = reliable[-1] if reliable else 0
        number, time_s = frames[index].number, abs(frames[index].time_s - frames[0].time_s)
        self._tracker.init(0, self._clip.read_frame(prompt.frame_number), prompt.box, time_s=time_s)
        if index:
            self._tracker.correct(0, self._clip.read_frame(number), labels[number].box)
        for frame in frames[index + 1 :][-MAX_REPLAYED_COUNT:]:
            self._update_tracker(self._clip.read_frame(frame.number), frame, frames[0])


class _Journal:
    """A directory with a line of JSON and a mask file for each frame."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._path = directory, directory / "labels.jsonl"
        self.labels: dict[int, Label] = {}
        for line in self._path.read_bytes().splitlines() if self._path.is_file() else ():
            with suppress(ValueError):  # the line that an interruption truncated
                self._add_label(*json.loads(line))

    def append(self, number: int, result: Result) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        mask = result.mask
        if mask is not None:
            write_mask(self._get_mask_path(number), mask)
        record = (
            number,
            [float(value) for value in result.box],
            float(result.score),
            result.state.value,
            mask is not None,
        )
        with self._path.open("a") as file:
            file.write("\n" + json.dumps(record))  # the line break first, to end a truncated line
        self._add_label(*record)

    def _add_label(self, number: int, box: list[float], score: float, state: str, has_mask: bool) -> None:
        x, y, width, height = box
        mask_path = self._get_mask_path(number) if has_mask else None
        self.labels[number] = Label((x, y, width, height), score, State(state), mask_path)

    def _get_mask_path(self, number: int) -> Path:
        return self._directory / format_frame_name(number, ".png")
