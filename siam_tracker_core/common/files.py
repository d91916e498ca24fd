"""File system helpers: atomic writes, the cache directory and natural sort."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

CACHE_VARIABLE = "SIAM_TRACKER_CACHE"

_INTEGER = re.compile(r"(\d+)")
_DECIMAL = re.compile(r"(\d+(?:\.\d+)?)")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path at which to create a file or a directory, which then replaces `path`.

    If the block raises, `path` is unchanged. The temporary path has the same name, so its suffix selects a format.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    temporary_path, backup_path = staging_directory / path.name, staging_directory / f".old{path.suffix}"
    try:
        yield temporary_path
        if temporary_path.is_dir() and path.is_dir():  # rename cannot replace a directory that has entries
            path.rename(backup_path)
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write, as on a full disk, names no file
            error.filename = str(path)
        raise
    finally:
        if backup_path.exists() and not path.exists():
            backup_path.rename(path)
        shutil.rmtree(staging_directory)


def get_cache_directory() -> Path:
    """The root of all caches: `SIAM_TRACKER_CACHE`, or the user's cache directory."""
    import platformdirs  # only training and TensorRT have a cache, and their extras install it

    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("siam-tracker")).expanduser()


def sort_naturally(names: Iterable[str]) -> list[str]:
    """Compares numbers by value: 2.png comes before 10.png, and 1.05.png before 1.1.png.

    Where that ties 1.1.png with 1.10.png, the digits after the point are a counter, and 1.10.png follows 1.9.png.
    """
    names = sorted(names)
    keys = {name: _compute_sort_key(name, _DECIMAL) for name in names}
    if len(set(keys.values())) < len(keys):
        keys = {name: _compute_sort_key(name, _INTEGER) for name in names}
    return sorted(names, key=keys.__getitem__)


def _compute_sort_key(name: str, number: re.Pattern[str]) -> tuple[str | Decimal, ...]:
    return tuple(Decimal(part) if index % 2 else part for index, part in enumerate(number.split(name.lower())))
