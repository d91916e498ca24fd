"""ImageNet's detection sets, VID and DET: an XML file under `Annotations/` for each image under `Data/`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from siam_tracker_core.datasets.targets import group_rows
from siam_tracker_training.data.readers.cache import get_cached_array
from siam_tracker_training.data.readers.files import (
    create_numbered_frames,
    list_file_names,
    require_files,
    walk_directories,
)
from siam_tracker_training.data.readers.stills import create_still_tracks
from siam_tracker_training.data.tracks import AnnotatedTrack

SUFFIX = ".JPEG"
# Boxes are fractions of the size in the XML file, because some of DET's images were resized after labelling.
_OBJECT = np.dtype([("image", np.int32), ("track", np.int32), ("category", "U16"), ("box", np.float32, 4)])


def read_vid(root: Path) -> Iterator[AnnotatedTrack]:
    for directory, stems, objects in _find_annotated_directories(root, "VID"):
        numbers = np.array(stems, np.int32)[objects["image"]]
        for rows in group_rows(numbers, objects["track"]):
            frames = create_numbered_frames(directory, numbers[rows], len(stems[0]), SUFFIX)
            yield AnnotatedTrack(
                frames, objects["box"][rows], relative=True, category=str(objects["category"][rows[0]])
            )


def read_det(root: Path) -> Iterator[AnnotatedTrack]:
    for directory, stems, objects in _find_annotated_directories(root, "DET"):
        names = [stems[image] + SUFFIX for image in objects["image"].tolist()]
        if names:
            require_files(directory, names)
            yield from create_still_tracks(directory, names, objects["box"], objects["category"].tolist())


def _find_annotated_directories(root: Path, task: str) -> Iterator[tuple[Path, list[str], NDArray[Any]]]:
    """For each directory of images: its path, the names of its XML files without their suffix, and their objects."""
    annotations = root / "Annotations" / task
    if not annotations.is_dir():
        raise FileNotFoundError(f"{annotations} is missing: give the directory that holds Annotations and Data")
    for directory in tqdm(
        walk_directories(annotations), f"indexing {task}", unit=" directories", delay=3, disable=None
    ):
        if names := list_file_names(directory, ".xml"):
            paths = [f"{directory}/{name}" for name in names]
            objects = get_cached_array("ilsvrc-objects", paths, partial(_parse_all, paths))
            yield root / "Data" / task / directory.relative_to(annotations), [name[:-4] for name in names], objects


def _parse_all(paths: list[str]) -> NDArray[Any]:
    objects: list[tuple[Any, ...]] = []
    for image, path in enumerate(paths):
        try:
            objects += [(image, *each) for each in _parse_objects(ElementTree.parse(path).getroot())]
        except (ElementTree.ParseError, ValueError) as error:
            raise ValueError(f"cannot read {path}: {error}") from None
    return np.array(objects, _OBJECT)


def _parse_objects(annotation: ElementTree.Element) -> Iterator[tuple[int, str, tuple[float, ...]]]:
    for each in annotation.findall("object"):
        width, height = _parse_numbers(annotation, "size", ("width", "height"))
        left, top, right, bottom = _parse_numbers(each, "bndbox", ("xmin", "ymin", "xmax", "ymax"))
        if min(width, height, right - left, bottom - top) > 0:  # both sets ship a few that are not
            box = left / width, top / height, (right - left) / width, (bottom - top) / height
            yield int(each.findtext("trackid", "0")), each.findtext("name", ""), box


def _parse_numbers(parent: ElementTree.Element, tag: str, names: tuple[str, ...]) -> list[float]:
    group = parent.find(tag)
    texts = [group.findtext(name, "") if group is not None else "" for name in names]
    if not all(texts):
        raise ValueError(f"<{parent.tag}> needs a <{tag}> with {', '.join(names)}")
    return [float(text) for text in texts]
