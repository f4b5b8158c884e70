"""Writing a run's folder, and holding on to the run when that fails."""

from __future__ import annotations

import contextlib
import json
import logging
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import sparring
from sparring.checkpoints.folder import BehaviorFiles, RunError, RunFolder
from sparring.checkpoints.format import Checkpoint, CheckpointError, read_checkpoint
from sparring.checkpoints.loader import CheckpointLoader
from sparring.checkpoints.official import back_up
from sparring.checkpoints.restoring import export_checkpoint
from sparring.export.model import export_model
from sparring.files import write_whole
from sparring.run.events import EventWriter
from sparring.run.options import RunOptions
from sparring.run.summary import Summary
from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_SPACE_WAIT_SECONDS = 600


class CheckpointManager:
    """Touches nothing before the game has shown a behavior that can be trained."""

    def __init__(
        self, folder: RunFolder, run_options: RunOptions, loader: CheckpointLoader, old_logs: Collection[Path]
    ) -> None:
        """`old_logs` are those of earlier players."""
        self.folder = folder
        self._settings, self._env_spec = run_options.settings, run_options.env_spec
        self._serial, self._old_logs, self._official = loader.serial, old_logs, loader.official
        self._events: dict[str, EventWriter] = {}
        self._is_failing = False

    def admit(self, newcomers: Collection[BehaviorTrainer], lessons: Mapping[str, int]) -> None:
        """Try each newcomer's export and a first save, so that neither can fail only after hours."""
        names = [*self._events]
        for behavior in newcomers:
            export_model(behavior.policy, behavior.model_format)
            files = self.folder.files_of(behavior.name)
            if twin := next((name for name in names if files.clashes_with(self.folder.files_of(name))), None):
                raise RunError(f"The behaviors '{twin}' and '{behavior.name}' would share files. Rename one.")
            names.append(behavior.name)
        is_first = not self._events
        with contextlib.nullcontext() if is_first else self._bearing_failure():
            if is_first and self._official:
                back_up(self.folder, self._official)
            if is_first and self._settings.checkpoint_settings.force:
                self._replace_old_run()
            for behavior in newcomers:
                self._events[behavior.name] = EventWriter(
                    self.folder.files_of(behavior.name).folder, behavior.step
                )
            self._write_behaviors(self.folder, [each for each in newcomers if each.step == 0], lessons, ())
            if is_first:
                self._write_configuration(self.folder)

    def _replace_old_run(self) -> None:
        self.folder.clear()
        for path in self._old_logs:
            path.unlink(missing_ok=True)

    def add_summary(self, behavior: str, step: int, summary: Summary) -> None:
        """Log one period for TensorBoard."""
        self._events[behavior].add(step, summary)
        if not self._is_failing:
            with self._bearing_failure():
                self._events[behavior].flush()

    def save(
        self,
        behaviors: Collection[BehaviorTrainer],
        lessons: Mapping[str, int],
        numbered: Collection[BehaviorTrainer] = (),
    ) -> None:
        """Save, and keep a copy by step of those in `numbered`. A full disk does not stop the run."""
        with self._bearing_failure():
            self._write_run(behaviors, lessons, numbered)
            if self._is_failing:
                self._is_failing = False
                log.info("Saving works again.")

    @contextlib.contextmanager
    def _bearing_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._is_failing:
                log.error(
                    "%s Training goes on, the last save is whole, and saving will be tried again.",
                    _why(error),
                )
            self._is_failing = True

    def finish(
        self, behaviors: Collection[BehaviorTrainer], lessons: Mapping[str, int], timers: object
    ) -> None:
        """Save for the last time: here, or else in the temporary folder, or else once there is room."""
        deadline, has_waited = time.monotonic() + _SPACE_WAIT_SECONDS, False
        while True:
            try:
                self._write_run(behaviors, lessons, behaviors)
                write_whole(self.folder.timers, json.dumps(timers, indent=2).encode())
                break
            except OSError as error:
                reason = _why(error)
            if rescue := self._rescue(behaviors, lessons):
                raise RunError(
                    f"{reason} The run was saved in {rescue} instead. Copy that over {self.folder.path}."
                )
            if time.monotonic() > deadline:
                raise RunError(f"{reason} The last save that worked is whole, and --resume takes it.")
            if not has_waited:
                log.error("%s Waiting up to %d minutes to save the run.", reason, _SPACE_WAIT_SECONDS // 60)
            has_waited = True
            time.sleep(1)

    def _rescue(self, behaviors: Collection[BehaviorTrainer], lessons: Mapping[str, int]) -> Path | None:
        try:
            shelter = RunFolder(Path(tempfile.mkdtemp(prefix="sparring-rescued-")))
        except OSError:
            return None
        try:
            self._write_behaviors(shelter, behaviors, lessons, ())
            self._write_configuration(shelter)
        except OSError:
            shutil.rmtree(shelter.path, ignore_errors=True)
            return None
        return shelter.path

    def _write_run(
        self,
        behaviors: Collection[BehaviorTrainer],
        lessons: Mapping[str, int],
        numbered: Collection[BehaviorTrainer],
    ) -> None:
        self._write_behaviors(self.folder, behaviors, lessons, numbered)
        for behavior in behaviors:
            behavior.unsaved_best = None
            self._events[behavior.name].flush()
        status: dict[str, Any] = {name: {"lesson_num": lesson} for name, lesson in lessons.items()}
        status |= {
            behavior.name: _list_checkpoints(self.folder.files_of(behavior.name)) for behavior in behaviors
        }
        for behavior in (each for each in behaviors if each.opponents):
            status[behavior.name]["elo"] = behavior.elo
        status["metadata"] = {"stats_format_version": "0.3.0", "sparring_version": sparring.__version__}
        write_whole(self.folder.status, json.dumps(status, indent=2).encode())

    def _write_behaviors(
        self,
        folder: RunFolder,
        behaviors: Collection[BehaviorTrainer],
        lessons: Mapping[str, int],
        numbered: Collection[BehaviorTrainer],
    ) -> None:
        self._serial += 1
        # Every checkpoint before any model: a model can be made again from one.
        jobs: list[tuple[Checkpoint, list[tuple[Path, Path]]]] = []
        for behavior in behaviors:
            files = folder.files_of(behavior.name)
            if not behavior.is_broken:
                kept = [files.numbered(behavior.step)] if behavior in numbered else []
                jobs.append(
                    (behavior.checkpoint(lessons, self._serial), [(files.checkpoint, files.model), *kept])
                )
            if behavior.unsaved_best:
                jobs.append((behavior.unsaved_best, [(files.best_checkpoint, files.best_model)]))
        for checkpoint, places in jobs:
            data = checkpoint.to_bytes()
            for path, _ in places:
                write_whole(path, data)
        for checkpoint, places in jobs:
            data = export_checkpoint(checkpoint, checkpoint.header.model_format)
            for _, path in places:
                write_whole(path, data)
        for behavior in numbered:
            files = folder.files_of(behavior.name)
            if stored := behavior.learner.replay_state():
                write_whole(files.replay, Checkpoint(behavior.header(lessons), stored).to_bytes())
            for step in files.numbered_steps()[: -max(behavior.settings.keep_checkpoints, 0)]:
                for path in files.numbered(step):
                    path.unlink(missing_ok=True)

    def _write_configuration(self, folder: RunFolder) -> None:
        write_whole(folder.configuration, self._settings.as_run_file())
        if self._env_spec.mock:
            write_whole(
                folder.mock, json.dumps({"game": self._env_spec.mock, **self._env_spec.options}).encode()
            )
        else:
            folder.mock.unlink(missing_ok=True)


def _why(error: OSError) -> str:
    place = error.filename or "to the run"
    return f"Cannot write {place} ({error.strerror}): make room, or check its permissions."


def _list_checkpoints(files: BehaviorFiles) -> dict[str, Any]:
    """In the shape that scripts written for `mlagents-learn` read."""
    entries = []
    for step in files.numbered_steps():
        checkpoint, model = files.numbered(step)
        with contextlib.suppress(CheckpointError):
            entries.append(
                {
                    "steps": step,
                    "file_path": str(model),
                    "reward": read_checkpoint(checkpoint, header_only=True).header.mean_return,
                    "creation_time": checkpoint.stat().st_mtime,
                    "auxillary_file_paths": [str(checkpoint)],
                }
            )
    final = {"final_checkpoint": {**entries[-1], "file_path": str(files.model)}} if entries else {}
    return {"checkpoints": entries, **final}
