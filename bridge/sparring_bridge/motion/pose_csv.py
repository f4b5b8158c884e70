"""CSV files with one frame a row."""

from __future__ import annotations

import math
from array import array
from pathlib import Path

import numpy as np

from sparring_bridge.arousal.stream import LONGEST_FRAME
from sparring_bridge.formats.tables import read_table
from sparring_bridge.motion.recording import MAX_BYTES, Recording, RecordingError

POSITIONS = tuple(f"{part}_{axis}" for part in ("head", "left", "right") for axis in "xyz")
ROTATION = tuple(f"head_q{axis}" for axis in "xyzw")


def read_pose_csv(path: Path) -> Recording:
    """Read `time`, the positions and any head rotation. An empty cell is lost tracking."""
    values, latest = array("d"), -math.inf
    for row in read_table(path, ("time", *POSITIONS), MAX_BYTES, optional=ROTATION):
        time = row.number("time")
        if time < latest:
            raise row.error(
                f"time runs backwards, from {latest:g} to {time:g}. Sort the rows, or split the file."
            )
        latest = time
        values.extend([time, *(row.number(column, may_lack=True) for column in (*POSITIONS, *ROTATION))])
    table = np.array(values).reshape(-1, 1 + len(POSITIONS) + len(ROTATION))
    if len(table) < 2:
        raise RecordingError(f"{path} has fewer than two frames. Add a row for each.")
    blank = [name for name, column in zip(POSITIONS, table[:, 1:10].T, strict=True) if np.isnan(column).all()]
    if blank and blank not in (list(POSITIONS[3:6]), list(POSITIONS[6:])):  # one controller alone is fine
        raise RecordingError(
            f"{path} has no values in {', '.join(blank)}. Fill in the head and at least one hand."
        )
    gaps = np.diff(table[:, 0])
    if not 0 < (gap := np.median(gaps[gaps > 0]) if gaps.any() else 0) <= LONGEST_FRAME:
        raise RecordingError(
            f"{path} has frames {gap:g} apart. Give time in seconds, with 5 or more frames in each."
        )
    return Recording(str(path), table[:, 0], table[:, 1:4], table[:, 10:], table[:, 4:7], table[:, 7:10])
