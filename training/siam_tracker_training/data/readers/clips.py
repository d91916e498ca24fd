"""The user's own clips: directories of frames or video files, each with annotations."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import BoolArray
from siam_tracker_core.datasets.clips import load_sequences
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.io.images import format_frame_name, list_images, read_image, write_image
from siam_tracker_core.io.sources import open_frame_source
from siam_tracker_training.data.patches import MIN_SIDE_PX
from siam_tracker_training.data.readers.cache import get_cached_directory
from siam_tracker_training.data.readers.coco import read_coco
from siam_tracker_training.data.readers.cvat import read_cvat_stills
from siam_tracker_training.data.tracks import AnnotatedTrack

MAX_LISTED_COUNT = 8

logger = logging.getLogger(__name__)


def read_clips(root: Path) -> Iterator[AnnotatedTrack]:
    """Reports the errors of all clips at once. `root` may instead be one export of labelled stills."""
    if stills := [*read_coco(root), *read_cvat_stills(root)]:
        yield from stills
        return
    errors = []
    for sequence in load_sequences(root):
        try:
            yield from _create_track(sequence)
        except (ValueError, OSError) as error:
            errors.append(str(error))
    if errors:
        raise ValueError(_join_first_items(list(dict.fromkeys(errors)), "\n"))


def _create_track(sequence: AnnotatedSequence) -> Iterator[AnnotatedTrack]:
    images = _extract_frames(sequence) if sequence.video else _list_frames(sequence)
    height, width = read_image(images[0]).shape[:2]
    top_left, bottom_right = sequence.boxes[:, :2], sequence.boxes[:, :2] + sequence.boxes[:, 2:]
    shorter_side = (np.minimum(bottom_right, (width, height)) - np.maximum(top_left, 0)).min(1)
    is_usable, is_outside = shorter_side >= MIN_SIDE_PX, shorter_side <= 0
    # A tool that interpolates tracks lets single ones leave the image, which is no sign of a wrong file.
    is_tool_export = sequence.target_id is not None
    subject = f"{sequence.box_file}, target {sequence.target_id}" if is_tool_export else str(sequence.box_file)
    if is_outside.any() and not (is_tool_export and is_usable.any()):
        raise ValueError(
            f"{subject}: boxes lie outside the {width}x{height} image in {_format_frames(is_outside, is_tool_export)};"
            " write NaN,NaN,NaN,NaN where the target is absent"
        )
    if not is_usable.any() and not is_tool_export:
        raise ValueError(f"{subject} has no box of at least {MIN_SIDE_PX} pixels: x,y,w,h are in pixels")
    if (is_left_out := (sequence.visible if is_tool_export else sequence.scored) & ~is_usable).any():
        cause = f"the box is absent or has a side under {MIN_SIDE_PX} pixels"
        logger.warning("%s: leaving out %s, where %s", subject, _format_frames(is_left_out, is_tool_export), cause)
    if usable_images := [images[index] for index in np.flatnonzero(is_usable)]:
        masks = _find_masks(sequence, usable_images)
        yield AnnotatedTrack(
            [str(image) for image in usable_images],
            sequence.boxes[is_usable],
            masks,
            mask_value=255 if masks else None,
            category=sequence.box_file.parent.parent.name,
        )


def _find_masks(sequence: AnnotatedSequence, images: list[Path]) -> list[str] | None:
    """Those that `siam-tracker label` wrote."""
    directory = sequence.box_file.parent / "masks" / str(sequence.target_id)
    if not (sequence.provenance and directory.is_dir()):
        return None
    paths = [directory / f"{image.stem}.png" for image in images]
    # A box that the user has added to the file has no mask.
    return [str(path) for path in paths] if all(path.is_file() for path in paths) else None


def _list_frames(sequence: AnnotatedSequence) -> list[Path]:
    try:
        images = sequence.images
    except ValueError as error:
        raise ValueError(f"{error}{_describe_gaps(sequence)}") from None
    if empty := [images[index] for index in np.flatnonzero(sequence.scored) if not images[index].stat().st_size]:
        raise ValueError(f"{empty[0]} is empty")
    return images


def _describe_gaps(sequence: AnnotatedSequence) -> str:
    """Names the missing images, where the gaps in the numbering are just what the boxes lack."""
    numbers = {int(run) for image in list_images(sequence.frames_path) for run in re.findall(r"\d+", image.stem)[-1:]}
    if not numbers or max(numbers) - min(numbers) + 1 != len(sequence):
        return ""
    gaps = [str(number) for number in range(min(numbers), max(numbers)) if number not in numbers]
    return f"; no image has the number {_join_first_items(gaps, ', ')}" if gaps else ""


def _extract_frames(sequence: AnnotatedSequence) -> list[Path]:
    """Pairs are drawn at random, and seeking in a video is slow and often inexact."""

    def extract(directory: Path) -> None:
        logger.info("extracting the frames of %s", sequence.frames_path)
        for index, frame in enumerate(open_frame_source(sequence.frames_path).read_frames()):
            if frame.number != index:
                raise ValueError(f"{sequence.frames_path} is corrupt: frame {index} is missing")
            write_image(directory / format_frame_name(index, ".jpg"), frame.image)

    images = list_images(get_cached_directory("frames", [sequence.frames_path], extract))
    sequence.check_frame_count(len(images))
    return images


def _format_frames(flags: BoolArray, counts_from_zero: bool) -> str:
    """Such as "frames 3, 7-9". A plain box file's frames count from 1, as its lines do."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2) - counts_from_zero
    spans = [f"{start + 1}-{stop}" if stop - start > 1 else str(stop) for start, stop in edges]
    return f"frame{'s' if flags.sum() > 1 else ''} {_join_first_items(spans, ', ')}"


def _join_first_items(items: list[str], separator: str) -> str:
    remainder = [f"and {len(items) - MAX_LISTED_COUNT} more"] if len(items) > MAX_LISTED_COUNT else []
    return separator.join(items[:MAX_LISTED_COUNT] + remainder)
