"""Telling the files that a trainer wrote in a run's folder from those that the user put there.

A name alone proves nothing: `keep/best.safetensors` is a user's copy. So a folder counts as a behavior's only
if the run's records, or a checkpoint's own header, say so. That holds for runs of `mlagents-learn` too.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from sparring.checkpoints.folder import BehaviorFiles, RunFolder
from sparring.checkpoints.format import SUFFIX, read_header
from sparring.checkpoints.status import listed_steps, read_status
from sparring.settings import RunSettings, SettingsError, load_settings


def stored_settings(run: RunFolder) -> RunSettings | None:
    """Return the run's `configuration.yaml`, or None if it is missing or cannot be read."""
    try:
        return load_settings(run.configuration)[0]
    except SettingsError:
        return None


def behaviors_of(run: RunFolder) -> list[str]:
    """Return the names of the behaviors that were trained in a run."""
    names = {name for name, entry in read_status(run).items() if "checkpoints" in entry}
    if settings := stored_settings(run):
        data = getattr(settings.default_settings and settings.default_settings.hyperparameters, "data", None)
        named = settings.behaviors or ([Path(data).stem] if data else [])  # as an offline fit names it
        names |= {name for name in named if run.files_of(name).folder.is_dir()}
    for folder in {path for path in run.path.glob("*") if path.is_dir()} - {
        run.files_of(name).folder for name in names
    }:
        headers = filter(None, map(read_header, folder.glob(f"*{SUFFIX}")))
        if header := next((each for each in headers if run.files_of(each.behavior).folder == folder), None):
            names.add(header.behavior)
        elif run.files_of(folder.name).numbered_steps(".pt"):
            names.add(folder.name)
    return sorted(names)


def files_written(run: RunFolder, behaviors: Iterable[str]) -> list[Path]:
    """Return the run's own files, other than logs: first the models, which are the likeliest to be in use."""
    status, paths = read_status(run), []
    for name in behaviors:
        paths += _files_of_behavior(run.files_of(name), listed_steps(status.get(name, {})))
    paths.sort(key=lambda path: path.suffix != ".onnx")
    paths += [run.report, run.diagnosis, run.scores, run.mock, run.record, run.timers, run.status]
    paths.append(run.configuration)
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def _files_of_behavior(files: BehaviorFiles, listed: set[int]) -> list[Path]:
    paths = [files.model, files.checkpoint, files.best_checkpoint, files.replay, files.fit, files.tree]
    paths += [files.official_checkpoint, files.folder / "last_replay_buffer.hdf5"]
    if any(files.folder.glob(f"*{SUFFIX}")):  # mlagents-learn writes no best model
        paths.append(files.best_model)
    official = files.numbered_steps(".pt")
    for step in {*listed, *official, *(header.step for header in files.numbered_headers())}:
        checkpoint, model = files.numbered(step)
        paths += [model, checkpoint, checkpoint.with_suffix(".pt")]
    return paths
