"""OTB: `<Seq>/img/` and `<Seq>/groundtruth_rect.txt`, counted from 1."""

import os
import re
from pathlib import Path

from siam_tracker_core.datasets import otb_metadata
from siam_tracker_core.datasets.listing import list_subdirectories
from siam_tracker_core.datasets.sequence import AnnotatedSequence, shift_boxes
from siam_tracker_core.io.box_files import read_boxes
from siam_tracker_core.io.images import find_image_directory
from siam_tracker_core.io.text_files import read_text

SUBSETS = {
    "otb100": list(otb_metadata.ATTRIBUTES),
    "otb50": otb_metadata.OTB50.split(),
    "otb2013": otb_metadata.OTB2013.split(),
}
_BOX_FILE = re.compile(r"groundtruth_rect(?:\.(\d+))?\.txt")


def load_otb(directory: str | Path, subset: str | None = None) -> list[AnnotatedSequence]:
    """Every target in the directory, or those of one of `SUBSETS`, which must all be there."""
    directory = Path(directory)
    sequences = []
    for child in list_subdirectories(directory):
        targets = read_otb_targets(child)
        if not targets and (child / "img").is_dir():
            raise FileNotFoundError(f"{child / 'groundtruth_rect.txt'} is missing or empty")
        sequences += targets
    if not sequences:
        raise ValueError(f"{directory} holds no OTB sequence (<name>/groundtruth_rect.txt)")
    if subset is None:
        return sequences
    by_name = {sequence.name: sequence for sequence in sequences}
    if missing := [name for name in SUBSETS[subset] if name not in by_name]:
        raise FileNotFoundError(
            f"{directory} lacks {len(missing)} of {subset}'s targets, first {missing[0]}; "
            "'otb' takes those that are there"
        )
    return [by_name[name] for name in SUBSETS[subset]]


def read_otb_targets(directory: Path) -> list[AnnotatedSequence]:
    """The targets of one sequence directory; none if it has no OTB box file."""
    sequences = []
    for match in filter(None, map(_BOX_FILE.fullmatch, sorted(os.listdir(directory)))):
        box_file, target = directory / match[0], match[1]
        if target and not read_text(box_file).strip():  # Human4 ships an empty file for its first target.
            continue
        # Copies with a directory for each target keep the numbered file in it.
        name = f"{directory.name}-{target}" if target and not directory.name.endswith(f"-{target}") else directory.name
        sequences.append(
            AnnotatedSequence(
                name,
                shift_boxes(read_boxes(box_file), -1)[otb_metadata.SKIPPED_LINES.get(name, 0) :],
                box_file,
                find_image_directory(directory),
                origin=1,
                skipped_image_count=otb_metadata.SKIPPED_IMAGES.get(name, 0),
                allows_extra_images=name in otb_metadata.WITH_EXTRA_IMAGES,
                attributes=tuple(otb_metadata.ATTRIBUTES.get(name, "").split()),
            )
        )
    return sequences
