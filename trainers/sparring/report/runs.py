"""Finding run folders, and reading what a report shows of them."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.checkpoints.record import read_record
from sparring.diagnosis.record import DiagnosisRecord
from sparring.files import safe_name
from sparring.metrics.history import ScoreHistory
from sparring.metrics.verdict import Verdict, judge
from sparring.report.history import EVENT_FILES, Curve, HistoryReader, last_step
from sparring.report.scores import from_summaries, read_scores
from sparring.run.seeds_folder import SeedsFolder
from sparring.settings.document import SettingsError, read_document

log = logging.getLogger(__name__)

MAX_RUNS = 300
_RECORDED_SHARE = 0.5  # mlagents-learn may have trained on, and leaves scores.json as it was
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
    diagnosis: DiagnosisRecord = field(default_factory=DiagnosisRecord)
    seeds_folder: str | None = None
    """The id under which `learn --seeds` trained it."""
    is_finished: bool | None = None
    """Recorded only by `learn --seeds`."""
    scores: dict[str, ScoreHistory] = field(default_factory=dict)
    """By the name of the behavior's folder. Older runs, and those of `mlagents-learn`, have none."""

    def score(self, behavior: str) -> ScoreHistory:
        """Return a behavior's score: as the run recorded it, unless the summaries have gone much further."""
        curves, own = self.histories[behavior], self.scores.get(behavior)
        if own and own.step >= _RECORDED_SHARE * last_step(curves):
            return own
        random_returns = {safe_name(name): value for name, value in self.diagnosis.random_returns.items()}
        return from_summaries(curves, self.settings(behavior), random_returns.get(behavior))

    def verdict(self, behavior: str, *, is_live: bool = False) -> Verdict:
        """Return whether a behavior learned, and whether more steps will help."""
        findings = [each for each in self.diagnosis.findings if safe_name(each.behavior) == behavior]
        return judge(self.score(behavior), findings, is_live=is_live)

    @property
    def seed(self) -> int | None:
        """None if it is unknown: `mlagents-learn` does not record a seed that it has drawn."""
        block = self.configuration.get("env_settings")
        seed = str(block.get("seed")) if isinstance(block, dict) else ""
        return int(seed) if seed.isdecimal() and len(seed) < 20 else None

    @property
    def game(self) -> str:
        """The same for runs of the same build, or of the same mock or task with the same options."""
        keys = "mock.", "gym.", "env_settings.env_path", "env_settings.env_args"
        return repr(sorted(each for each in self.settings("").items() if each[0].startswith(keys)))

    def is_cut_short(self, behavior: str) -> bool:
        """Whether a behavior is known to have stopped before its end, or to be training still."""
        if self.is_finished is not None:
            return not self.is_finished
        settings = self.settings(behavior)
        try:
            left = float(settings["max_steps"]) - last_step(self.histories[behavior])
            return left >= float(settings["summary_freq"])
        except (KeyError, ValueError):
            return False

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


