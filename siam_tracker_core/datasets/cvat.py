"""CVAT's own XML format. "CVAT for video" holds tracks; "CVAT for images" holds boxes without identities."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.datasets.targets import TargetRows, compute_rotated_bounds, find_image_indices
from siam_tracker_core.io.text_files import read_text

_SHAPE_TAGS = ("box", "polygon", "mask")
_VIDEO_FRAME_STEM = re.compile(r"frame_(\d{6,})")


class ImageObject(NamedTuple):
    image_name: str
    label: str
    relative_box: Float64Array  # x, y, w, h as fractions of the image's sides


def is_cvat_file(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<annotations" in file.read(1024)


def read_cvat_targets(path: Path, images: list[Path]) -> dict[str, TargetRows]:
    """Occluded shapes are unscored, and a target is absent from an `outside` shape to its next one.

    `images` is empty for a video.
    """
    with _parse_xml(path) as root:
        if root.find("image") is not None and root.find("track") is None:
            raise ValueError('its boxes belong to no track: export the task as "CVAT for video 1.1"')
        if len(root.findall("meta/project/tasks/task")) > 1:
            raise ValueError("it joins a project's tasks: export each task by itself")
        first_number = int(root.findtext("meta//start_frame") or 0)
        tracks = {
            track.attrib["id"]: [each for each in track if each.tag in _SHAPE_TAGS] for track in root.iter("track")
        }
        image_numbers = _get_image_numbers(images, first_number)
        return {key: _read_track(shapes, image_numbers, path) for key, shapes in tracks.items() if shapes}


def read_cvat_images(path: Path) -> list[ImageObject]:
    with _parse_xml(path) as root:
        objects = []
        for image in root.iterfind("image"):
            size = np.tile(_get_numbers(image, "width", "height"), 2)
            if not size.min() > 0:
                raise ValueError(f"{image.attrib['name']} has no size")
            shapes = [shape for shape in image if shape.tag in _SHAPE_TAGS]
            objects += [
                ImageObject(image.attrib["name"], each.get("label", ""), _read_box(each) / size) for each in shapes
            ]
        return objects


def _get_image_numbers(images: list[Path], first_number: int) -> list[int]:
    matches = [_VIDEO_FRAME_STEM.fullmatch(image.stem) for image in images]
    if all(matches):
        numbers = [int(match[1]) for match in matches if match]
        if not numbers or numbers[0] == first_number:  # else they are a user's own files, counted from 1
            return numbers
    if images != sorted(images):
        raise ValueError("CVAT may have put image 10 before image 2: pad the numbers in the images' names with zeros")
    return list(range(first_number, first_number + len(images)))


def _read_track(shapes: list[ElementTree.Element], image_numbers: list[int], path: Path) -> TargetRows:
    shapes = sorted(shapes, key=lambda shape: int(shape.attrib["frame"]))
    while len(shapes) > 1 and shapes[-1].get("outside") == "1":  # it ends the track, perhaps after the last frame
        shapes.pop()
    indices = np.array([int(shape.attrib["frame"]) for shape in shapes])
    if image_numbers:
        indices = find_image_indices(indices, image_numbers, path)
    rows: list[tuple[int, Float64Array, bool]] = []
    for shape, index, next_index in zip(shapes, indices, [*indices[1:], indices[-1] + 1], strict=True):
        if shape.get("outside") == "1":
            rows += [(each, np.full(4, np.nan), False) for each in range(index, next_index)]
        else:
            rows.append((index, _read_box(shape), shape.get("occluded") == "1"))
    return TargetRows(*map(np.array, zip(*rows, strict=True)))


def _read_box(shape: ElementTree.Element) -> Float64Array:
    if shape.tag == "mask":
        return _get_numbers(shape, "left", "top", "width", "height")
    if shape.tag == "polygon":
        points = np.array(re.split("[,;]", shape.attrib["points"]), np.float64).reshape(-1, 2)
    else:
        points = _get_numbers(shape, "xtl", "ytl", "xbr", "ybr").reshape(2, 2)
    box = np.hstack([points.min(axis=0), np.ptp(points, axis=0)])
    if "rotation" in shape.attrib:
        return np.asarray(compute_rotated_bounds(box[None], _get_numbers(shape, "rotation"), pivot=0.5)[0])
    return box


def _get_numbers(element: ElementTree.Element, *names: str) -> Float64Array:
    return np.array([float(element.attrib[name]) for name in names])


@contextmanager
def _parse_xml(path: Path) -> Iterator[ElementTree.Element]:
    """Errors in the block get the file's name."""
    text = read_text(path)
    try:
        yield ElementTree.fromstring(text)
    except KeyError as error:
        raise ValueError(f"cannot read {path} as CVAT annotations: an element lacks the attribute {error}") from None
    except (ElementTree.ParseError, ValueError) as error:
        raise ValueError(f"cannot read {path} as CVAT annotations: {error}") from None
