"""VOT's short-term and long-term sets: `list.txt`, and for each sequence `groundtruth.txt` and its frames."""

from dataclasses import replace
from pathlib import Path

from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.datasets.listing import list_sequence_directories
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.io.box_files import read_regions
from siam_tracker_core.io.images import find_image_directory, list_images, read_image
from siam_tracker_core.io.text_files import read_text


def load_vot(directory: str | Path) -> list[AnnotatedSequence]:
    """A short-term set. Its overlaps stop at the image's edge, so each sequence needs a size.

    That is the first frame's; without frames, from a `sizes.csv` (name,width,height) in or beside the directory.
    """
    directory = Path(directory)
    listed_sizes = _read_sizes(directory / "sizes.csv") or _read_sizes(directory.absolute().parent / "sizes.csv")
    sequences = map(_read_sequence, list_sequence_directories(directory))
    return [replace(sequence, size=_find_image_size(sequence, listed_sizes)) for sequence in sequences]


def load_long_term(directory: str | Path) -> list[AnnotatedSequence]:
    """A VOT long-term set, known by its `list.txt`, or else the user's own clips."""
    if not Path(directory, "list.txt").is_file():
        return load_sequences(directory)
    return [_read_sequence(path) for path in list_sequence_directories(Path(directory))]


def _read_sequence(directory: Path) -> AnnotatedSequence:
    box_file = directory / "groundtruth.txt"
    regions = read_regions(box_file, codes=(0,))
    return AnnotatedSequence(
        directory.name, regions.boxes, box_file, find_image_directory(directory), polygons=regions.polygons
    )


def _read_sizes(path: Path) -> dict[str, tuple[int, int]]:
    if not path.is_file():
        return {}
    rows = [line.split(",") for line in read_text(path).splitlines()[1:] if line.strip()]
    try:
        return {name: (int(width), int(height)) for name, width, height, *_ in rows}
    except ValueError:
        raise ValueError(f"{path}: expected a header, then lines of name,width,height") from None


def _find_image_size(sequence: AnnotatedSequence, listed_sizes: dict[str, tuple[int, int]]) -> tuple[int, int]:
    if images := list_images(sequence.frames_path):
        height, width = read_image(images[0]).shape[:2]
        return width, height
    if sequence.name not in listed_sizes:
        raise FileNotFoundError(f"{sequence.frames_path} has no frames, and no sizes.csv gives their width and height")
    return listed_sizes[sequence.name]
