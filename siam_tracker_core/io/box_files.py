"""The one parser of box files: a line for each frame with a box, a polygon or a code, or a table with a header."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Float64Array
from siam_tracker_core.io.text_files import (
    NumberRows,
    convert_fields,
    find_delimiter,
    is_blank,
    parse_plain_rows,
    parse_rows,
    read_text,
    split_preamble,
)

RESULT_COLUMNS = ("frame", "id", "x", "y", "w", "h", "score", "found")  # of the CSV that `track` and `label` write
UNSCORED_BOX = (-1.0, -1.0, -1.0, -1.0)  # In ground truth: the target is neither visible nor absent.

_WORDS_AS_NUMBERS = {"": "nan", "true": "1", "false": "0"}
_TOP_LEFT_COLUMNS = ("x y", "left top", "xmin ymin", "minx miny", "xtl ytl", "x0 y0", "x1 y1")
_BOTTOM_RIGHT_COLUMNS = ("right bottom", "xmax ymax", "maxx maxy", "xbr ybr", "x2 y2", "x1 y1")
_CENTER_COLUMNS = ("cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre", "centrex centrey")
_SIZE_COLUMNS = ("w h", "width height")
_FRAME_COLUMNS = ("frame", "frameid", "frameindex", "framenumber")
_ID_COLUMNS = ("id", "trackid", "targetid", "objectid")


class _Layout(NamedTuple):
    kind: Literal["size", "corners", "center"]
    columns: list[str]


# In order of preference: beside corners, `width` and `height` are often the image's.
_LAYOUTS = [
    *(_Layout("size", f"x y {size}".split()) for size in _SIZE_COLUMNS),
    *(_Layout("corners", f"{a} {b}".split()) for a in _TOP_LEFT_COLUMNS for b in _BOTTOM_RIGHT_COLUMNS if a != b),
    *(_Layout("size", f"{corner} {size}".split()) for corner in _TOP_LEFT_COLUMNS for size in _SIZE_COLUMNS),
    *(_Layout("center", f"{center} {size}".split()) for center in _CENTER_COLUMNS for size in _SIZE_COLUMNS),
]


@dataclass(frozen=True, eq=False)
class Regions:
    """The lines of a box file. Each array has a row for each line, NaN where the line holds no such thing."""

    boxes: Float64Array  # (N, 4) x, y, w, h; a polygon counts as its bounding box
    polygons: Float64Array | None  # (N, 4, 2) corners from lines of 8 numbers, if there are any
    codes: Float64Array | None  # (N,) from lines of one number, as in VOT's result files, if there are any
    unscored: BoolArray  # (N,) true for the lines that are UNSCORED_BOX


@dataclass(frozen=True, eq=False)
class BoxTable:
    """A box file whose header may assign the rows to frames and targets."""

    regions: Regions
    frame_numbers: Float64Array | None = None
    target_ids: list[str] | None = None
    has_result_columns: bool = False  # so its frames count from 0, and it may cover a part of them


def read_boxes(path: str | Path) -> Float64Array:
    """(N, 4) x, y, w, h as the file counts them, with a row of NaN where the target is absent.

    Absent is NaN, a box without area, a lone 0, or empty cells under a header. Polygons become their bounding boxes.
    """
    return read_regions(path, codes=(0,)).boxes


def read_regions(path: str | Path, codes: tuple[int, ...] = (0, 1, 2)) -> Regions:
    """Parses one target's box file, in which a line may also be one of `codes`."""
    table = read_box_table(path, codes)
    if table.frame_numbers is not None and (np.diff(table.frame_numbers) != 1).any():
        raise ValueError(f"{path}: the frame column must count up by one: one target, a line for every frame")
    return table.regions


def read_box_table(path: str | Path, codes: tuple[int, ...] = (0,)) -> BoxTable:
    text = read_text(path).rstrip()
    if rows := parse_plain_rows(text):
        return BoxTable(_convert_to_regions(rows, codes, path))
    preamble, lines = split_preamble(text, path)
    for index, line in enumerate(preamble):
        if layout := _find_layout(parse_header(line)):
            return _parse_named_columns([*preamble[index:], *lines], layout, path, index + 1)
    rows = parse_rows(preamble, lines, path)
    for line in reversed(preamble):
        if len(parse_header(line, find_delimiter(lines[0]))) == rows.widths[0] == 4:
            raise ValueError(
                f"{path}: cannot tell what the header {line[:60]!r} means; "
                "name the columns x,y,w,h or x1,y1,x2,y2 or cx,cy,w,h"
            )
    return BoxTable(_convert_to_regions(rows, codes, path))


