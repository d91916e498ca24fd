"""A user's own directory of clips: videos or directories of frames, each with annotations, at any depth."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from siam_tracker_core.datasets.cvat import is_cvat_file, read_cvat_targets
from siam_tracker_core.datasets.label_studio import is_label_studio_file, load_label_studio
from siam_tracker_core.datasets.listing import list_subdirectories
from siam_tracker_core.datasets.mot import MOT_FILE, read_mot_targets
from siam_tracker_core.datasets.otb import read_otb_targets
from siam_tracker_core.datasets.provenance import read_provenance
from siam_tracker_core.datasets.sequence import AnnotatedSequence, shift_boxes
from siam_tracker_core.datasets.targets import TargetRows, create_sequences, group_rows
from siam_tracker_core.io.box_files import BoxTable, read_box_table
from siam_tracker_core.io.images import IMAGE_SUFFIXES, find_image_directory, list_files, list_images
from siam_tracker_core.io.sources import VIDEO_SUFFIXES, open_frame_source

_BOX_SUFFIXES = (".txt", ".csv", ".tsv", ".xml")
_BOX_FILE_STEMS = ("groundtruth", "gt", "boxes", "annotations")
_FRAME_NAME = re.compile(rf"\d.*({'|'.join(IMAGE_SUFFIXES)})$", re.IGNORECASE)
_UNSAFE_CHARACTERS = re.compile(r"[^\w.-]")

# A sequence, with the directory that holds the file or directory whose name it has.
_LocatedSequence = tuple[Path, AnnotatedSequence]


def load_sequences(directory: str | Path) -> list[AnnotatedSequence]:
    """Each target of each clip in or below `directory`. Frames without annotations are an error.

    A box file has its clip's name, or is the directory's `groundtruth`, `gt` or `boxes` file, or its only text file.
    It holds x,y,w,h counted from 0. OTB, TLD, MOT, CVAT and Label Studio files keep their own conventions.
    """
    directory = Path(os.path.abspath(directory))
    found = _find_clips(directory, set())
    if not found:
        raise ValueError(f"{directory} holds no clip: a video or a directory of frames, with a box file")
    # Result files go by name, so clips that share one take their directories into it: day-a and night-a.
    name_counts = Counter(sequence.name for _, sequence in found)
    return [
        replace(each, name="-".join([*parent.relative_to(directory.parent).parts[1:], each.name]))
        if name_counts[each.name] > 1
        else each
        for parent, each in found
    ]


def _find_clips(directory: Path, annotated_videos: set[Path]) -> list[_LocatedSequence]:
    """`annotated_videos` are those that a Label Studio export above this directory has claimed."""
    files = list_files(directory, (*_BOX_SUFFIXES, *VIDEO_SUFFIXES, ".json"))
    box_files = {path.stem.lower(): path for path in files if _is_box_file(path)}
    frames_directory = find_image_directory(directory)
    # Frames have numbers, which sets them apart from a thumbnail or a plot.
    if sum(bool(_FRAME_NAME.search(name)) for name in os.listdir(frames_directory)) > 1:
        targets = read_otb_targets(directory) or _read_clip(
            directory.name, frames_directory, _find_box_file(directory, box_files, has_images=True)
        )
        return [(directory.parent, target) for target in targets]

    exports = [path for path in files if path.suffix.lower() == ".json" and is_label_studio_file(path)]
    found = [(each.frames_path.parent, each) for path in exports for each in load_label_studio(path)]
    annotated_videos = annotated_videos | {sequence.frames_path for _, sequence in found}
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES and path not in annotated_videos]
    for video in videos:
        if video.stem.lower() in box_files:
            found += [(directory, each) for each in _read_clip(video.stem, video, box_files[video.stem.lower()])]
        elif len(videos) == 1:
            box_file = _find_box_file(directory, box_files, has_images=False)
            found += [(directory.parent, each) for each in _read_clip(directory.name, video, box_file)]
        else:
            raise FileNotFoundError(f"{video} has no box file: expected {video.with_suffix('.txt')}")
    if not videos and ((directory / MOT_FILE).is_file() or (directory / "annotations.xml") in box_files.values()):
        raise FileNotFoundError(f"{directory} has annotations but no frames: export the images too, or add the video")
    return found + [clip for child in list_subdirectories(directory) for clip in _find_clips(child, annotated_videos)]


def _is_box_file(path: Path) -> bool:
    return path.suffix.lower() in _BOX_SUFFIXES and (path.suffix.lower() != ".xml" or is_cvat_file(path))


def _find_box_file(directory: Path, inside: dict[str, Path], has_images: bool) -> Path:
    named = [inside[stem] for stem in (*_BOX_FILE_STEMS, directory.name.lower()) if stem in inside]
    beside = [directory.with_name(directory.name + suffix) for suffix in _BOX_SUFFIXES if has_images]
    others = [path for path in (directory / MOT_FILE, *beside) if path.is_file() and _is_box_file(path)]
    candidates = named[:1] or others or list(inside.values())
    if not candidates:
        if read_provenance(directory):
            raise FileNotFoundError(f"{directory} is not fully labelled: run the same `label` command again")
        raise FileNotFoundError(f"{directory} has frames but no box file: expected {directory / 'groundtruth.txt'}")
    if len(candidates) > 1:
        names = ", ".join(path.name for path in candidates[:3])
        raise ValueError(f"{directory}: cannot tell which of {names} holds the boxes; name it groundtruth.txt")
    return candidates[0]


def _read_clip(name: str, frames_path: Path, box_file: Path) -> list[AnnotatedSequence]:
    provenance = read_provenance(box_file.parent)
    is_mot = box_file.parts[-2:] == MOT_FILE.parts and box_file.parent not in (frames_path, frames_path.parent)
    if is_mot or box_file.suffix.lower() == ".xml":
        images = list_images(frames_path) if frames_path.is_dir() else []
        targets = (read_mot_targets if is_mot else read_cvat_targets)(box_file, images)
    else:
        table = read_box_table(box_file)
        boxes, unscored = table.regions.boxes, table.regions.unscored
        if box_file.name == "gt.txt" and box_file.with_name("init.txt").is_file():
            boxes[:, 2:] += 1 - boxes[:, :2]  # TLD gives the first and the last pixel, counted from 1.
            return [AnnotatedSequence(name, shift_boxes(boxes, -1), box_file, frames_path, origin=1)]
        if table.frame_numbers is None or (not table.has_result_columns and (np.diff(table.frame_numbers) == 1).all()):
            return [AnnotatedSequence(name, boxes, box_file, frames_path, unscored=unscored, provenance=provenance)]
        targets = _split_targets(table, frames_path, box_file)
    if sequences := create_sequences(name, targets, box_file, frames_path, provenance=provenance):
        return sequences
    raise ValueError(f"{box_file} has no target with a box in two frames or more")


def _split_targets(table: BoxTable, frames_path: Path, box_file: Path) -> dict[str, TargetRows]:
    assert table.frame_numbers is not None
    numbers, first = table.frame_numbers, table.frame_numbers.min()
    if first > 0 and numbers.max() - first + 1 == open_frame_source(frames_path).frame_count:
        numbers = numbers - first  # the rows span the clip, whatever they count from
    elif first > 0 and not table.has_result_columns:
        raise ValueError(
            f"{box_file} begins at frame {first:g} and does not span {frames_path.name}, so it is unclear whether it "
            "counts from 0 or 1: count from 0, and add a row for frame 0 with the box -1,-1,-1,-1"
        )
    ids = np.array([_UNSAFE_CHARACTERS.sub("_", each) for each in table.target_ids or ["0"] * len(numbers)])
    return {
        str(ids[rows[0]]): TargetRows(numbers[rows], table.regions.boxes[rows], table.regions.unscored[rows])
        for rows in group_rows(numbers, ids, np.char.str_len(ids))
    }
