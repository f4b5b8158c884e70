"""Where each file of a run lies. The layout is that of `mlagents-learn`."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from sparring.checkpoints.format import SUFFIX
from sparring.files import is_safe_name, safe_name
from sparring_bridge import SparringError

_LOGS, _CONFIGURATION, _REPORT = "run_logs", "configuration.yaml", "report.html"
OFFICIAL = "official"
"""The folder of what resuming a run of `mlagents-learn` replaced."""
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

    def numbered(self, step: int) -> tuple[Path, Path]:
        """Return the checkpoint and the model that are kept for one step."""
        return self.folder / f"{self.stem}-{step}{SUFFIX}", self.folder / f"{self.stem}-{step}.onnx"

    def numbered_steps(self) -> list[int]:
        """Return the steps that have such a checkpoint, oldest first."""
        pattern = re.compile(rf"{re.escape(self.stem)}-(\d+){re.escape(SUFFIX)}")
        return sorted(
            int(match[1]) for path in self.folder.iterdir() if (match := pattern.fullmatch(path.name))
        )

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
        """The mock game and its options, for which the official `configuration.yaml` has no place."""
        self.status, self.timers = self.logs / "training_status.json", self.logs / "timers.json"

    def files_of(self, behavior: str) -> BehaviorFiles:
        """Return where a behavior's files lie."""
        return BehaviorFiles(self.path, behavior)

    def latest_checkpoints(self) -> list[Path]:
        """Return each behavior's latest checkpoint: ours, or else that of `mlagents-learn`."""
        found = [*self.path.glob("*/checkpoint.pt"), *self.path.glob(f"*/{_LATEST}")]
        return sorted({path.parent: path for path in found}.values())

    def is_used(self) -> bool:
        """Whether it holds more than the logs of players that never got as far as a step."""
        files = (path for path in self.path.rglob("*") if path.is_file() and not path.name.startswith("."))
        return any(path.parent != self.logs for path in files)

    def player_logs(self) -> set[Path]:
        """Return the logs that builds have written."""
        return set(self.logs.glob("Player-*.log"))

    def clear(self) -> None:
        """Delete what a trainer wrote here, and nothing that the user put beside it."""
        doomed = [self.configuration, self.report, self.mock, self.status, self.timers]
        for folder in [path for path in self.path.glob("*") if path.is_dir() and not path.is_symlink()]:
            ours = re.compile(
                rf"{re.escape(folder.name)}-\d+\.(safetensors|pt|onnx)|(checkpoint|best|replay)\.safetensors"
                r"|checkpoint\.pt|last_replay_buffer\.hdf5|fit\.json|tree\.txt|events\.out\.tfevents\..*"
            )
            if found := [path for path in folder.iterdir() if ours.fullmatch(path.name)]:
                doomed += [*found, self.path / f"{folder.name}.onnx", self.path / f"{folder.name}.best.onnx"]
        for path in doomed:
            path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second trainer out. The lock lies elsewhere, so that taking it touches no run."""
        identity = hashlib.sha256(os.fsencode(str(self.path.resolve()).casefold())).hexdigest()[:24]
        lock = filelock.FileLock(Path(tempfile.gettempdir()) / f"sparring-{identity}.lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise RunError(
                f"Another trainer is running in {self.path}. Stop it, or choose another --run-id."
            ) from None
        try:
            yield
        finally:
            lock.release()