def parse_header(line: str, delimiter: str | None = None) -> list[str]:
    """The column names in lower case, without units, punctuation or a prefix such as `bbox_`."""
    line = re.sub(r"\(.*?\)|\[.*?\]|^\s*[#%]", "", line.lower()).rstrip(",;\t ")
    delimiter = delimiter or find_delimiter(line)
    headings = line.split() if delimiter == " " else line.split(delimiter)
    return [re.sub(r"^(bbox|box|bb)(?=.)", "", re.sub(r"[\W_]", "", heading)) for heading in headings]


def _find_layout(names: list[str]) -> _Layout | None:
    if "x3" in names:  # four corners in a row are a polygon
        return None
    return next((layout for layout in _LAYOUTS if set(layout.columns).issubset(names)), None)


def _parse_named_columns(lines: list[str], layout: _Layout, path: str | Path, header_line: int) -> BoxTable:
    names = parse_header(lines[0])
    frame_name, id_name = (next((name for name in each if name in names), "") for each in (_FRAME_COLUMNS, _ID_COLUMNS))
    numeric_names = [*layout.columns, *(name for name in (frame_name, "found") if name and name in names)]
    if repeated := [name for name in numeric_names if names.count(name) > 1]:
        raise ValueError(f"{path}, line {header_line}: two columns are named {repeated[0]}")
    numeric_columns = [names.index(name) for name in numeric_names]
    fields, target_ids = {}, []
    for line, text in enumerate(lines[1:], header_line + 1):
        if frame_name and is_blank(text):
            continue  # the frame numbers show that it stands for no frame
        try:
            (row,) = csv.reader([text], delimiter=find_delimiter(lines[0]), skipinitialspace=True)
        except csv.Error as error:
            raise ValueError(f"{path}, line {line}: {error}") from None
        if len(row) < len(names) or "".join(row[len(names) :]).strip():
            raise ValueError(f"{path}, line {line}: expected the header's {len(names)} columns, found {len(row)}")
        cells = [row[column].strip() for column in numeric_columns]
        if any(cells[:4]) and not all(cells[:4]):
            raise ValueError(f"{path}, line {line}: a part of the box is missing")
        fields[line] = [_WORDS_AS_NUMBERS.get(cell.lower(), cell) for cell in cells]
        if id_name:
            target_ids.append(row[names.index(id_name)].strip())
    if not fields:
        raise ValueError(f"{path} holds no numbers")

    table = convert_fields(fields, path).select_rows(len(numeric_names))
    boxes = table[:, :4]
    is_scored = (boxes != UNSCORED_BOX).any(axis=1, keepdims=True)
    if layout.kind == "corners":
        boxes[:, 2:] -= boxes[:, :2] * is_scored
    elif layout.kind == "center":
        boxes[:, :2] -= boxes[:, 2:] / 2 * is_scored
    if "found" in numeric_names:
        boxes[(table[:, -1] == 0) & is_scored[:, 0]] = np.nan
    return BoxTable(
        _convert_to_regions(NumberRows(boxes.ravel(), np.full(len(boxes), 4)), (), path),
        table[:, 4] if frame_name else None,
        target_ids or None,
        set(RESULT_COLUMNS).issubset(names),
    )


def _convert_to_regions(rows: NumberRows, codes: tuple[int, ...], path: str | Path) -> Regions:
    widths = set(np.bincount(rows.widths).nonzero()[0].tolist())
    found_codes = rows.select_rows(1)[:, 0] if 1 in widths else None
    if widths - {4, 8}:
        valid = np.isin(rows.widths, (4, 8))
        if found_codes is not None:
            valid |= (rows.widths == 1) & (np.isin(found_codes, codes) | np.isnan(found_codes))
        if not valid.all():
            line = int(valid.argmin())
            raise ValueError(
                f"{path}, line {rows.first_line + line}: expected 4 numbers (x,y,w,h) or 8 (a polygon), "
                f"found {rows.widths[line]}; write NaN,NaN,NaN,NaN where the target is absent"
            )

    boxes, polygons = rows.select_rows(4), rows.select_rows(8).reshape(-1, 4, 2) if 8 in widths else None
    if polygons is not None:
        corners = np.ascontiguousarray(polygons.transpose(1, 0, 2))  # NumPy is slow to reduce a short inner axis.
        low, high = corners.min(axis=0), corners.max(axis=0)
        boxes = np.where((rows.widths == 8)[:, None], np.hstack([low, high - low]), boxes)
    boxes = np.asfortranarray(boxes)  # Scoring works column by column, twice as fast on this order.
    is_empty = ~(np.minimum(boxes[:, 2], boxes[:, 3]) > 0) | np.isnan(boxes[:, 0] + boxes[:, 1])
    unscored = is_empty.copy()
    if is_empty.any():
        unscored[is_empty] = (boxes[is_empty] == UNSCORED_BOX).all(axis=1)
        boxes[is_empty] = np.nan
        if polygons is not None:
            polygons[is_empty] = np.nan
    return Regions(boxes, polygons, found_codes, unscored)
