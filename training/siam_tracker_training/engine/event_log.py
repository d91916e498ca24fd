"""Writes a run's metrics as a TensorBoard event file."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    """Writes synchronously: SummaryWriter's thread reports a full disk with a traceback that names no file."""

    def __init__(self, directory: Path, first_step: int) -> None:
        """TensorBoard discards what earlier files of `directory` hold from `first_step` on."""
        directory.mkdir(parents=True, exist_ok=True)
        self._path = directory / f"events.out.tfevents.{time.time():.6f}"
        self._append_event(file_version="brain.Event:2")
        self._append_event(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()]
        self._append_event(step=step, summary=Summary(value=values))

    def _append_event(self, **fields: Any) -> None:
        try:
            with self._path.open("ab") as stream:
                RecordWriter(stream).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            error.filename = str(self._path)
            raise
