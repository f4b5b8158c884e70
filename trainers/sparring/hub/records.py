"""A run's settings and records, without anything that names a place or a program on one machine.

The same rules serve both ways. What would give away the owner's folders is also what a stranger could use
to have a program started or a module imported.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.record import RunRecord
from sparring.environments.factory import GAMES
from sparring.files import is_safe_name
from sparring.settings import RunSettings
from sparring.settings.run import CheckpointSettings

LEFT_OUT = "left-out"
"""Stands in for a folder, where the setting cannot be empty."""
_SECTIONS = "default_settings", "behaviors", "env_settings", "engine_settings", "environment_parameters"
_NAMES_IN_GAME = {"choices", "values", "shared_course"}  # these may hold a slash, and are no paths
_SUFFIXES = {".demo", ".onnx", ".txt", ".csv", ".tsv"}
_TEACHERS = {"heuristic", *(f"heuristic:{game}" for game in GAMES)}
# With a colon, Gymnasium imports the module before it. Some tasks take such an id as an option, too.
_GYM_ID = re.compile(r"([\w-]+/)?\w[\w.-]*")
_PLAIN_OPTION = re.compile(r"[\w+,\[\] -]*|[0-9eE+.,\[\] -]*")


def portable_behavior(value: Any, key: str = "") -> Any:
    """Return a behavior's settings, as plain data, with no `init_path` and only the names of other files."""
    if key == "init_path":
        return None
    if isinstance(value, dict):
        return {name: portable_behavior(part, name) for name, part in value.items()}
    if key in _NAMES_IN_GAME:
        return value
    if isinstance(value, list):
        return [portable_behavior(part, key) for part in value]
    if not isinstance(value, str) or (key == "teacher" and value.lower() in _TEACHERS):
        return value
    *folders, name = re.split(r"[/\\:]", value)
    is_file = PurePosixPath(name).suffix.lower() in _SUFFIXES and is_safe_name(name)
    return name if (is_file or not folders) and not name.startswith("~") else LEFT_OUT


def portable_configuration(settings: RunSettings, run_id: str, results_dir: str) -> dict[str, Any]:
    """Return `configuration.yaml` as plain data, with no build, no device and no other run to start from."""
    stored = settings.as_dict()
    kept = {name: stored[name] for name in _SECTIONS}
    kept["default_settings"] = portable_behavior(stored["default_settings"])
    kept["behaviors"] = {name: portable_behavior(block) for name, block in stored["behaviors"].items()}
    kept["env_settings"] = {
        key: None if isinstance(value, (str, list)) else value
        for key, value in stored["env_settings"].items()
    }
    place = {**CheckpointSettings().model_dump(mode="json"), "run_id": run_id, "results_dir": results_dir}
    return {**kept, "checkpoint_settings": place, "torch_settings": {"device": None}, "debug": False}


def portable_record(record: RunRecord) -> RunRecord:
    """Keep a shipped mock or a registered task, with the options that are plain numbers or words."""
    mock = record.mock if record.mock and record.mock.lower() in GAMES else None
    gym = record.gym if record.gym and _GYM_ID.fullmatch(record.gym) else None
    options = {
        key: value
        for key, value in record.options.items()
        if (mock or gym) and re.fullmatch(r"[\w-]+", key) and _PLAIN_OPTION.fullmatch(value)
    }
    return RunRecord(
        first_seed=record.first_seed,
        mock=mock,
        gym=gym,
        options=options,
        channels_first=record.channels_first,
        model_format=record.model_format,
    )


def portable_status(status: Mapping[str, dict[str, Any]], run: RunFolder) -> dict[str, Any]:
    """Return `training_status.json` with its numbers and versions, and paths within the run.

    The paths are made anew, because `mlagents-learn` deletes the files that they name.
    """

    def numbers(entry: Mapping[str, Any]) -> dict[str, Any]:
        return {key: v for key, v in entry.items() if v is None or isinstance(v, (int, float))}

    def checkpoint(behavior: str, entry: Any, *, is_final: bool = False) -> dict[str, Any] | None:
        if not (isinstance(entry, dict) and isinstance(entry.get("steps"), int)):
            return None
        files = run.files_of(behavior)
        own, model = files.numbered(entry["steps"])
        found = [path for path in (own, own.with_suffix(".pt")) if path.is_file()]
        first, *others = (
            path.relative_to(run.path).as_posix() for path in (files.model if is_final else model, *found)
        )
        return {**numbers(entry), "file_path": first, "auxillary_file_paths": others}

    kept = {name: numbers(entry) for name, entry in status.items()}
    for name, entry in status.items():
        if isinstance(entries := entry.get("checkpoints"), list):
            kept[name]["checkpoints"] = list(filter(None, (checkpoint(name, each) for each in entries)))
        if final := checkpoint(name, entry.get("final_checkpoint"), is_final=True):
            kept[name]["final_checkpoint"] = final
    versions = {key: v for key, v in status.get("metadata", {}).items() if key.endswith("_version")}
    return {**kept, "metadata": versions}
