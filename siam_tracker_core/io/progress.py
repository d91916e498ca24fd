"""The progress bar for frames."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def show_progress(frames: Iterable[Item], total: int | None = None, title: str | None = None) -> Iterator[Item]:
    """Draws on standard error, and only if that is a terminal."""
    yield from tqdm(frames, title, total, leave=False, unit=" frames", disable=None)
