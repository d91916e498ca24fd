"""Engines on disk. Each file is a line of JSON, which says what it was built for, and then the content."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar

import filelock

from siam_tracker_core.common.files import CACHE_VARIABLE, get_cache_directory, write_atomically

_MAX_HEADER_BYTES = 4096

Loaded = TypeVar("Loaded")

logger = logging.getLogger(__name__)


class CacheMissError(Exception):
    """Says why a cache entry cannot be used."""


class CacheEntry:
    """`cache_key` names the model's graph. `build_metadata` is all else that must match, such as the GPU."""

    def __init__(self, cache_key: str, build_metadata: Mapping[str, str], suffix: str) -> None:
        self._cache_key, self._build_metadata = cache_key, dict(build_metadata)
        # The metadata is in the name too, so that machines which share a home directory don't undo each other's work.
        self.path = (
            get_cache_directory()
            / f"{cache_key}-{compute_digest(json.dumps(self._build_metadata).encode())[:12]}{suffix}"
        )

    def fetch(self, build: Callable[[], bytes], load: Callable[[bytes], Loaded | None]) -> Loaded | None:
        """Loads the entry, after building it if necessary. `load` gives None for content that it rejects."""
        with suppress(CacheMissError):  # without the lock, so that a read-only cache works
            return self.load(load)
        with self._lock_directory():
            try:
                return self.load(load)  # another process may have built it while we waited
            except CacheMissError as reason:
                logger.warning("building %s, which can take minutes: %s", self.path, str(reason))
            content = build()
            self._write(content)
        return load(content)

    def load(self, load: Callable[[bytes], Loaded | None]) -> Loaded:
        try:
            header, _, content = self.path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            raise CacheMissError(self._explain_miss()) from None
        except OSError as error:
            raise CacheMissError(f"the cached file cannot be read ({error.strerror})") from None
        recorded = _parse_header(header)
        if recorded.get("sha256") != compute_digest(content):
            raise CacheMissError("the cached file is corrupt or truncated")
        if differences := self._describe_differences(recorded):
            raise CacheMissError(f"the cached file was built for {differences}")
        if (loaded := load(content)) is None:
            raise CacheMissError("TensorRT rejects the cached file")
        return loaded

    def store(self, content: bytes) -> None:
        with self._lock_directory():
            self._write(content)

    @contextmanager
    def _lock_directory(self) -> Iterator[None]:
        """One build at a time: two at once would distort each other's kernel timings, or run a Jetson out of memory."""
        directory = self.path.parent
        lock = filelock.FileLock(directory / "build.lock")
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # an engine is code, so others must not write here
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                logger.warning("waiting for another process that is building an engine in %s", directory)
                lock.acquire()
        except OSError as error:
            raise OSError(
                f"cannot write in {directory} ({error.strerror}): set {CACHE_VARIABLE} to another directory"
            ) from error
        try:
            yield
        finally:
            lock.release()

    def _write(self, content: bytes) -> None:
        header = json.dumps({"cache_key": self._cache_key, **self._build_metadata, "sha256": compute_digest(content)})
        with write_atomically(self.path) as temporary_path:
            temporary_path.write_bytes(header.encode() + b"\n" + content)

    def _explain_miss(self) -> str:
        for other in sorted(self.path.parent.glob(f"{self._cache_key}-*{self.path.suffix}"), key=os.path.getmtime)[-1:]:
            with other.open("rb") as file:
                if recorded := _parse_header(file.readline(_MAX_HEADER_BYTES)):
                    return f"the last one was built for {self._describe_differences(recorded)}"
        return "there is none for this model yet"

    def _describe_differences(self, recorded: Mapping[str, object]) -> str:
        expected = {"cache_key": self._cache_key, **self._build_metadata}
        return "; ".join(
            f"{name} {recorded.get(name)}, not {value}"
            for name, value in expected.items()
            if recorded.get(name) != value
        )


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parse_header(header: bytes) -> dict[str, object]:
    try:
        return dict(json.loads(header))
    except (TypeError, ValueError):
        return {}