class RunReader:
    """Reads a run, finished or not, as often as it is asked. A damaged file costs only its own part."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self._name, self._folder = path, name, RunFolder(path)
        self._readers: dict[Path, HistoryReader] = {}
        self._notes: list[str] = []
        self._said: set[str] = set()

    def histories(self) -> dict[str, dict[str, Curve]]:
        """Return each behavior's curves."""
        self._readers = {
            each: self._readers.get(each) or HistoryReader(each, with_episodes=True)
            for each in _behavior_folders(self.path)
        }
        return {each.name: reader.read() for each, reader in self._readers.items()}

    def read(self) -> Run:
        """Return the run as it is now."""
        self._notes = []
        configuration, diagnosis = self._settings() | self._game(), self._diagnosis()
        seeds, seeds_folder, is_finished = SeedsFolder(self.path.parent), None, None
        with contextlib.suppress(RunError, OSError):
            record = seeds.read_record() if seeds.holds_seeds() else None
            if record and (seed := [each for each in record.seeds if seeds.run_of(each).path == self.path]):
                seeds_folder, is_finished = seeds.path.name, seed[0] in record.results
                if isinstance(block := configuration.get("checkpoint_settings"), dict):
                    block["initialize_from"] = record.initialize_from  # a seed that was resumed has lost it
        for note in (each for each in self._notes if each not in self._said):
            self._said.add(note)
            log.warning("%s", note)
        notes, scores = tuple(self._notes), read_scores(self._folder.scores)
        histories = self.histories()
        return Run(self._name, histories, configuration, notes, diagnosis, seeds_folder, is_finished, scores)

    def scores(self) -> dict[str, ScoreHistory]:
        """Return each behavior's score, for a run that is resumed."""
        try:
            run = self.read()
        except OSError:
            return {}
        return run.scores | {behavior: run.score(behavior) for behavior in run.histories}

    def _settings(self) -> dict[str, Any]:
        path = self._folder.configuration
        try:
            document = read_document(path, []) if path.is_file() else None
        except (SettingsError, OSError) as error:
            reason = str(error).replace(str(path), path.name)  # pages get shared
            self._notes.append(f"{self._name} is shown without its settings. {reason}")
            return {}
        return dict(document) if isinstance(document, dict) else {}

    def _game(self) -> dict[str, Any]:
        path = self._folder.mock if self._folder.mock.is_file() else self._folder.record
        try:
            if path == self._folder.mock:
                return {"mock": json.loads(path.read_bytes())}
            record = read_record(self._folder)
        except (RunError, ValueError, RecursionError, OSError):
            self._notes.append(f"{self._name} is shown without its game's options: {path.name} is damaged.")
            return {}
        return {"gym": {**record.options, "task": record.gym}} if record.gym else {}

    def _diagnosis(self) -> DiagnosisRecord:
        try:
            return DiagnosisRecord.read(self._folder.diagnosis)
        except (ValueError, OSError):
            self._notes.append(f"{self._name} is shown without its findings: diagnosis.json is damaged.")
            return DiagnosisRecord()


def read_run(path: Path, name: str) -> Run:
    """Read a run once."""
    return RunReader(path, name).read()


def _runs_in(path: Path) -> list[Path]:
    """Return the runs in a folder, each seed of a `learn --seeds` among them."""
    found = []
    for each in sorted(path.iterdir(), key=lambda each: _natural_order(each.name)):
        if _behavior_folders(each):
            found.append(each)
        elif _holds_seeds(each):
            found += _runs_in(each)
    return found


def _holds_seeds(path: Path) -> bool:
    try:
        return SeedsFolder(path).holds_seeds()
    except OSError:
        return False


def _natural_order(name: str) -> list[str]:
    """Put seed-2 before seed-10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def find_runs(names: Sequence[Path], results: Path) -> list[Run]:
    """Each name is a run's folder, a run id in `results`, or a folder of runs."""
    paths: list[Path] = []
    for name in names:
        path = name if name.is_dir() else results / name
        if not path.is_dir():
            raise RunError(
                f"There is no run at {name}, or at {path}. Give its folder, such as results/RUN_ID."
            )
        found = [path] if _behavior_folders(path) else _runs_in(path)
        if not found:
            raise RunError(
                f"{path} has no run with a summary in it. Give a run's folder, once it has had "
                "summary_freq steps."
            )
        paths += [each.resolve() for each in found]
    paths = list(dict.fromkeys(paths))
    if len(paths) > MAX_RUNS:
        raise RunError(f"These are {len(paths)} runs, and a page takes at most {MAX_RUNS}. Name fewer.")
    # Runs go by their ids, and where two share one, by as much of their paths as differs.
    ids = {path: f"{path.parent.name}/" * _holds_seeds(path.parent) + path.name for path in paths}
    are_distinct = len(set(ids.values())) == len(paths)
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    runs = []
    for path in paths:
        label = ids[path] if are_distinct else "/".join(path.parts[shared:])
        try:
            runs.append(read_run(path, label))
        except OSError as error:
            log.warning("%s is left out: %s cannot be read (%s).", label, error.filename, error.strerror)
    if not runs:
        raise RunError("None of the runs could be read.")
    return runs
