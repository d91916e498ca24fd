"""GOT-10k: `{train,val,test}/list.txt` and a directory of frames and labels for each sequence."""

import re
from pathlib import Path

import numpy as np

from siam_tracker_core.datasets.listing import list_sequence_directories, read_labels
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.io.box_files import read_boxes
from siam_tracker_core.io.images import list_images
from siam_tracker_core.io.text_files import read_text


def load_got10k(directory: str | Path, split: str = "val") -> list[AnnotatedSequence]:
    """Read a split from the dataset's root or from the split's own directory.

    Frames in which the target is fully occluded are absent. The test split gives only each first box.
    """
    directory = Path(directory)
    return [
        _read_sequence(path)
        for path in list_sequence_directories(directory / split if (directory / split).is_dir() else directory)
    ]


def _read_sequence(directory: Path) -> AnnotatedSequence:
    box_file = directory / "groundtruth.txt"
    boxes = read_boxes(box_file)
    if len(boxes) == 1:
        images = list_images(directory)
        if not images:
            raise ValueError(f"{directory} holds no images, so the sequence's length is unknown")
        boxes = np.vstack([boxes, np.full((len(images) - 1, 4), np.nan)])
        return AnnotatedSequence(directory.name, boxes, box_file, directory, withheld=True)
    covered = read_labels(directory / "cover.label", len(boxes)) == 0
    boxes[1:][covered[1:]] = np.nan
    return AnnotatedSequence(directory.name, boxes, box_file, directory, size=_read_size(directory / "meta_info.ini"))


def _read_size(meta_file: Path) -> tuple[int, int]:
    match = re.search(r"resolution:\s*\((\d+),\s*(\d+)\)", read_text(meta_file))
    if match is None:
        raise ValueError(f"{meta_file} has no line 'resolution: (W, H)'")
    return int(match[1]), int(match[2])
