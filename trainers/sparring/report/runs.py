"""Finding run folders, and reading what a report shows of them."""

from __future__ import annotations

import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.files import safe_name
from sparring.report.history import EVENT_FILES, Curve, read_history
from sparring.settings.document import SettingsError, read_document

log = logging.getLogger(__name__)

MAX_RUNS = 30
_ABOUT_THE_FOLDER = {"run_id", "results_dir", "force", "resume", "load_model", "train_model"}


@dataclass(frozen=True)
class Run:
    """What the report shows of one run's folder."""

    name: str
    histories: dict[str, dict[str, Curve]]
    """By the name of the behavior's folder, and then by tag."""
    configuration: dict[str, Any]
    notes: tuple[str, ...] = ()
    """What could not be read."""

    def settings(self, behavior: str) -> dict[str, str]:
        """Return all that one behavior was trained under, as text by dotted key."""
        rest = dict(self.configuration)
        named, defaults = rest.pop("behaviors", None), rest.pop("default_settings", None)
        by_folder = {safe_name(name): own for name, own in named.items()} if isinstance(named, dict) else {}
        return dict([*_flatten(by_folder.get(behavior, defaults) or {}), *_flatten(rest)])


def _flatten(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, part in value.items():
            if path != ("checkpoint_settings",) or key not in _ABOUT_THE_FOLDER:
                yield from _flatten(part, (*path, str(key)))
    elif value is not None:
        yield ".".join(path), ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _behavior_folders(path: Path) -> list[Path]:
    try:
        return sorted({file.parent for file in path.glob(f"*/{EVENT_FILES}")})
    except OSError as error:
        log.warning("%s is left out: it cannot be opened (%s).", path, error.strerror)
        return []


def read_run(path: Path, name: str) -> Run:
    """Read a run, finished or not. Settings that cannot be read cost only their own part of the page."""
    folder, configuration, notes = RunFolder(path), {}, []
    try:
        document = read_document(folder.configuration, []) if folder.configuration.is_file() else None
        configuration = dict(document) if isinstance(document, dict) else {}
    except (SettingsError, OSError) as error:
        reason = str(error).replace(str(folder.configuration), folder.configuration.name)  # pages get shared
        notes.append(f"{name} is shown without its settings. {reason}")
    try:
        configuration |= {"mock": json.loads(folder.mock.read_bytes())} if folder.mock.is_file() else {}
    except (ValueError, RecursionError, OSError):
        notes.append(f"{name} is shown without its mock's options, since {folder.mock.name} is damaged.")
    for note in notes:
        log.warning("%s", note)
    histories = {each.name: read_history(each, with_episodes=True) for each in _behavior_folders(path)}
    return Run(name, histories, configuration, tuple(notes))


def find_runs(names: Sequence[Path], results: Path) -> list[Run]:
    """Each name is a run's folder, a run id in `results`, or a folder of runs."""
    paths: list[Path] = []
    for name in names:
        path = name if name.is_dir() else results / name
        if not path.is_dir():
            raise RunError(f"There is no run at {name}, or at {path}. Give its folder, such as results/ppo.")
        found = [path] if _behavior_folders(path) else sorted(filter(_behavior_folders, path.iterdir()))
        if not found:
            raise RunError(
                f"{path} has no run with a summary in it. Give a run's folder, once it has had "
                "summary_freq steps."
            )
        paths += [each.resolve() for each in found]
    paths = list(dict.fromkeys(paths))
    if len(paths) > MAX_RUNS:
        raise RunError(
            f"These are {len(paths)} runs, and a page can tell at most {MAX_RUNS} apart. Name fewer."
        )
    # Runs go by their ids, and where two share one, by as much of their paths as differs.
    are_distinct = len({path.name for path in paths}) == len(paths)
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    runs = []
    for path in paths:
        label = path.name if are_distinct else "/".join(path.parts[shared:])
        try:
            runs.append(read_run(path, label))
        except OSError as error:
            log.warning("%s is left out: %s cannot be read (%s).", label, error.filename, error.strerror)
    if not runs:
        raise RunError("None of the runs could be read.")
    return runs
