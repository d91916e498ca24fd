"""Writes the finished labels as a clip that `train` and `eval` read."""

from __future__ import annotations

import csv
import hashlib
import itertools
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.common.result import State
from siam_tracker_core.io.box_files import RESULT_COLUMNS, UNSCORED_BOX
from siam_tracker_core.io.images import write_image
from siam_tracker_core.io.writers import format_result, format_time
from siam_tracker_core.labeling.clip_directory import (
    BOX_FILE,
    ClipDirectory,
    ClipFrame,
    read_progress_file,
    write_progress_file,
)
from siam_tracker_core.labeling.contact_sheet import draw_contact_sheet
from siam_tracker_core.labeling.propagation import Labels

MASK_DIRECTORY = "masks"
SHEET_DIRECTORY = "contact-sheets"

logger = logging.getLogger(__name__)


def write_labels(clip: ClipDirectory, frames: Sequence[ClipFrame], targets: Mapping[int, Labels]) -> None:
    """The box file comes last, because it marks the clip as finished."""
    with write_atomically(clip.path / SHEET_DIRECTORY) as directory:
        directory.mkdir()
        for target_id, labels in targets.items():
            write_image(directory / f"{target_id}.jpg", draw_contact_sheet(clip, labels))
    with write_atomically(clip.path / MASK_DIRECTORY) as directory:
        directory.mkdir()
        for target_id, labels in targets.items():
            for label in labels.values():
                if label.mask_path and label.state is State.TRACKING:
                    (directory / str(target_id)).mkdir(exist_ok=True)
                    shutil.copyfile(label.mask_path, directory / str(target_id) / label.mask_path.name)
    if not any((clip.path / MASK_DIRECTORY).iterdir()):
        (clip.path / MASK_DIRECTORY).rmdir()

    path, digests_path = clip.path / BOX_FILE, clip.progress_directory / "written.json"
    digests = read_progress_file(digests_path, [])
    with write_atomically(path) as temporary_path:
        _write_box_file(temporary_path, frames, targets)
        digests = sorted({*digests, _compute_digest(temporary_path)})
        write_progress_file(digests_path, digests)
        if path.exists() and _compute_digest(path) not in digests:
            backups = (path.with_name(f"{path.name}.edited-{count}") for count in itertools.count(1))
            backup = shutil.copyfile(path, next(each for each in backups if not each.exists()))
            logger.warning("%s had been edited: that version is now %s", path, backup.name)


def _write_box_file(path: Path, frames: Sequence[ClipFrame], targets: Mapping[int, Labels]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*RESULT_COLUMNS, "source_frame", "time"])
        for index, frame in enumerate(frames):
            for target_id, labels in targets.items():
                if label := labels.get(frame.number):
                    box = UNSCORED_BOX if label.state is State.DOUBTFUL else label.box
                    cells = format_result(box, label.score, label.state is not State.LOST)
                    writer.writerow([index, target_id, *cells, frame.number, format_time(frame.time_s)])


def _compute_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
