"""Each benchmark's own result files: writing ours, and reading anyone's."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.datasets.otb_metadata import SKIPPED_LINES
from siam_tracker_core.datasets.sequence import AnnotatedSequence, shift_boxes
from siam_tracker_core.evaluation.runs import STARTED, Run
from siam_tracker_core.evaluation.vot_binary import read_binary_regions
from siam_tracker_core.io.box_files import Regions, read_boxes, read_regions
from siam_tracker_core.io.text_files import read_numbers

_VOT_SUFFIXES = (".txt", ".bin")


class ResultLayout(ABC):
    """The paths and the format of one tracker's files in its directory."""

    @abstractmethod
    def get_box_file(self, directory: Path, sequence: AnnotatedSequence) -> Path: ...

    @abstractmethod
    def get_time_file(self, directory: Path, sequence: AnnotatedSequence) -> Path: ...

    @abstractmethod
    def read(self, directory: Path, sequence: AnnotatedSequence) -> list[Run]:
        """Each stored run. A missing file or a wrong count of lines is an error."""

    def list_files(self, directory: Path, sequence: AnnotatedSequence) -> list[Path]:
        """All that `write` writes."""
        return [self.get_box_file(directory, sequence), self.get_time_file(directory, sequence)]

    def write(self, directory: Path, sequence: AnnotatedSequence, run: Run) -> None:
        _write_lines(self.get_box_file(directory, sequence), self._format_box_lines(sequence, run))
        if run.seconds is not None:
            _write_lines(self.get_time_file(directory, sequence), [f"{seconds:.6f}" for seconds in run.seconds])

    def _format_box_lines(self, sequence: AnnotatedSequence, run: Run) -> list[str]:
        return _format_boxes(shift_boxes(run.boxes, sequence.origin))


@dataclass(frozen=True)
class FilePerSequence(ResultLayout):
    """`<name>.txt` and `times/<name>_time.txt`: OTB, LaSOT and a user's own clips."""

    marks_lost: bool = False  # write NaN where the target is lost, in place of the last estimate
    truncates_extra_lines: bool = False  # LaSOT's toolkit does, because one of its sequences has more images than boxes

    def get_box_file(self, directory: Path, sequence: AnnotatedSequence) -> Path:
        return directory / f"{sequence.name}.txt"

    def get_time_file(self, directory: Path, sequence: AnnotatedSequence) -> Path:
        return directory / "times" / f"{sequence.name}_time.txt"

    def read(self, directory: Path, sequence: AnnotatedSequence) -> list[Run]:
        path = self._find_box_file(directory, sequence)
        boxes = shift_boxes(read_boxes(path), -sequence.origin)
        if sequence.skipped_image_count and len(boxes) == len(sequence) + SKIPPED_LINES.get(sequence.name, 0):
            boxes = boxes[-len(sequence) :]  # The got10k toolkit also runs the frames that OTB's protocol skips.
        if self.truncates_extra_lines:
            boxes = boxes[: len(sequence)]
        return [_create_run(path, sequence, boxes)]

    def _format_box_lines(self, sequence: AnnotatedSequence, run: Run) -> list[str]:
        return _format_boxes(shift_boxes(run.reported_boxes if self.marks_lost else run.boxes, sequence.origin))

    def _find_box_file(self, directory: Path, sequence: AnnotatedSequence) -> Path:
        expected = self.get_box_file(directory, sequence)
        if expected.is_file():
            return expected
        # Other toolkits spell OTB's names as jogging_1, Jogging.1 and, for its only target, Human4.
        name = sequence.name.lower()
        spellings = {name, re.sub(r"-(\d)$", r".\1", name), re.sub(r"-(\d)$", r"_\1", name)}
        spellings.add(name.replace("human4-2", "human4"))
        matches = [
            p for p in directory.iterdir() if p.stem.lower() in spellings and p.suffix.lower() in (".txt", ".csv")
        ]
        if len(matches) > 1:
            raise ValueError(f"{matches[0]} and {matches[1].name} are both results for {sequence.name}; keep one")
        if not matches:
            raise FileNotFoundError(f"{expected} is missing: every sequence needs a result")
        return matches[0]


