"""The zip that GOT-10k's server takes."""

import zipfile
from pathlib import Path

import numpy as np

from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.result_files import DirectoryPerSequence
from siam_tracker_core.io.text_files import read_numbers

_MAX_RUN_COUNT = 3


def write_submission(sequences: list[AnnotatedSequence], results: Path, archive: Path) -> None:
    """Check every sequence's files, because the server fails without saying why, and zip them in its layout."""
    layout, members = DirectoryPerSequence(), {}
    for sequence in sequences:
        runs, stem = layout.read(results, sequence), f"{sequence.name}/{sequence.name}"
        if len(runs) > _MAX_RUN_COUNT:
            raise ValueError(
                f"{results / sequence.name} holds {len(runs)} runs; the server takes {_MAX_RUN_COUNT} at most"
            )
        for number, run in enumerate(runs, 1):
            name = f"{stem}_{number:03}.txt"
            if not run.found.all():
                raise ValueError(
                    f"{results / name} has no box for frame {run.found.argmin() + 1}; the server needs one"
                )
            members[name] = run.boxes
        time_file = layout.get_time_file(results, sequence)
        seconds = read_numbers(time_file)
        if len(seconds) != len(sequence) * len(runs):
            raise ValueError(f"{time_file} has {len(seconds)} times, expected {len(sequence) * len(runs)}")
        members[f"{stem}_time.txt"] = seconds.reshape(len(sequence), len(runs))

    with write_atomically(archive) as path, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, table in members.items():
            with zip_file.open(name, "w") as member:
                np.savetxt(member, table, fmt="%.6f", delimiter=",")
