"""Images with masks: DUTS, DAVIS, YouTube-VOS, Pascal VOC, or any `images` directory beside a `masks` directory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.datasets.targets import group_rows
from siam_tracker_core.io.images import list_images
from siam_tracker_training.data.patches import read_mask
from siam_tracker_training.data.readers.cache import get_cached_array
from siam_tracker_training.data.readers.files import walk_directories
from siam_tracker_training.data.tracks import AnnotatedTrack

# How the name of a directory of images ends, and how the name of the directory with its masks then ends.
DUTS_SUFFIXES = ("-Image", "-Mask")
DIRECTORY_SUFFIXES = (
    ("JPEGImages", "SegmentationObject"),
    ("JPEGImages", "Annotations"),
    ("images", "masks"),
    ("Images", "Masks"),
    DUTS_SUFFIXES,
)
BINARY_MASK = -1  # in place of an object's number, where the mask is black and white


def read_masks(root: Path) -> Iterator[AnnotatedTrack]:
    """Images straight inside the images directory are stills; each directory below it is a clip."""
    for images in walk_directories(root):
        for suffixes in DIRECTORY_SUFFIXES:
            masks = images.parent / (images.name.removesuffix(suffixes[0]) + suffixes[1])
            if images != root and images.name.endswith(suffixes[0]) and masks.is_dir():
                for directory in walk_directories(masks):
                    if files := _pair_files(images / directory.relative_to(masks), directory):
                        yield from (
                            _create_clip_tracks(*files)
                            if directory != masks
                            else _create_still_tracks(*files, suffixes == DUTS_SUFFIXES)
                        )
                break


def _pair_files(images: Path, masks: Path) -> tuple[list[str], list[str]] | None:
    """Every mask with its image. Images without a mask are unlabelled."""
    listed = list_images(masks)
    by_stem = {image.stem: str(image) for image in list_images(images)} if listed and images.is_dir() else {}
    matched = [by_stem.get(mask.stem) or by_stem.get(mask.stem.removesuffix("_mask"), "") for mask in listed]
    if "" in matched:
        raise FileNotFoundError(f"{images} has no image for the mask {listed[matched.index('')]}")
    return (matched, [str(mask) for mask in listed]) if listed else None


def _create_still_tracks(images: list[str], masks: list[str], binary: bool) -> Iterator[AnnotatedTrack]:
    for index, value in (
        [(index, BINARY_MASK) for index in range(len(masks))] if binary else _index_objects(masks).tolist()
    ):
        category = Path(images[index]).stem.rpartition("_")[0]  # ImageNet's names begin with the class
        yield AnnotatedTrack(
            [images[index]], masks=[masks[index]], mask_value=_get_mask_value(value), category=category
        )


def _create_clip_tracks(images: list[str], masks: list[str]) -> Iterator[AnnotatedTrack]:
    category = Path(masks[0]).parent.name
    sampled_values = {*_read_object_values(masks[0]), *_read_object_values(masks[len(masks) // 2])}
    if sampled_values == {BINARY_MASK}:  # one object: no need to read the rest
        yield AnnotatedTrack(images, masks=masks, category=category)
        return
    frames, values = _index_objects(masks).T
    for rows in group_rows(frames, values):
        own_images, own_masks = ([files[frame] for frame in frames[rows]] for files in (images, masks))
        yield AnnotatedTrack(
            own_images, masks=own_masks, mask_value=_get_mask_value(values[rows[0]]), category=category
        )


def _index_objects(masks: Sequence[str]) -> NDArray[np.int32]:
    """(objects, 2): the index of a mask and an object's value in it. Objects come and go, so all masks are read."""

    def read() -> NDArray[np.int32]:
        rows = [(index, value) for index, mask in enumerate(masks) for value in _read_object_values(mask)]
        return np.array(rows, np.int32).reshape(-1, 2)

    return get_cached_array("mask-objects", masks, read)


def _read_object_values(mask: str) -> list[int]:
    try:
        values = set(np.flatnonzero(np.bincount(read_mask(mask).ravel())).tolist()) - {0}
    except OSError as error:
        raise ValueError(f"cannot read the mask {mask}: {error}") from None
    # White alone, or with a soft edge of many grays, is one object. Beside a few numbers it means "unlabelled".
    if 255 in values and (len(values) == 1 or max(values - {255}) > 200):
        return [BINARY_MASK]
    return sorted(values - {255})


def _get_mask_value(value: int) -> int | None:
    return None if value == BINARY_MASK else int(value)
