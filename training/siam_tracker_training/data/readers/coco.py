"""COCO's JSON format, as COCO ships it and as CVAT, Label Studio and Roboflow export it."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from siam_tracker_training.data.readers.files import find_image_names
from siam_tracker_training.data.readers.stills import create_still_tracks
from siam_tracker_training.data.tracks import AnnotatedTrack


# Typed decoding skips the outlines, which are most of COCO's 450 MB and would take gigabytes as Python objects.
class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float
    height: float


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool | None = None


class _Index(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]


def read_coco(root: Path) -> Iterator[AnnotatedTrack]:
    """Each split whose images are there: COCO ships the annotations of all splits in one archive."""
    for path in sorted(root.glob("annotations/instances_*.json")):
        split = path.stem.removeprefix("instances_")
        directories = [root / split, root / "images" / split, *([root / "images"] if split == "default" else [])]
        if directory := next((each for each in directories if each.is_dir()), None):
            yield from _create_tracks(path, directory)
    for path in sorted([*root.glob("_annotations.coco.json"), *root.glob("*/_annotations.coco.json")]):
        yield from _create_tracks(path, path.parent)
    if (root / "result.json").is_file() and (root / "images").is_dir():  # Label Studio
        yield from _create_tracks(root / "result.json", root)


def _create_tracks(path: Path, directory: Path) -> Iterator[AnnotatedTrack]:
    try:
        index = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=_Index, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"cannot read {path} as COCO annotations in UTF-8: {error}") from None
    by_id = {image.id: image for image in index.images}
    objects = [each for each in index.annotations if not each.iscrowd]
    try:
        images = [by_id[each.image_id] for each in objects]
    except KeyError as image_id:
        raise ValueError(f"{path} has a box for image id {image_id}, which it does not list") from None
    if sizeless := next((image for image in images if not min(image.width, image.height) > 0), None):
        raise ValueError(f"{path} gives {sizeless.file_name} no size")
    names = find_image_names(directory, [image.file_name for image in images])
    boxes = np.array([each.bbox for each in objects], np.float64).reshape(-1, 2, 2)
    boxes /= np.array([(image.width, image.height) for image in images]).reshape(-1, 1, 2)
    yield from create_still_tracks(directory, names, boxes.reshape(-1, 4), [str(each.category_id) for each in objects])
