"""Lists, reads and writes image files."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Image
from siam_tracker_core.common.files import sort_naturally
from siam_tracker_core.imaging.intensity import IntensityScaler
from siam_tracker_core.io.frame_source import FrameSource, PendingFrame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
JPEG_QUALITY = 95

_FRAME_DIRECTORIES = ("img", "img1", "color", "images", "frames")
# Unix time in seconds with a fraction, as in TUM RGB-D, or in nanoseconds, as in EuRoC.
_TIMESTAMP = re.compile(r"(?P<seconds>\d{10}\.\d+)|(?P<nanoseconds>\d{19})")


class ImageSequence(FrameSource):
    """Frames have timestamps if all files are named by their Unix time."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.name, self.frame_count, self._paths = str(paths[0].parent), len(paths), paths
        self._times_s = _parse_timestamps(paths)
        if self._times_s and self._times_s[-1] > self._times_s[0]:
            self.fps = (len(paths) - 1) / (self._times_s[-1] - self._times_s[0])

    def scan_frames(self) -> Generator[PendingFrame, None, None]:
        scaler = IntensityScaler()
        for index, path in enumerate(self._paths):
            time_s = self._times_s[index] if self._times_s else None
            yield PendingFrame(index, time_s, partial(read_image, path, scaler))


def find_image_directory(directory: Path) -> Path:
    """Where a sequence keeps its frames: the benchmarks use a subdirectory such as `img/`, or the directory itself."""
    return next((directory / name for name in _FRAME_DIRECTORIES if os.path.isdir(f"{directory}/{name}")), directory)


def list_images(directory: str | Path) -> list[Path]:
    return list_files(directory, IMAGE_SUFFIXES)


def list_files(directory: str | Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order (2.png before 10.png), without hidden files."""
    directory = Path(directory)
    names = [name for name in os.listdir(directory) if name.lower().endswith(suffixes) and name[0] != "."]
    return [directory / name for name in sort_naturally(names)]


def read_image(path: str | Path, scaler: IntensityScaler | None = None) -> Image:
    """(H, W, 3) BGR uint8, rotated by its EXIF orientation. The 16-bit frames of one clip should share a `scaler`."""
    # Decoding from memory, because cv2.imread cannot open a path with accents on Windows.
    data = np.fromfile(path, dtype=np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if data.size else None
    if image is None:
        raise ValueError(f"{path} is truncated, corrupt or not an image")
    if image.dtype == np.uint16:
        return (scaler or IntensityScaler()).convert_image(image)
    if image.dtype != np.uint8:
        raise ValueError(f"{path} has {image.dtype} pixels; save it with 8 or 16 unsigned bits")
    return np.asarray(image, np.uint8)


def write_image(path: Path, image: Image) -> None:
    """The suffix selects the format. Unlike cv2.imwrite, this raises an OSError if the disk is full."""
    parameters = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if path.suffix == ".jpg" else []
    path.write_bytes(cv2.imencode(path.suffix, image, parameters)[1].tobytes())


def write_mask(path: Path, mask: BoolArray) -> None:
    """A black and white PNG file."""
    path.write_bytes(cv2.imencode(".png", mask.view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes())


def format_frame_name(number: int, suffix: str) -> str:
    return f"{number:06d}{suffix}"


def _parse_timestamps(paths: Sequence[Path]) -> list[float] | None:
    times_s = []
    for path in paths:
        if not (match := _TIMESTAMP.fullmatch(path.stem)):
            return None
        times_s.append(float(match["seconds"]) if match["seconds"] else int(match["nanoseconds"]) / 10**9)
    return times_s
