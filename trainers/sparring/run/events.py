"""TensorBoard's event files."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from sparring.checkpoints.folder import EVENT_FILES
from sparring.files import remove_files
from sparring.run.summary import Summary

_BINS = 30


class EventWriter:
    """Writes in the caller's thread, so that a full disk is the caller's to handle."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """Readers are told to drop what was logged here after `first_step`, since it is trained anew."""
        self._folder = folder
        self._file: Path | None = None
        self._clock = time.time()  # when the first unwritten period began, which a new file's header records
        has_history = first_step or any(folder.glob(EVENT_FILES))
        self._unwritten = (
            [_event(step=first_step + 1, session_log={"status": "START"})] if has_history else []
        )

    def add(self, step: int, summary: Summary) -> None:
        """Queue one period's numbers."""
        values: list[dict[str, Any]] = [
            {"tag": tag, "simple_value": v} for tag, v in summary.scalars().items()
        ]
        values += [{"tag": f"{tag}_hist", "histo": _histogram(v)} for tag, v in summary.histograms.items()]
        self._unwritten.append(_event(step=step, summary={"value": values}))

    def flush(self) -> None:
        """Write the queue. After a failure it goes to a new file, since readers stop at a cut record."""
        if not self._unwritten:
            return
        file, self._file = self._file, None
        records = io.BytesIO()
        writer = RecordWriter(records)
        for event in ([] if file else [_event(self._clock, file_version="brain.Event:2")]) + self._unwritten:
            writer.write(event)
        is_new = file is None
        file = file or self._folder / f"events.out.tfevents.{time.time():.6f}.sparring.{os.getpid()}"
        try:
            with file.open("ab") as stream:
                stream.write(records.getvalue())
        except OSError:
            if is_new:
                remove_files([file])
            raise
        self._file, self._unwritten, self._clock = file, [], time.time()


def _event(wall_time: float | None = None, **fields: Any) -> bytes:
    return event_pb2.Event(wall_time=wall_time or time.time(), **fields).SerializeToString()


def _histogram(samples: Collection[float]) -> dict[str, Any]:
    values = np.fromiter(samples, np.float64)
    edges = np.linspace(values.min(), values.max(), _BINS + 1)
    counts = np.bincount(np.searchsorted(edges[1:], values), minlength=_BINS)
    moments = {"num": len(values), "sum": values.sum(), "sum_squares": values @ values}
    return {
        "min": edges[0],
        "max": edges[-1],
        "bucket_limit": edges[1:].tolist(),
        "bucket": counts.tolist(),
        **moments,
    }
