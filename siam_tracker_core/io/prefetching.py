"""Overlaps the decoding of frames with the work on them."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Decoded = TypeVar("Decoded")


def prefetch_frames(frames: Iterator[Decoded]) -> Generator[Decoded, None, None]:
    """Decodes the next frame in a thread while the caller has this one."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, frames, None)
        while (frame := future.result()) is not None:
            future = executor.submit(next, frames, None)
            yield frame
