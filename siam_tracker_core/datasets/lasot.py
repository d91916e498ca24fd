"""LaSOT and its extension: `<class>/<class>-<n>/`, or the sequence directories side by side as in the test archive."""

from pathlib import Path
from typing import Literal

import numpy as np

from siam_tracker_core.datasets.listing import list_subdirectories, read_labels, read_names
from siam_tracker_core.datasets.sequence import AnnotatedSequence, shift_boxes
from siam_tracker_core.io.box_files import read_boxes

_TEST_SEQUENCE_COUNT = 280


def load_lasot(directory: str | Path, split: Literal["test", "train"] = "test") -> list[AnnotatedSequence]:
    """The sequences that `testing_set.txt` names, or for "train" all others. Without that file, all that are there."""
    directory = Path(directory)
    found = {
        path.name: path
        for child in list_subdirectories(directory)
        for path in ([child] if (child / "groundtruth.txt").is_file() else list_subdirectories(child))
        if (path / "groundtruth.txt").is_file()
    }
    if not found:
        raise ValueError(f"{directory} holds no LaSOT sequence (<class>/<class>-<n>/groundtruth.txt)")
    list_file = directory / "testing_set.txt"
    if not list_file.is_file():
        if split == "test" and len(found) > _TEST_SEQUENCE_COUNT:
            raise FileNotFoundError(f"{list_file} is missing: it says which of the {len(found)} sequences to test on")
        return [_read_sequence(path) for path in found.values()]
    test_names = read_names(list_file)
    if split == "train":
        return [_read_sequence(path) for name, path in found.items() if name not in test_names]
    if missing := [name for name in test_names if name not in found]:
        raise FileNotFoundError(f"{list_file} names {missing[0]}, which is not in {directory}")
    return [_read_sequence(found[name]) for name in test_names]


def _read_sequence(directory: Path) -> AnnotatedSequence:
    box_file = directory / "groundtruth.txt"
    boxes = shift_boxes(read_boxes(box_file), -1)
    for flag_file in ("full_occlusion.txt", "out_of_view.txt"):
        boxes[read_labels(directory / flag_file, len(boxes)) != 0] = np.nan
    return AnnotatedSequence(directory.name, boxes, box_file, directory / "img", origin=1, allows_extra_images=True)