@dataclass(frozen=True)
class DirectoryPerSequence(ResultLayout):
    """`<name>/<name>_001.txt`, `_002.txt` and so on for repeated runs, and `<name>_time.txt`: GOT-10k."""

    experiment: str = ""  # a directory between the tracker's and the sequences'
    suffixes: tuple[str, ...] = (".txt",)  # of the box files that it reads

    def get_box_file(self, directory: Path, sequence: AnnotatedSequence) -> Path:
        return directory / self.experiment / sequence.name / f"{sequence.name}_001.txt"

    def get_time_file(self, directory: Path, sequence: AnnotatedSequence) -> Path:
        return self.get_box_file(directory, sequence).with_name(f"{sequence.name}_time.txt")

    def read(self, directory: Path, sequence: AnnotatedSequence) -> list[Run]:
        first = self.get_box_file(directory.parent if directory.name == self.experiment else directory, sequence)
        if not any(first.with_suffix(suffix).is_file() for suffix in self.suffixes):
            raise FileNotFoundError(f"{first} is missing: every sequence needs a result")
        repeat = re.compile(re.escape(sequence.name) + r"_\d{3}")
        # A run in both formats counts once: `.txt` sorts last, and vot-toolkit prefers it too.
        paths = {path.stem: path for path in sorted(first.parent.iterdir()) if path.suffix in self.suffixes}
        return [self._read_run(path, sequence) for stem, path in paths.items() if repeat.fullmatch(stem)]

    def _read_run(self, path: Path, sequence: AnnotatedSequence) -> Run:
        return _create_run(path, sequence, shift_boxes(read_boxes(path), -sequence.origin))


@dataclass(frozen=True)
class VotBaseline(DirectoryPerSequence):
    """The same under `baseline/`, with codes in place of the boxes around each reset."""

    experiment: str = "baseline"
    suffixes: tuple[str, ...] = _VOT_SUFFIXES

    def _format_box_lines(self, sequence: AnnotatedSequence, run: Run) -> list[str]:
        lines = super()._format_box_lines(sequence, run)
        if run.codes is None:
            return lines
        return [line if np.isnan(code) else f"{code:.0f}" for line, code in zip(lines, run.codes, strict=True)]

    def _read_run(self, path: Path, sequence: AnnotatedSequence) -> Run:
        regions = _read_vot_regions(path, sequence)
        run = _create_run(path, sequence, regions.boxes)
        if regions.codes is None or STARTED not in regions.codes:
            raise ValueError(f"{path} has no line '1': VOT's scores need a run with resets, not a single pass")
        return Run(run.boxes, run.found, codes=regions.codes, polygons=regions.polygons)


@dataclass(frozen=True)
class VotLongTerm(DirectoryPerSequence):
    """The same under `longterm/`, with `<name>_001_confidence.value` beside the boxes."""

    experiment: str = "longterm"
    suffixes: tuple[str, ...] = _VOT_SUFFIXES

    def list_files(self, directory: Path, sequence: AnnotatedSequence) -> list[Path]:
        return [*super().list_files(directory, sequence), _get_confidence_file(self.get_box_file(directory, sequence))]

    def read(self, directory: Path, sequence: AnnotatedSequence) -> list[Run]:
        return super().read(directory, sequence)[:1]  # The protocol has a single run.

    def write(self, directory: Path, sequence: AnnotatedSequence, run: Run) -> None:
        super().write(directory, sequence, run)
        if run.confidence is not None:
            values = [f"{value:.6f}" for value in run.confidence[1:]]
            _write_lines(_get_confidence_file(self.get_box_file(directory, sequence)), ["", *values])

    def _format_box_lines(self, sequence: AnnotatedSequence, run: Run) -> list[str]:
        start = int(sequence.visible.argmax())
        return ["0"] * start + ["1"] + super()._format_box_lines(sequence, run)[start + 1 :]

    def _read_run(self, path: Path, sequence: AnnotatedSequence) -> Run:
        run = _create_run(path, sequence, shift_boxes(_read_vot_regions(path, sequence).boxes, -sequence.origin))
        confidence = read_numbers(_get_confidence_file(path))
        if len(confidence) == len(sequence) - 1:  # Line 1 is blank.
            confidence = np.concatenate([[np.nan], confidence])
        if len(confidence) != len(sequence):
            raise ValueError(f"{_get_confidence_file(path)} has {len(confidence)} values, expected {len(sequence) - 1}")
        return Run(run.boxes, run.found, confidence)


def _read_vot_regions(path: Path, sequence: AnnotatedSequence) -> Regions:
    return read_binary_regions(path, len(sequence)) if path.suffix == ".bin" else read_regions(path)


def _get_confidence_file(box_file: Path) -> Path:
    return box_file.with_name(f"{box_file.stem}_confidence.value")


def _create_run(path: Path, sequence: AnnotatedSequence, boxes: Float64Array) -> Run:
    if len(boxes) != len(sequence):
        raise ValueError(f"{path} has {len(boxes)} lines of results, but {sequence.name} has {len(sequence)} frames")
    return Run(boxes, ~np.isnan(boxes[:, 0]))


def _format_boxes(boxes: Float64Array) -> list[str]:
    return [f"{x:.4f},{y:.4f},{width:.4f},{height:.4f}" for x, y, width, height in boxes.tolist()]


def _write_lines(path: Path, lines: list[str]) -> None:
    write_text(path, "\n".join(lines))


def write_text(path: Path, text: str) -> None:
    """Atomically, in UTF-8, with a final newline."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8", newline="\n")
