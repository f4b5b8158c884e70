"""Choosing a recording's reader by its suffix."""

from __future__ import annotations

import os
from pathlib import Path

from sparring_bridge.motion.acclaim import read_amc
from sparring_bridge.motion.bvh import read_bvh
from sparring_bridge.motion.pose_csv import read_pose_csv
from sparring_bridge.motion.recording import ReadOptions, Recording, RecordingError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TABLE_SUFFIXES, ".bvh", ".amc")


def read_recording(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Recording:
    """Read a CSV of poses, a BVH, or an AMC with its ASF."""
    path, options = Path(path).expanduser(), options or ReadOptions()
    suffix = path.suffix.lower()
    for needed in filter(None, (path, options.skeleton)):
        if not needed.is_file():
            raise RecordingError(f"There is no file {needed}. Check the name and the folder.")
    if suffix not in SUFFIXES:
        raise RecordingError(
            f"{path} is not a recording that Sparring reads. Give a .csv, .bvh or .amc file."
        )
    if suffix == ".amc":
        return read_amc(path, options)
    if options.skeleton:
        raise RecordingError(f"The option skeleton is for .amc files, and {path} is not one.")
    if suffix == ".bvh":
        return read_bvh(path, options)
    if options != ReadOptions():
        raise RecordingError(f"{path} has its own times and columns. Leave out the options fps and joints.")
    return read_pose_csv(path)
