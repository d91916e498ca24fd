"""Reads the `.bin` trajectories that vot-toolkit writes by default.

Little-endian: int16 version 1, uint32 frame count, then for each frame a uint8 region type and that type's values.
"""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from siam_tracker_core.io.box_files import Regions

_VERSION = 1
_CODE, _RECTANGLE, _POLYGON = 0, 1, 2
_UNSUPPORTED_TYPES = {3: "a mask", 4: "a point"}


def read_binary_regions(path: Path, frame_count: int) -> Regions:
    """As `read_regions` reads the text format. The file must hold `frame_count` regions."""
    boxes, polygons = np.full((frame_count, 4), np.nan), np.full((frame_count, 4, 2), np.nan)
    codes = np.full(frame_count, np.nan)
    with path.open("rb") as file:
        version, region_count = _unpack(file, "<hI")
        if version != _VERSION:
            raise ValueError(f"{path} is not a vot-toolkit trajectory of version {_VERSION}")
        if region_count != frame_count:
            raise ValueError(f"{path} has {region_count} results, but its sequence has {frame_count} frames")
        for index in range(frame_count):
            (region_type,) = _unpack(file, "<B")
            if region_type == _CODE:
                (codes[index],) = _unpack(file, "<I")
            elif region_type == _RECTANGLE:
                boxes[index] = _unpack(file, "<4f")
            elif region_type == _POLYGON and _unpack(file, "<H") == (4,):
                corners = polygons[index] = np.reshape(_unpack(file, "<8f"), (4, 2))
                boxes[index] = *corners.min(axis=0), *np.ptp(corners, axis=0)
            else:
                found = _UNSUPPORTED_TYPES.get(region_type, f"another region, of type {region_type}")
                raise ValueError(f"{path}, frame {index + 1}: expected a box, 4 corners or a code, found {found}")
    absent = ~(np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1))
    boxes[absent] = polygons[absent] = np.nan
    return Regions(boxes, polygons, codes, unscored=np.zeros(frame_count, bool))


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))
    except struct.error:
        raise ValueError(f"{file.name} is truncated") from None
