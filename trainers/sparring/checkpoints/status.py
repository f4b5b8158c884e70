"""`training_status.json`, in the shape that `mlagents-learn` and scripts written for it read."""

from __future__ import annotations

import json
from typing import Any

from sparring.checkpoints.folder import BehaviorFiles, RunFolder
from sparring.checkpoints.format import CheckpointError, Header


def read_status(run: RunFolder) -> dict[str, dict[str, Any]]:
    """Return its entries, by behavior or parameter. A missing or damaged file has none."""
    try:
        return {name: dict(part) for name, part in json.loads(run.status.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return {}


def read_status_numbers(run: RunFolder, key: str) -> dict[str, Any]:
    """Return one number of each entry. Only here does `mlagents-learn` keep lessons and ratings."""
    status = read_status(run)
    found = {name: part[key] for name, part in status.items() if key in part}
    are_numbers = all(isinstance(value, (int, float)) and abs(value) < 1e9 for value in found.values())
    if run.status.is_file() and not (status and are_numbers):
        raise CheckpointError(
            f"{run.status} is damaged. Mend it, or delete it to start lessons and ratings anew."
        )
    return found


def was_last_trained_by_mlagents(run: RunFolder) -> bool:
    """Whether `mlagents-learn` was the last to write the file, which it does as it ends."""
    return "mlagents_version" in read_status(run).get("metadata", {})


def listed_steps(entry: dict[str, Any]) -> set[int]:
    """Return the steps of the numbered checkpoints that a behavior's entry lists."""
    try:
        return {int(each["steps"]) for each in entry["checkpoints"]}
    except (KeyError, TypeError, ValueError, OverflowError):
        return set()


def describe_checkpoint(files: BehaviorFiles, header: Header) -> dict[str, Any]:
    """Return a numbered checkpoint as the file lists it."""
    checkpoint, model = files.numbered(header.step)
    return {
        "steps": header.step,
        "file_path": str(model),
        "reward": header.mean_return,
        "creation_time": checkpoint.stat().st_mtime,
        "auxillary_file_paths": [str(checkpoint)],
    }
