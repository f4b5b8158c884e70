"""Writing a run's folder, and holding on to the run when that fails."""

from __future__ import annotations

import contextlib
import errno
import json
import logging
import shutil
import tempfile
import time
from collections.abc import Collection, Mapping
from pathlib import Path

import sparring
from sparring.checkpoints.folder import BEFORE_CHANGE, BEFORE_RESUME, OFFICIAL, RunError, RunFolder
from sparring.checkpoints.format import read_header
from sparring.checkpoints.loader import CheckpointLoader
from sparring.checkpoints.official import official_checksum
from sparring.checkpoints.replacing import replacing
from sparring.checkpoints.status import read_status
from sparring.export.model import export_model
from sparring.files import PATIENCE_SECONDS, FileBatch, FileInUseError, leftovers, remove_files
from sparring.run.behavior_saver import BehaviorSaver
from sparring.run.events import EventWriter
from sparring.run.options import RunOptions
from sparring.run.summary import Summary
from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_SPACE_WAIT_SECONDS = 600
_LAST_PATIENCE_SECONDS = 20


class CheckpointManager:
    """Touches nothing before the game has shown a behavior that can be trained."""

    def __init__(
        self, folder: RunFolder, run_options: RunOptions, loader: CheckpointLoader, old_logs: Collection[Path]
    ) -> None:
        """`old_logs` are those of earlier players."""
        self.folder = folder
        self._run_options, self._loader, self._old_logs = run_options, loader, old_logs
        self._serial = loader.serial
        self._status = read_status(folder) if loader.resumes else {}  # for behaviors that appear later
        self._savers: dict[str, BehaviorSaver] = {}
        self._events: dict[str, EventWriter] = {}
        self._complaints: set[object] = set()
        self._failing: set[str] = set()

    def admit(self, newcomers: Collection[BehaviorTrainer], lessons: Mapping[str, int]) -> None:
        """Try each newcomer's export and a first save, so that neither can fail only after hours."""
        is_first, names = not self._savers, [*self._savers]
        for behavior in newcomers:
            export_model(behavior.policy, behavior.model_format)
            files = self.folder.files_of(behavior.name)
            if twin := next((name for name in names if files.clashes_with(self.folder.files_of(name))), None):
                raise RunError(f"The behaviors '{twin}' and '{behavior.name}' would share files. Rename one.")
            names.append(behavior.name)
        folders = [self.folder.files_of(behavior.name).folder for behavior in newcomers]
        for folder in folders + [self.folder.path, self.folder.logs] * is_first:
            remove_files(leftovers(folder))
        if self._loader.resumes:
            self._back_up(newcomers)
        forces = is_first and self._run_options.settings.checkpoint_settings.force
        with replacing(self.folder, names, self._old_logs) if forces else contextlib.nullcontext():
            batch = FileBatch()
            if is_first:
                self._run_options.write_to(self.folder, batch)
            for behavior in newcomers:
                saver = self._savers[behavior.name] = self._saver(self.folder, behavior)
                if self._loader.best_of(behavior.name):
                    saver.mend_best_model()
                elif behavior.is_carried_over and self._loader.resumes:  # it would not run in this game
                    saver.forget_best()
                    remove_files([saver.files.replay])
            unsaved = [each for each in newcomers if not self._loader.is_up_to_date(each.name)]
            self._write(batch, unsaved, lessons, (), PATIENCE_SECONDS)
            for path, error in batch.failures.items() if is_first else ():
                if not (isinstance(error, FileInUseError) and path.suffix == ".onnx"):
                    raise RunError(_why(path, error))
        self._report(batch, unsaved)
        for behavior, folder in zip(newcomers, folders, strict=True):
            self._events[behavior.name] = EventWriter(folder, behavior.step)

    def _saver(self, folder: RunFolder, behavior: BehaviorTrainer) -> BehaviorSaver:
        files, own = folder.files_of(behavior.name), self.folder.files_of(behavior.name)
        origin = {
            "init_paths": self._loader.init_paths(behavior.name),
            "official_checksum": official_checksum(own),
        }
        return BehaviorSaver(behavior, files, origin)

    def _back_up(self, newcomers: Collection[BehaviorTrainer]) -> None:
        """Copy the files that resuming will replace with something other than their continuation."""
        folder, loader = self.folder, self._loader
        paths = [folder.configuration, folder.status, folder.timers] * (loader.official and not self._savers)
        for behavior in newcomers:
            files = folder.files_of(behavior.name)
            if not loader.is_up_to_date(behavior.name):
                paths += [files.checkpoint, files.model, files.best_checkpoint, files.best_model]
                paths += [
                    files.numbered(behavior.step)[1],
                    *[folder.configuration] * behavior.is_carried_over,
                ]
                paths += [files.replay] * behavior.is_carried_over
                continue
            if not loader.best_of(behavior.name):
                paths.append(files.best_model)
            if (header := read_header(files.checkpoint)) and header.official_checksum is None:
                paths.append(files.model)  # format 1 has no checksum, so this may be all that is whole
        name = BEFORE_CHANGE if loader.carried_over else BEFORE_RESUME
        if place := folder.back_up(paths, OFFICIAL if loader.official else name):
            log.info("The files that this run replaces were copied to %s.", place)

    def add_summary(self, behavior: str, summary: Summary) -> None:
        """Log one period for TensorBoard."""
        self._events[behavior].add(summary.step, summary)
        if behavior not in self._failing:
            batch = FileBatch()
            self._flush_events(batch, behavior)
            self._complain(batch, [behavior])

    def set_best_aside(self, behavior: BehaviorTrainer) -> None:
        """Move a best model that was chosen in an earlier version of the game into a folder of its own."""
        saver, batch = self._savers[behavior.name], FileBatch()
        saver.write_best(batch)
        saver.write_models(batch)
        batch.retry(PATIENCE_SECONDS)
        files = [saver.files.best_checkpoint, saver.files.best_model]
        with batch.making(self.folder.path / BEFORE_CHANGE):
            if place := self.folder.back_up(files, BEFORE_CHANGE):
                log.info("The best model of '%s' is chosen anew. The old one is in %s.", behavior.name, place)
            saver.forget_best()
        behavior.best = behavior.unsaved_best = None
        self._complain(batch, [behavior.name])

    def _flush_events(self, batch: FileBatch, behavior: str) -> None:
        try:
            self._events[behavior].flush()
        except OSError as error:
            batch.failures[Path(error.filename or self.folder.files_of(behavior).folder)] = error

    def save(
        self,
        behaviors: Collection[BehaviorTrainer],
        lessons: Mapping[str, int],
        numbered: Collection[BehaviorTrainer] = (),
    ) -> None:
        """Save these behaviors, and keep a copy by step of those in `numbered`. No failure stops the run."""
        batch = FileBatch()
        self._write(batch, behaviors, lessons, numbered, 0 if self._failing else PATIENCE_SECONDS)
        self._report(batch, behaviors)

    def _report(self, batch: FileBatch, behaviors: Collection[BehaviorTrainer]) -> None:
        names = [behavior.name for behavior in behaviors]
        if batch.failures:
            self._complain(batch, names)
        elif self._failing:
            self._failing.difference_update(names)
            if not self._failing:
                self._complaints.clear()
                log.info("Saving works again.")

    def _complain(self, batch: FileBatch, behaviors: Collection[str]) -> None:
        """Say each cause once, and not for each file and each save."""
        for path, error in batch.failures.items():
            self._failing.update(behaviors)
            cause = path if isinstance(error, FileInUseError) else getattr(error, "errno", type(error))
            if cause not in self._complaints:
                self._complaints.add(cause)
                log.error("%s Training goes on, and the next save tries again.", _why(path, error))

    def finish(
        self, behaviors: Collection[BehaviorTrainer], lessons: Mapping[str, int], timers: object
    ) -> None:
        """Save for the last time: here, or else in the temporary folder, or else once there is room."""
        deadline, has_waited = time.monotonic() + _SPACE_WAIT_SECONDS, False
        files = [self.folder.files_of(behavior.name) for behavior in behaviors]
        checkpoints = {path for each in files for path in (each.checkpoint, each.best_checkpoint)}
        while True:
            batch = FileBatch()
            self._write(batch, behaviors, lessons, behaviors, _LAST_PATIENCE_SECONDS)
            errors = {path: error for path, error in batch.failures.items() if path in checkpoints}
            lost = [_why(path, error) for path, error in errors.items() if isinstance(error, OSError)]
            if not lost:
                break
            if rescue := self._rescue(behaviors, lessons):
                raise RunError(
                    f"{lost[0]} The run was saved in {rescue} instead. Copy that over {self.folder.path}."
                )
            if time.monotonic() > deadline:
                raise RunError(f"{lost[0]} The last save that worked is whole, and --resume takes it.")
            if not has_waited:
                log.error("%s Waiting up to %d minutes to save the run.", lost[0], _SPACE_WAIT_SECONDS // 60)
            has_waited = True
            time.sleep(1)
        for error in errors.values():  # not the disk's, so waiting would not help
            raise error
        batch.write(self.folder.timers, json.dumps(timers, indent=2).encode())
        sources = {each.model: each.checkpoint for each in files}
        sources |= {each.best_model: each.best_checkpoint for each in files}
        stale = []
        for path, error in batch.failures.items():
            if path in sources:
                command = f'sparring export "{sources[path]}" -o "{path}"'
                stale.append(f"{_why(path, error)} It is out of date; to write it later: {command}")
            else:
                log.warning("%s", _why(path, error))
        if stale:  # an error, or the user would ship the old model
            raise RunError("\n".join(["The run is saved, but not every model.", *stale]))

    def _rescue(self, behaviors: Collection[BehaviorTrainer], lessons: Mapping[str, int]) -> Path | None:
        try:
            shelter = RunFolder(Path(tempfile.mkdtemp(prefix="sparring-rescued-")))
        except OSError:
            return None
        batch, savers = FileBatch(), [self._saver(shelter, behavior) for behavior in behaviors]
        for saver in savers:
            saver.write_checkpoints(batch, self._loader.lessons | dict(lessons), self._serial, numbered=False)
        if batch.failures:
            shutil.rmtree(shelter.path, ignore_errors=True)
            return None
        self._run_options.write_to(shelter, batch)
        for saver in savers:
            saver.write_models(batch)
        return shelter.path

    def _write(
        self,
        batch: FileBatch,
        behaviors: Collection[BehaviorTrainer],
        lessons: Mapping[str, int],
        numbered: Collection[BehaviorTrainer],
        patience: float,
    ) -> None:
        """Write every checkpoint before any model, since a model can be made again from one."""
        self._serial += 1
        lessons = self._loader.lessons | dict(
            lessons
        )  # a parameter that is left out for now keeps its lesson
        savers = {behavior: self._savers[behavior.name] for behavior in behaviors}
        for behavior, saver in savers.items():
            saver.write_checkpoints(batch, lessons, self._serial, numbered=behavior in numbered)
        for behavior, saver in savers.items():
            saver.write_models(batch)
            if behavior.name in self._events:
                self._flush_events(batch, behavior.name)
        for behavior in numbered:
            savers[behavior].write_replay_buffer(batch, lessons)
        batch.retry(patience)
        for saver in savers.values():
            saver.take_stock(batch)
        self._status |= {name: {"lesson_num": lesson} for name, lesson in lessons.items()}
        self._status |= {name: saver.status() for name, saver in self._savers.items()}
        self._status["metadata"] = {"stats_format_version": "0.3.0", "sparring_version": sparring.__version__}
        batch.write(self.folder.status, json.dumps(self._status, indent=2).encode(), min(patience, 1))


def _why(path: Path, error: Exception) -> str:
    if isinstance(error, FileInUseError):
        return f"Cannot replace {path}: {error.strerror}."
    if isinstance(error, OSError):
        advice = "make room" if error.errno == errno.ENOSPC else "check the disk and the folder's permissions"
        return f"Cannot write {path} ({error.strerror}): {advice}."
    verb = "export" if path.suffix == ".onnx" else "write"
    return f"Cannot {verb} {path} ({str(error).rstrip('.') or type(error).__name__})."
