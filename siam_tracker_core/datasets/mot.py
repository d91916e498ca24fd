"""MOTChallenge's format, which CVAT also exports: `gt/gt.txt` with frame, id, x, y, w, h, used, class, visibility."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import Float64Array
from siam_tracker_core.datasets.sequence import shift_boxes
from siam_tracker_core.datasets.targets import TargetRows, find_image_indices, group_rows
from siam_tracker_core.io.box_files import parse_header
from siam_tracker_core.io.text_files import is_blank, parse_plain_rows, parse_rows, read_text, split_preamble

MOT_FILE = Path("gt", "gt.txt")
MIN_VISIBILITY = 0.6

_HEADER_STARTS = (("frame",), ("id", "track", "object", "target"), ("x", "left"), ("y", "top"), ("w",), ("h",))


def read_mot_targets(path: Path, images: list[Path]) -> dict[str, TargetRows]:
    """Boxes that are marked unused, or under MIN_VISIBILITY, are unscored. `images` is empty for a video."""
    table = _read_table(path)
    is_used = table[:, 6] != 0 if table.shape[1] > 6 else np.ones(len(table), bool)
    if table.shape[1] == 9:  # MOT15 has ten columns and no visibility; others write -1 for "unknown"
        is_used &= (table[:, 8] >= MIN_VISIBILITY) | (table[:, 8] < 0)
    table = table[is_used & np.isfinite(table[:, :6]).all(axis=1) & (table[:, 1] >= 0)]  # -1 is a box without a track
    if (table[:, 0] < 1).any():
        raise ValueError(f"{path} has a box in frame {table[:, 0].min():g}, but MOT counts frames from 1")
    indices = table[:, 0] - 1
    if images:
        is_numbered = all(image.stem.isdecimal() for image in images) and int(images[0].stem) > 0
        numbers = [int(image.stem) for image in images] if is_numbered else list(range(1, len(images) + 1))
        indices = find_image_indices(table[:, 0], numbers, path)
    # MOTChallenge counts pixels from 1. CVAT, which adds labels.txt, counts them from 0.
    boxes = table[:, 2:6] if path.with_name("labels.txt").is_file() else shift_boxes(table[:, 2:6], -1)
    return {
        f"{table[rows[0], 1]:.0f}": TargetRows(indices[rows], boxes[rows], np.zeros(len(rows), bool))
        for rows in group_rows(indices, table[:, 1])
    }


def _read_table(path: Path) -> Float64Array:
    text = read_text(path).rstrip()
    if is_blank(text):
        return np.empty((0, 6))
    rows = parse_plain_rows(text)
    if rows is None:
        preamble, lines = split_preamble(text, path)
        for names in map(parse_header, preamble):
            if len(names) >= 6 and not all(map(str.startswith, names, _HEADER_STARTS)):
                raise ValueError(f"{path}: expected the columns frame, id, x, y, w, h, got {', '.join(names[:6])}")
        rows = parse_rows(preamble, lines, path)
    width = int(rows.widths[0])
    if width < 6:
        raise ValueError(f"{path} needs the columns frame, id, x, y, w, h, and has only {width}")
    if width > 10:
        raise ValueError(f"{path} has {width} columns, and MOT has at most 10: are its commas also decimal marks?")
    if (is_uneven := (rows.widths != width) & (rows.widths > 0)).any():
        index = int(is_uneven.argmax())
        raise ValueError(
            f"{path}, line {rows.first_line + index}: expected {width} numbers, found {rows.widths[index]}"
        )
    return rows.values.reshape(-1, width)
