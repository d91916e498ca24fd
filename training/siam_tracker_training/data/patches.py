"""Loads the patch around an object, downscaled to the resolution that training needs."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.common.geometry import Box, clip_box, compute_center, compute_context_size, create_centered_box
from siam_tracker_core.io.images import read_image
from siam_tracker_training.data.tracks import AnnotatedTrack

PATCH_SIDE_IN_CONTEXTS = 3.0  # covers a search crop, shifted and scaled
OVERSAMPLING = 1.5  # the ratio of a patch's resolution to a template's
BACKGROUND_SIDE_IN_TEMPLATES = 5  # the longer side of a background image
MIN_SIDE_PX = 4
_CACHE_HEADER = np.dtype([("shape", np.int32, 3), ("box", np.float32, 4)])


@dataclass(frozen=True)
class ObjectPatch:
    pixels: Image  # BGR, and the object's mask as a fourth channel where it has one
    box: Box

    @property
    def has_mask(self) -> bool:
        return bool(self.pixels.shape[2] == 4)


_EMPTY_PATCH = ObjectPatch(np.zeros((0, 0, 3), np.uint8), (0, 0, 0, 0))


class PatchLoader:
    """With a cache directory, each patch is decoded once: decoding takes longer than all the rest of making a pair."""

    def __init__(self, template_px: int, cache_directory: Path | None) -> None:
        self._template_px, self._cache_directory = template_px, cache_directory

    def load_patch(self, track: AnnotatedTrack, index: int) -> ObjectPatch | None:
        """None where the object is absent or smaller than `MIN_SIDE_PX` in that image."""
        files = [track.images[index], *([track.masks[index]] if track.masks else [])]
        label: object = track.mask_value
        if track.boxes is not None:
            label = [*track.boxes[index].tolist(), *([label] if track.masks else [])]
        patch = self._load_cached(files, label, lambda: self._read_patch(track, index))
        return patch if patch.pixels.size else None

    def load_background(self, image_path: str) -> Image:
        def read_background() -> ObjectPatch:
            pixels = read_image(Path(image_path))
            scale = BACKGROUND_SIDE_IN_TEMPLATES * self._template_px / max(pixels.shape)
            return ObjectPatch(_downscale(pixels, scale), (0, 0, 0, 0))

        return self._load_cached([image_path], "background", read_background).pixels

    def _read_patch(self, track: AnnotatedTrack, index: int) -> ObjectPatch:
        pixels = read_image(Path(track.images[index]))
        height, width = pixels.shape[:2]
        box, mask = _read_annotation(track, index, width, height)
        if not min(box[2:]) >= MIN_SIDE_PX:
            return _EMPTY_PATCH
        context_px = compute_context_size(*box[2:])
        side = context_px * PATCH_SIDE_IN_CONTEXTS
        left, top, w, h = map(round, clip_box(create_centered_box(*compute_center(box), side, side), width, height))
        region = np.s_[top : top + h, left : left + w]
        pixels = pixels[region] if mask is None else np.dstack([pixels[region], mask[region]])
        pixels = _downscale(pixels, OVERSAMPLING * self._template_px / context_px)
        scales = (pixels.shape[1] / w, pixels.shape[0] / h) * 2
        # Rounded as the cache stores it, so that pairs are the same with and without one.
        return ObjectPatch(pixels, tuple((np.subtract(box, (left, top, 0, 0)) * scales).astype(np.float32).tolist()))

    def _load_cached(self, files: list[str], label: object, read: Callable[[], ObjectPatch]) -> ObjectPatch:
        if not self._cache_directory:
            return read()
        key = repr((files, [os.stat(file).st_mtime_ns for file in files], label, self._template_px))
        path = self._cache_directory / hashlib.sha1(os.fsencode(key)).hexdigest()
        try:
            content = path.read_bytes()
            header = np.frombuffer(content, _CACHE_HEADER, 1)[0]
            pixels = np.frombuffer(content, np.uint8, offset=_CACHE_HEADER.itemsize).reshape(header["shape"])
            return ObjectPatch(pixels, tuple(header["box"].tolist()))
        except (FileNotFoundError, ValueError):  # an empty or truncated entry is rebuilt too
            patch = read()
        with write_atomically(path) as temporary_path:
            header = np.array((patch.pixels.shape, patch.box), _CACHE_HEADER)
            temporary_path.write_bytes(header.tobytes() + patch.pixels.tobytes())
        return patch


def read_image_box(track: AnnotatedTrack, index: int) -> Box:
    """The object's box in pixels of its whole image, clipped to it. The image is not decoded."""
    with PIL.Image.open(track.images[index]) as image:
        is_transposed = image.getexif().get(PIL.ExifTags.Base.Orientation, 1) > 4
        width, height = image.size[::-1] if is_transposed else image.size
    return _read_annotation(track, index, width, height)[0]


def read_mask(path: str | Path) -> NDArray[np.integer]:
    """One value a pixel: a palette's indices, or gray levels."""
    with PIL.Image.open(path) as image:
        return np.asarray(image if len(image.getbands()) == 1 and image.mode != "1" else image.convert("L"))


def _read_annotation(track: AnnotatedTrack, index: int, width: int, height: int) -> tuple[Box, Image | None]:
    """The box, clipped to an image of `width` by `height`, and the mask if any. Without a box, the mask's bounds."""
    mask = _read_object_mask(track.masks[index], track.mask_value) if track.masks else None
    if track.masks and mask is not None and mask.shape != (height, width):
        raise ValueError(f"mask {track.masks[index]} is not the size of its image, {width}x{height}")
    if track.boxes is None:
        assert mask is not None
        x, y, w, h = map(float, cv2.boundingRect(mask))
    else:
        x, y, w, h = (track.boxes[index] * ((width, height) * 2 if track.relative else 1)).tolist()
    return clip_box((x, y, w, h), width, height), mask


def _read_object_mask(path: str, value: int | None) -> Image:
    values = read_mask(path)
    if value is None:
        count, values, stats, _ = cv2.connectedComponentsWithStats((values > values.max() // 2).astype(np.uint8))
        value = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else 1
    mask: Image = (values == value).astype(np.uint8) * 255
    return mask


def _downscale(pixels: Image, scale: float) -> Image:
    if scale >= 1:
        return np.ascontiguousarray(pixels)
    size = [math.ceil(side * scale) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
