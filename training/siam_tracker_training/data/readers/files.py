"""Finding a dataset's files, and holding millions of their names cheaply."""

from __future__ import annotations

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import numpy as np
from numpy.typing import NDArray

from siam_tracker_core.datasets.listing import list_subdirectories
from siam_tracker_core.io.images import list_images


@dataclass(frozen=True, eq=False, slots=True)
class NumberedFrames(Sequence[str]):
    """Paths that differ only in a number, at four bytes each."""

    prefix: str
    numbers: NDArray[np.int32]
    digits: int
    suffix: str

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> NumberedFrames: ...
    def __getitem__(self, index: int | slice) -> str | NumberedFrames:
        if isinstance(index, slice):
            return replace(self, numbers=self.numbers[index])
        return f"{self.prefix}{self.numbers[index]:0{self.digits}}{self.suffix}"


def create_numbered_frames(directory: Path, numbers: NDArray[np.integer], digits: int, suffix: str) -> NumberedFrames:
    """Frames such as `00000001.jpg`, checked to be there."""
    require_files(directory, (str(number).zfill(digits) + suffix for number in numbers.tolist()))
    return NumberedFrames(f"{directory}{os.sep}", numbers.astype(np.int32), digits, suffix)


def require_files(directory: Path, names: Iterable[str]) -> None:
    """Lists the directory once, which is far faster than asking for each file."""
    if not directory.is_dir():
        raise FileNotFoundError(f"{directory} is missing: the annotations describe images in it")
    unlisted = set(names).difference(os.listdir(directory))
    if missing := [name for name in unlisted if not (directory / name).is_file()]:  # a name may hold a subdirectory
        more = f", as are {len(missing) - 1} more of that directory" if len(missing) > 1 else ""
        raise FileNotFoundError(f"{directory / min(missing)} is missing{more}")


def find_image_names(directory: Path, stated_names: Sequence[str]) -> list[str]:
    """Paths below `directory`, for names that may have backslashes, another machine's directories or no suffix."""
    names = {name: name.replace("\\", "/") for name in stated_names}
    unlisted = set(names.values()).difference(os.listdir(directory))
    if moved := [name for name, path in names.items() if path in unlisted and not (directory / path).is_file()]:
        by_file_name = defaultdict(list)
        for path in (path for each in walk_directories(directory) for path in list_images(each)):
            for key in (path.name, path.stem):
                by_file_name[key].append(path.relative_to(directory).as_posix())
        stated_counts = Counter(posixpath.basename(path) for path in set(names.values()))
        for name in moved:
            file_name = posixpath.basename(names[name])
            matches = [path for path in by_file_name[file_name] if f"/{path}".endswith(f"/{names[name]}")]
            matches = matches or (by_file_name[file_name] if stated_counts[file_name] == 1 else [])
            if len(matches) == 1:
                names[name] = matches[0]
        require_files(directory, names.values())
    return [names[name] for name in stated_names]


def walk_directories(root: Path) -> Iterator[Path]:
    """`root` and all below it. Unlike `rglob` it follows links, which is how people assemble datasets."""
    yield root
    for child in sorted(list_subdirectories(root)):
        if not (child.is_symlink() and root.resolve().is_relative_to(child.resolve())):  # a link back up is a loop
            yield from walk_directories(child)


def list_file_names(directory: Path, suffix: str) -> list[str]:
    """Sorted names, without the hidden files that macOS adds to archives."""
    return sorted(name for name in os.listdir(directory) if name.lower().endswith(suffix) and name[0] != ".")
