"""The directory of one labelled recording, and the extraction of its frames."""

from __future__ import annotations

import json
import math
import os
import shutil
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.datasets.provenance import PROVENANCE_FILE, read_provenance
from siam_tracker_core.io.frame_source import DEFAULT_FPS, FrameSource, PendingFrame
from siam_tracker_core.io.images import format_frame_name, read_image, write_image
from siam_tracker_core.io.prefetching import prefetch_frames
from siam_tracker_core.io.progress import show_progress
from siam_tracker_core.io.text_files import read_text

BOX_FILE = "groundtruth.csv"


@dataclass(frozen=True)
class Sampling:
    """Which frames of which recording a clip holds."""

    source: str  # an absolute path
    topic: str | None = None
    first: int = 0
    end: int | None = None
    fps: float | None = None  # None keeps every frame


class ClipFrame(NamedTuple):
    number: int  # in the source
    time_s: float


class ClipDirectory:
    """Each file appears whole or not at all, so a run can be interrupted anywhere."""

    def __init__(self, path: Path, sampling: Sampling, source: FrameSource) -> None:
        """Raises if `path` holds anything but labels of the same frames."""
        self.path, self.progress_directory = path, path / ".progress"
        self._sampling, self._source = sampling, source
        size = Path(sampling.source).stat().st_size if Path(sampling.source).is_file() else None
        self.source_record = {**asdict(sampling), "frame_count": source.frame_count, "bytes": size}
        self.earlier_record: dict[str, Any] = {}
        if read_provenance(path):
            self.earlier_record = json.loads(read_text(path / PROVENANCE_FILE))
            earlier = self.earlier_record.get("frames", {})
            changed = [key for key, value in self.source_record.items() if earlier.get(key) != value]
            if changed and not self.has_labels:
                self.discard()
                self.earlier_record = {}
            elif changed:
                raise ValueError(
                    f"{path} holds labels made with {changed[0]} {earlier.get(changed[0])}, "
                    f"not {self.source_record[changed[0]]}: choose another --name, or delete it"
                )
        elif path.exists() and (path.is_file() or any(path.glob("[!.]*"))):
            raise ValueError(f"{path} holds other files than labels: choose another --out or --name")

    @property
    def has_labels(self) -> bool:
        """Whether it holds more than extracted frames: finished labels, or the journal of a pass."""
        return "boxes" in self.earlier_record or any(self.progress_directory.glob("*/*.jsonl"))

    def get_frame_path(self, number: int) -> Path:
        return self.path / "frames" / format_frame_name(number, ".jpg")

    def read_frame(self, number: int) -> Image:
        return read_image(self.get_frame_path(number))

    def extract_frames(self, required_numbers: Collection[int]) -> list[ClipFrame]:
        """Stores the sampled frames and the required ones as JPEG files, unless an earlier run has."""
        index_path = self.progress_directory / "frames.json"
        frames = [ClipFrame(*each) for each in read_progress_file(index_path, [])]
        numbers = {frame.number for frame in frames}
        if frames and numbers.issuperset(required_numbers) and all(map(self._is_extracted, numbers)):
            return frames

        sampling, source, frames = self._sampling, self._source, []
        is_sampled = create_sampler(sampling.fps)

        def needs_extraction(frame: PendingFrame) -> bool:
            time_s = frame.number / DEFAULT_FPS if frame.time_s is None else frame.time_s
            is_extracted = self._is_extracted(frame.number)
            if is_selected := is_sampled(time_s) or frame.number in required_numbers or is_extracted:
                frames.append(ClipFrame(frame.number, time_s))
            return is_selected and not is_extracted

        with closing(prefetch_frames(source.read_frames(sampling.first, sampling.end, needs_extraction))) as decoded:
            for frame in show_progress(decoded, None, "extracting"):
                with write_atomically(self.get_frame_path(frame.number)) as temporary_path:
                    write_image(temporary_path, frame.image)
        frames = [frame for frame in frames if self._is_extracted(frame.number)]  # a corrupt one is not
        write_progress_file(index_path, frames)
        return frames

    def discard(self) -> None:
        """Deletes what an unfinished run has written."""
        for directory in (self.path / "frames", self.progress_directory):
            shutil.rmtree(directory, ignore_errors=True)
        (self.path / PROVENANCE_FILE).unlink()
        with suppress(OSError):
            self.path.rmdir()

    def _is_extracted(self, number: int) -> bool:
        path = self.get_frame_path(number)
        return path.is_file() and path.stat().st_size > 0


def get_clip_name(source: Path) -> str:
    path = Path(os.path.abspath(source.parent if source.name == "metadata.yaml" else source))
    return path.name if path.is_dir() else Path(path.name.removesuffix(".zstd")).stem


def create_sampler(fps: float | None) -> Callable[[float], bool]:
    """A predicate that is called with each frame's time in turn, and accepts the first in each period of 1 / `fps`."""
    start_s, last_period = None, None

    def is_sampled(time_s: float) -> bool:
        nonlocal start_s, last_period
        if fps is None:
            return True
        start_s = time_s if start_s is None else start_s
        # The offset keeps jitter in the timestamps from moving a frame across a period's boundary.
        period, previous_period = math.floor((time_s - start_s) * fps + 0.05), last_period
        last_period = period
        return period != previous_period

    return is_sampled


def read_progress_file(path: Path, default: Any) -> Any:
    """`default` if the JSON file is missing or corrupt, so that its work is done again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return default


def write_progress_file(path: Path, value: object) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(value))
