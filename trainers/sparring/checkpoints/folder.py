"""Where each file of a run lies. The layout is that of `mlagents-learn`."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from sparring.checkpoints.format import SUFFIX, Header, read_header
from sparring.files import is_safe_name, remove_files, safe_name, write_whole
from sparring_bridge import SparringError

_LOGS, _CONFIGURATION, _REPORT = "run_logs", "configuration.yaml", "report.html"
OFFICIAL = "official"
"""The subfolder for backups that are made when a run of `mlagents-learn` is resumed."""
BEFORE_RESUME = "before-resume"
"""The subfolder for backups that are made when a run resumes from anything but its last save."""
BEFORE_CHANGE = "before-change"
"""The subfolder for best models that were chosen in an earlier version of the game."""
REPLACED = "replaced"
"""The subfolder for models of other runs, which `--model-to` has replaced."""
EVENT_FILES = "events.out.tfevents.*"
_LATEST, _BEST = f"checkpoint{SUFFIX}", f"best{SUFFIX}"


class RunError(SparringError):
    """A run that cannot be started as asked, or saved."""


def run_path(results_dir: str, run_id: str) -> Path:
    """Return a run's folder. An id may name a subfolder, and never leads out of the results."""
    parts = re.split(r"[/\\]", run_id)
    if not all(map(is_safe_name, parts)):
        raise RunError(
            f"The run id '{run_id}' cannot be a folder's name on every system. Use letters, digits, - and _; "
            "choose the place with --results-dir."
        )
    return Path(results_dir).expanduser().joinpath(*parts)


class BehaviorFiles:
    """The files of one behavior."""

    def __init__(self, run: Path, behavior: str) -> None:
        self.stem = safe_name(behavior, taken=(_LOGS, _CONFIGURATION, _REPORT, OFFICIAL))
        self.folder = run / self.stem
        self.checkpoint, self.model = self.folder / _LATEST, run / f"{self.stem}.onnx"
        self.best_checkpoint, self.best_model = self.folder / _BEST, run / f"{self.stem}.best.onnx"
        self.replay = self.folder / f"replay{SUFFIX}"
        self.official_checkpoint = self.folder / "checkpoint.pt"
        self.fit, self.tree = self.folder / "fit.json", self.folder / "tree.txt"
        self._behavior = behavior

    def numbered(self, step: int) -> tuple[Path, Path]:
        """Return the checkpoint and the model that are kept for one step."""
        return self.folder / f"{self.stem}-{step}{SUFFIX}", self.folder / f"{self.stem}-{step}.onnx"

    def numbered_steps(self, suffix: str = SUFFIX) -> list[int]:
        """Return the steps that a file with this suffix is named after, lowest first."""
        pattern = re.compile(rf"{re.escape(self.stem)}-([0-9]+){re.escape(suffix)}")
        return sorted(
            int(match[1]) for path in self.folder.glob("*") if (match := pattern.fullmatch(path.name))
        )

    def numbered_headers(self) -> list[Header]:
        """Return the headers of the numbered checkpoints, in the order in which they were written.

        A file that holds another step than its name says is a user's copy, and is left out.
        """
        found = ((step, read_header(self.numbered(step)[0])) for step in self.numbered_steps())
        own = [each for step, each in found if each and (each.behavior, each.step) == (self._behavior, step)]
        return sorted(own, key=lambda header: header.serial)

    def clashes_with(self, other: BehaviorFiles) -> bool:
        """Whether the two would share a file on a system that ignores letter case."""
        mine, theirs = ({p.name.casefold() for p in (f.folder, f.model, f.best_model)} for f in (self, other))
        return bool(mine & theirs)


class RunFolder:
    """`results/RUN_ID`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.logs = path / _LOGS
        self.configuration, self.report = path / _CONFIGURATION, path / _REPORT
        self.mock = self.logs / "mock.json"
        """The mock game and its options, for reports."""
        self.diagnosis, self.scores = self.logs / "diagnosis.json", self.logs / "scores.json"
        self.record = self.logs / "run.json"
        self.status, self.timers = self.logs / "training_status.json", self.logs / "timers.json"

    def files_of(self, behavior: str) -> BehaviorFiles:
        """Return where a behavior's files lie."""
        return BehaviorFiles(self.path, behavior)

    def is_used(self) -> bool:
        """Whether the folder holds a run. Logs alone, as a failed start leaves them, do not count."""
        files = (path for path in self.path.rglob("*") if path.is_file() and not path.name.startswith("."))
        return any(path.parent != self.logs for path in files)

    def latest_checkpoints(self) -> list[Path]:
        """Return the latest checkpoint in each subfolder: ours, or else that of `mlagents-learn`."""
        found = [*self.path.glob("*/checkpoint.pt"), *self.path.glob(f"*/{_LATEST}")]
        return sorted({path.parent: path for path in found}.values())

    def player_logs(self) -> set[Path]:
        """Return the logs that builds have written."""
        return {path for path in self.logs.glob("*") if re.fullmatch(r"Player-[-.0-9]+\.log", path.name)}

    def back_up(self, paths: Iterable[Path], name: str) -> Path | None:
        """Copy files into the subfolder `name`, or into `name/2`, … so that no earlier copy is replaced."""
        files = {path.relative_to(self.path): path.read_bytes() for path in paths if path.is_file()}
        places = itertools.chain([self.path / name], (self.path / name / str(n) for n in itertools.count(2)))
        place = next(
            place
            for place in places
            if all(not (place / f).exists() or (place / f).read_bytes() == data for f, data in files.items())
        )
        for relative, data in files.items():
            write_whole(place / relative, data)
        return place if files else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second trainer out. The lock file is then deleted, with any folder made only for it."""
        made = list(itertools.takewhile(lambda each: not each.exists(), (self.path, *self.path.parents)))
        file = self.path / ".lock"
        lock = filelock.FileLock(file, timeout=0)
        while not lock.is_locked:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise RunError(
                    f"Another trainer is running in {self.path}. Stop it, or choose another --run-id."
                ) from None
            if not file.exists():  # the last holder deleted it just then, so it keeps nobody out
                lock.release()
        try:
            yield
        finally:
            # Deleted while it is held, so that it is nobody else's. Windows allows that only afterwards.
            left = remove_files([file])
            lock.release()
            remove_files(left)
            with contextlib.suppress(OSError):
                for folder in made:
                    folder.rmdir()
