"""A folder of recordings with a `labels.csv`."""

from __future__ import annotations

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sparring_bridge.arousal.features import SAMPLES, Feature
from sparring_bridge.arrays import Floats
from sparring_bridge.formats.tables import Row, read_table
from sparring_bridge.motion.formats import SUFFIXES, TABLE_SUFFIXES, read_recording
from sparring_bridge.motion.recording import ReadOptions, RecordingError

log = logging.getLogger(__name__)

LABEL_COLUMNS = ("arousal", "energy")
_MAX_LABEL_BYTES = 2**24


@dataclass(frozen=True)
class Clip:
    """One labelled recording."""

    name: str
    label: float
    take: str
    """Clips of one take are alike, so a fair test keeps them together."""
    speeds: Floats  # [S, 2], with S at least 50


def read_clips(
    folder: Path, feature: Feature, labels: Path | None = None, options: ReadOptions | None = None
) -> list[Clip]:
    """Read each clip that the labels list, from the folder or its `clips` folder.

    `options` are for the motion capture files among them.
    """
    if not folder.is_dir():
        raise RecordingError(
            f"There is no folder {folder}. Give one that holds labels.csv and the recordings."
        )
    labels = labels or next(
        (p for p in folder.iterdir() if p.name.lower() == "labels.csv"), folder / "labels.csv"
    )
    files: dict[str, list[Path]] = defaultdict(list)
    for path in sorted([*folder.glob("*"), *folder.glob("[cC]lips/*")]):
        if path.suffix.lower() in SUFFIXES and path != labels:
            files[path.stem.casefold()].append(path)
            files[path.name.casefold()].append(path)
    clips, lines = [], dict[Path, int]()
    for row in read_table(labels, ("clip",), _MAX_LABEL_BYTES, optional=(*LABEL_COLUMNS, "take")):
        path, label = _find_file(row, files), _read_label(row)
        if lines.setdefault(path, row.line) != row.line:
            raise row.error(f"{path.name} has a label on line {lines[path]} too. Remove one.")
        speeds = read_recording(path, None if path.suffix.lower() in TABLE_SUFFIXES else options).speeds(
            feature
        )
        if len(speeds) < SAMPLES:
            log.warning("%s has less than a second of tracked movement, and is left out.", path)
        else:
            clips.append(
                Clip(row.cells["clip"], label, row.cells.get("take", "").casefold() or path.name, speeds)
            )
    if options not in (None, ReadOptions()) and all(path.suffix.lower() in TABLE_SUFFIXES for path in lines):
        raise RecordingError(
            f"The clips in {folder} are all CSV. Leave out the options fps, joints and skeleton."
        )
    if not clips:
        raise RecordingError(
            f"{labels} lists no clip of a second or more. Add a row of clip, arousal for each."
        )
    return clips


def _find_file(row: Row, files: dict[str, list[Path]]) -> Path:
    name = row.cells["clip"]
    found = files.get(name.casefold(), [])
    if len(found) > 1:
        raise row.error(
            f"the clip '{name}' could be {' or '.join(map(str, found))}. Add its suffix, or remove one."
        )
    if not found:
        raise row.error(
            f"there is no recording '{name[:80]}' in the folder or in its 'clips'. Check the name."
        )
    return found[0]


def _read_label(row: Row) -> float:
    column = next((name for name in LABEL_COLUMNS if name in row.cells), None)
    if column is None:
        raise row.error("there is no label. Add a column named arousal, or energy.")
    label = row.number(column)
    if not -1 <= label <= 1:
        raise row.error(f"{column} is {label:g}. Rate each clip from -1, calm, to 1, agitated.")
    return label
