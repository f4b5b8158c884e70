"""A behavior's logged numbers, read back from TensorBoard's event files."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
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
_FRAME = struct.Struct("<QI")  # a record's length, and the length's checksum
_CHECKSUM_BYTES = 4


class Curve(NamedTuple):
    """One tag's N values, in the order of their steps."""

    steps: Floats  # [N]
    seconds: Floats  # [N] of training, without the time between a stop and a resume
    values: Floats  # [N]


def _events(path: Path) -> Iterator[Any]:
    """Stop at a cut record, as a live or killed run leaves one.

    TensorBoard's own reader checks each record in pure Python, which would hold up the end of a long run.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        while len(frame := file.read(_FRAME.size)) == _FRAME.size:
            length = _FRAME.unpack(frame)[0]
            if file.tell() + length + _CHECKSUM_BYTES > size:
                return
            try:
                yield event_pb2.Event.FromString(file.read(length + _CHECKSUM_BYTES)[:length])
            except DecodeError:
                return


def read_history(folder: Path, *, with_episodes: bool = False) -> dict[str, Curve]:
    """Return a behavior's curves by tag. Where a resumed run went over steps again, the later pass stands."""
    moments: list[tuple[int, float, dict[str, float]]] = []
    for path in sorted(folder.glob(EVENT_FILES)):
        last_time = None
        for event in _events(path):
            last_time = event.wall_time if last_time is None else last_time
            values = {
                each.tag: each.simple_value for each in event.summary.value if each.HasField("simple_value")
            }
            if with_episodes:
                values |= {each.tag: each.histo.num for each in event.summary.value if each.tag == EPISODES}
            is_restart = event.session_log.status == event_pb2.SessionLog.START
            while moments and (values or is_restart) and moments[-1][0] > event.step - is_restart:
                moments.pop()
            if values:
                elapsed, last_time = max(0.0, event.wall_time - last_time), event.wall_time
                if (
                    moments and moments[-1][0] == event.step
                ):  # the official trainer writes an event for each tag
                    moments[-1][2].update(values)
                else:
                    moments.append((event.step, elapsed + (moments[-1][1] if moments else 0), values))
    points = defaultdict(list)
    for step, seconds, values in moments:
        for tag, value in values.items():
            if np.isfinite([value, seconds]).all():
                points[tag].append((step, seconds, value))
    return {tag: Curve(*np.array(rows).T) for tag, rows in points.items()}


def pace(history: Mapping[str, Curve]) -> Curve | None:
    """Return steps per second, from each summary to the next."""
    fullest = max(history.values(), key=lambda curve: len(curve.steps), default=None)
    if fullest is None or not (timed := np.diff(fullest.seconds, prepend=0) > 0).any():
        return None
    steps, seconds = fullest.steps[timed], fullest.seconds[timed]
    return Curve(steps, seconds, np.diff(steps, prepend=0) / np.diff(seconds, prepend=0))
