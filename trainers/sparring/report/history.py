"""A behavior's logged numbers, read back from TensorBoard's event files."""

from __future__ import annotations

import math
import struct
from array import array
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import event_pb2

from sparring.run.summary import RETURN
from sparring_bridge.arrays import Floats

EVENT_FILES = "events.out.tfevents.*"
EPISODES = f"{RETURN}_hist"
"""Its curve is the number of episodes that ended in each summary."""
SPREAD = f"{RETURN}_std"
"""The standard deviation of those episodes' returns. It is worked out here, and is in no file."""
_FRAME = struct.Struct("<QI")  # a record's length, and the length's checksum
_CHECKSUM_BYTES = 4


class Curve(NamedTuple):
    """One tag's N values, in the order of their steps."""

    steps: Floats  # [N]
    seconds: Floats  # [N] of training, without the time between a stop and a resume
    values: Floats  # [N]


class HistoryReader:
    """Reads a behavior's event files again and again, and parses only what was added meanwhile."""

    def __init__(self, folder: Path, *, with_episodes: bool = False) -> None:
        self._folder, self._with_episodes = folder, with_episodes
        self._forget()

    def _forget(self) -> None:
        self._sizes: list[tuple[Path, int]] = []  # of the files at the last read
        self._offset = 0  # in the last of them
        self._last_time: float | None = None
        self._moments: list[tuple[int, float]] = []  # each summary's step and seconds
        self._points: dict[str, array[float]] = defaultdict(lambda: array("d"))  # step, seconds, value, …

    def read(self) -> dict[str, Curve]:
        """Return the curves by tag. Where a resumed run went over steps again, the later pass stands."""
        sizes = [(path, path.stat().st_size) for path in sorted(self._folder.glob(EVENT_FILES))]
        if not self._has_only_grown(sizes):
            self._forget()
        try:
            for index in range(max(len(self._sizes) - 1, 0), len(sizes)):
                if index >= len(self._sizes):
                    self._offset, self._last_time = 0, None
                self._read_file(*sizes[index])
        except OSError:
            self._forget()
            raise
        self._sizes = sizes
        return {tag: Curve(*np.array(own).reshape(-1, 3).T) for tag, own in self._points.items() if own}

    def _has_only_grown(self, sizes: list[tuple[Path, int]]) -> bool:
        if not self._sizes:
            return True
        *earlier, (path, size) = self._sizes
        return sizes[: len(earlier)] == earlier and dict(sizes[len(earlier) :][:1]).get(path, -1) >= size

    def _read_file(self, path: Path, size: int) -> None:
        """Stop at a cut record, as a live or killed run leaves one.

        TensorBoard's own reader checks each record in pure Python, which would hold up a long run.
        """
        with path.open("rb") as file:
            file.seek(self._offset)
            while len(frame := file.read(_FRAME.size)) == _FRAME.size:
                length = _FRAME.unpack(frame)[0]
                if (end := self._offset + _FRAME.size + length + _CHECKSUM_BYTES) > size:
                    return
                try:
                    self._add(event_pb2.Event.FromString(file.read(length + _CHECKSUM_BYTES)[:length]))
                except DecodeError:
                    return
                self._offset = end

    def _add(self, event: Any) -> None:
        values = self._values(event)
        last_time = event.wall_time if self._last_time is None else self._last_time
        self._last_time = event.wall_time if values else last_time
        is_restart = event.session_log.status == event_pb2.SessionLog.START
        if values or is_restart:
            self._drop_after(event.step - is_restart)
        if not values:
            return
        step, seconds = self._moments[-1] if self._moments else (None, 0.0)
        if step != event.step:  # the official trainer writes an event for each tag
            step, seconds = event.step, seconds + max(0.0, event.wall_time - last_time)
            self._moments.append((event.step, seconds))
        for tag, value in values.items():
            if (points := self._points[tag]) and points[-3] == step:
                del points[-3:]
            if math.isfinite(value + seconds):
                points.extend((event.step, seconds, value))

    def _values(self, event: Any) -> dict[str, float]:
        values = {}
        for each in event.summary.value:
            if each.HasField("simple_value"):
                values[each.tag] = each.simple_value
            elif self._with_episodes and each.tag == EPISODES and (count := each.histo.num) > 0:
                mean = each.histo.sum / count
                values[EPISODES] = count
                values[SPREAD] = math.sqrt(max(0.0, each.histo.sum_squares / count - mean * mean))
        return values

    def _drop_after(self, step: int) -> None:
        if self._moments and self._moments[-1][0] > step:
            self._moments = [moment for moment in self._moments if moment[0] <= step]
            for points in self._points.values():
                while points and points[-3] > step:
                    del points[-3:]


def read_history(folder: Path, *, with_episodes: bool = False) -> dict[str, Curve]:
    """Return a behavior's curves by tag."""
    return HistoryReader(folder, with_episodes=with_episodes).read()


def last_step(history: Mapping[str, Curve]) -> float:
    """Return the step of the last summary, or 0."""
    return float(max((curve.steps[-1] for curve in history.values()), default=0))


def until(history: Mapping[str, Curve], step: float) -> dict[str, Curve]:
    """Return a history as it was at a step."""
    ends = {tag: np.searchsorted(curve.steps, step, side="right") for tag, curve in history.items()}
    return {tag: Curve(*(part[:end] for part in history[tag])) for tag, end in ends.items() if end}


def pace(history: Mapping[str, Curve]) -> Curve | None:
    """Return steps per second, from each summary to the next."""
    fullest = max(history.values(), key=lambda curve: len(curve.steps), default=None)
    if fullest is None or not (timed := np.diff(fullest.seconds, prepend=0) > 0).any():
        return None
    steps, seconds = fullest.steps[timed], fullest.seconds[timed]
    return Curve(steps, seconds, np.diff(steps, prepend=0) / np.diff(seconds, prepend=0))
