"""Text files of numbers, as programs, people and spreadsheets save them."""

from __future__ import annotations

import io
import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from siam_tracker_core.common.arrays import Float64Array

MAX_FILE_BYTES = 128 * 2**20  # Over 1.5 million boxes at full precision: 14 hours at 30 frames a second.

_SEPARATORS_TO_SPACES = str.maketrans(',;\t"', "    ")
_BLANKS_TO_SEMICOLONS = bytes.maketrans(b"\t ", b";;")
_SEPARATORS_TO_COMMAS = bytes.maketrans(b";\t \n", b",,,,")
# Where something else separates a line's numbers, its commas are decimal marks: 1,5;2,5;30;40 or "1,5","2,5",30,40.
_OTHER_SEPARATOR = re.compile(r'[\d"](?:\s*;\s*|[\t ]+)[-+\d"]')
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}([.,]\d+)?")  # in a file that has both points and commas
_EMPTY_CELL = re.compile(r'(?:^|[,;])\s*(?:"")?\s*[,;]|\t\t')


@dataclass(frozen=True, eq=False)
class NumberRows:
    values: Float64Array  # of all lines, one after the other
    widths: NDArray[np.intp]  # how many numbers each line has
    first_line: int = 1

    def select_rows(self, width: int) -> Float64Array:
        """(N, width): the lines of that many numbers, and NaN for the others."""
        matching = self.widths == width
        if matching.all():
            return self.values.reshape(-1, width)
        rows = np.full((len(matching), width), np.nan)
        rows[matching] = self.values[np.repeat(matching, self.widths)].reshape(-1, width)
        return rows


def read_text(path: str | Path) -> str:
    """The text of an annotation file, or an error that names it."""
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit for an annotation file")
        try:
            return io.IncrementalNewlineDecoder(None, translate=True).decode(file.read().decode("utf-8-sig"), True)
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_numbers(path: str | Path) -> Float64Array:
    """Every number of a file in order, whether on one line or many: per-frame flags, times or confidences."""
    text = read_text(path).strip()
    if not text:
        return np.empty(0)
    return (parse_plain_rows(text) or parse_rows(*split_preamble(text, path), path)).values


def parse_plain_rows(text: str) -> NumberRows | None:
    """Bare numbers with one kind of separator in each line, as programs write them; None for anything else.

    Parsing is most of the cost of scoring, and read as one JSON array these take a fifth of np.loadtxt's time.
    """
    data = text.encode()
    marks = data.translate(_BLANKS_TO_SEMICOLONS, b"0123456789.-+eE") + b"\n"
    if not data or marks.translate(None, b",;\n") or (b";" in marks and (b",;" in marks or b";," in marks)):
        return None
    with suppress(orjson.JSONDecodeError):
        numbers = orjson.loads(b"[" + data.translate(_SEPARATORS_TO_COMMAS) + b"]")
        line_ends = (np.frombuffer(b"\n" + marks, np.uint8) == ord("\n")).nonzero()[0]
        return NumberRows(np.fromiter(numbers, np.float64, len(numbers)), line_ends[1:] - line_ends[:-1])
    return None


def split_preamble(text: str, path: str | Path) -> tuple[list[str], list[str]]:
    """The lines before the first number, such as a title and a header, and the rest without empty rows at the end."""
    lines = text.split("\n")
    while lines and is_blank(lines[-1]):
        lines.pop()
    for index, line in enumerate(lines):
        fields = _split_fields(line)
        number_count = sum(map(_is_number, fields))
        # A title may hold a year or a take number, but more words than numbers.
        if number_count and (number_count * 2 >= len(fields) or _is_number(fields[0])):
            return lines[:index], lines[index:]
    if any(map(_is_number, chain.from_iterable(map(_split_fields, lines)))):
        return lines, []
    raise ValueError(f"{path} holds no numbers")


def parse_rows(preamble: list[str], lines: list[str], path: str | Path) -> NumberRows:
    """Numbers that may have quotes or decimal commas."""
    if not lines:
        raise ValueError(f"{path} holds no line of numbers")
    for number, line in enumerate(lines, len(preamble) + 1):
        if _EMPTY_CELL.search(line.strip(",;\t ")):  # dropping it would shift the columns
            raise ValueError(f"{path}, line {number}: a cell is empty")
    return convert_fields(dict(enumerate(map(_split_fields, lines), len(preamble) + 1)), path)


def convert_fields(rows: dict[int, list[str]], path: str | Path) -> NumberRows:
    """`rows` holds each line's fields by its number. A comma in a field is a decimal mark."""
    fields = list(chain.from_iterable(rows.values()))
    if "," in (text := " ".join(fields)) and "." in text:
        for line, row in rows.items():
            if field := next(filter(_THOUSANDS.fullmatch, row), None):
                raise ValueError(f"{path}, line {line}: {field!r} is ambiguous; remove thousands separators")
    with suppress(ValueError):
        values = np.array([field.replace(",", ".") for field in fields], dtype=np.float64)
        if not np.isinf(values).any():
            return NumberRows(values, np.array([len(row) for row in rows.values()]), min(rows))
    line, field = next((line, field) for line, row in rows.items() for field in row if not _is_number(field))
    cause = "is a mask; convert masks to boxes" if re.fullmatch(r"m-?\d+", field) else "is not a number"
    raise ValueError(f"{path}, line {line}: {field[:20]!r} {cause}")


def is_blank(line: str) -> bool:
    """Spreadsheets save their empty rows as separators."""
    return not line.strip(',;\t "')


def find_delimiter(line: str) -> str:
    return next((mark for mark in "\t;," if mark in line), " ")


def _split_fields(line: str) -> list[str]:
    if '"' in line:  # a null character stands for each decimal comma until the line is split
        line = re.sub(r'"(-?\d+),([\d.]+)"', "\\1\0\\2", line)
    if "," in line and _OTHER_SEPARATOR.search(line):
        line = re.sub(r"(?<=\d),(?=\d)", "\0", line)
    return line.translate(_SEPARATORS_TO_SPACES).replace("\0", ",").split()


def _is_number(field: str) -> bool:
    """NaN is one here, and infinity is not."""
    try:
        return not math.isinf(float(field.replace(",", ".")))
    except ValueError:
        return False
