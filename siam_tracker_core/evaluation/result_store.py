"""Stores a tracker's results, so that a run resumes and never reuses those of a different configuration."""

import hashlib
import json
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.benchmarks import Benchmark
from siam_tracker_core.evaluation.result_files import write_text
from siam_tracker_core.evaluation.runs import Run
from siam_tracker_core.io.text_files import read_text

FORMAT_VERSION = 1
_MANIFEST = "run.json"
_PACKAGE = Path(__file__).parents[1]
# The source that determines a run's boxes, from decoding a frame to the tracker's output.
_TRACKING_SOURCES = (
    "backends",
    "bundle.py",
    "common",
    "datasets",
    "imaging",
    "inference",
    "io",
    "nn",
    "tracking",
    "evaluation/runs.py",
    "evaluation/baselines.py",
)


@dataclass(frozen=True)
class ResultStore:
    """The directory of one tracker on one dataset. Its name ends in a hash of everything that determines the boxes."""

    directory: Path
    benchmark: Benchmark

    @classmethod
    def open(
        cls, output_directory: Path, benchmark: Benchmark, dataset: Path, name: str, fingerprint: Mapping[str, object]
    ) -> "ResultStore":
        identity = {
            "format_version": FORMAT_VERSION,
            "benchmark": benchmark.name,
            "dataset": str(dataset.resolve()),
            "fingerprint": dict(fingerprint),
            "code": _compute_source_hash(),
            "versions": {"python": platform.python_version(), "numpy": np.__version__, "opencv": cv2.__version__},
        }
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        directory = output_directory / benchmark.name / "-".join([*re.findall(r"\w+", name[:60]), digest[:10]])
        (directory / ".finished").mkdir(parents=True, exist_ok=True)
        write_text(directory / _MANIFEST, json.dumps({"tracker": name, **identity}, indent=2))
        return cls(directory, benchmark)

    def is_finished(self, sequence: AnnotatedSequence, sequence_hash: str) -> bool:
        """Whether the sequence was run to its end, on the frames and ground truth with `sequence_hash`."""
        files = [self._get_marker_path(sequence), *self.benchmark.layout.list_files(self.directory, sequence)]
        return all(path.is_file() for path in files) and files[0].read_text(encoding="utf-8") == sequence_hash

    def save(self, sequence: AnnotatedSequence, sequence_hash: str, run: Run) -> None:
        # The marker is removed first and written last, so an interruption never leaves a partial result that counts.
        self._get_marker_path(sequence).unlink(missing_ok=True)
        self.benchmark.layout.write(self.directory, sequence, run)
        self._get_marker_path(sequence).write_text(sequence_hash, encoding="utf-8")

    def _get_marker_path(self, sequence: AnnotatedSequence) -> Path:
        return self.directory / ".finished" / sequence.name


def compute_sequence_hash(sequence: AnnotatedSequence) -> str:
    """A hash of the ground truth and of each frame file's size. It fails if frames and boxes differ in number."""
    sizes = [path.stat().st_size for path in sequence.images or [sequence.frames_path]]
    return hashlib.sha256(sequence.boxes.tobytes() + np.array(sizes).tobytes()).hexdigest()


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """The contents of `run.json`; None for other toolkits' results."""
    path = directory / _MANIFEST
    if not (path.is_file() and (directory / ".finished").is_dir()):
        return None
    try:
        manifest: dict[str, Any] = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is corrupt: {error}") from None
    if (version := manifest.get("format_version") if isinstance(manifest, dict) else None) != FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}; this release reads {FORMAT_VERSION}")
    return manifest


def _compute_source_hash() -> str:
    """A version number would miss the edits of someone who is working on the tracker."""
    sources = [_PACKAGE / name for name in _TRACKING_SOURCES]
    paths = [path for path in _PACKAGE.rglob("*.py") if any(map(path.is_relative_to, sources))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()
