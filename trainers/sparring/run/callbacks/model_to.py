"""`--model-to`: keeping each behavior's best model at one path in a Unity project."""

from __future__ import annotations

import logging
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from sparring.checkpoints.folder import REPLACED, RunError, RunFolder
from sparring.files import PATIENCE_SECONDS, write_whole
from sparring.metrics.matches import Ended
from sparring.run.callback import Callback
from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2.0


class ModelTo(Callback):
    """Replaces the file in one step and leaves its `.meta` alone, so that Unity keeps its reference."""

    def __init__(self, target: Path, run: RunFolder) -> None:
        self._target, self._run = target, run
        self._copied: dict[Path, tuple[Path, int]] = {}  # what each file is a copy of, and from when
        self._own: set[bytes] = set()
        self._next_look, self._has_warned = 0.0, False

    def on_start(self) -> None:
        """Refuse a folder that cannot be had now, and not after hours."""
        if self._run.path.resolve() in (self._target.resolve(), *self._target.resolve().parents):
            raise RunError(f"--model-to is {self._target}, within the run. Give a folder in your Assets.")
        self._target.mkdir(parents=True, exist_ok=True)

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Note the models that the run has already, of which a file there may be a copy."""
        for files in (self._run.files_of(trainer.name) for trainer in trainers):
            self._own |= {path.read_bytes() for path in (files.model, files.best_model) if path.is_file()}

    def on_step(self, ended: Ended) -> None:
        """Copy what has been saved since the last look."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            try:
                self._copy(patience=0)
            except OSError as error:
                if not self._has_warned:
                    log.warning("Cannot write %s (%s). It is tried again.", error.filename, error.strerror)
                self._has_warned = True

    def on_end(self, error: BaseException | None) -> None:
        """A failure is now an error, or the user would ship an old model."""
        try:
            self._copy(PATIENCE_SECONDS)
        except OSError as failure:
            raise RunError(
                f"The run is saved, but {failure.filename} is out of date ({failure.strerror}). Copy the "
                f"model there from {self._run.path}."
            ) from None

    def _copy(self, patience: float) -> None:
        for trainer in self.run.behaviors.values():
            files = self._run.files_of(trainer.name)
            source = files.best_model if files.best_model.is_file() else files.model
            target = self._target / files.model.name
            if trainer.is_untrained or not (
                source == files.best_model or patience or trainer.is_carried_over
            ):
                continue  # the latest saved model may still be the untrained one
            if self._copied.get(target) != (version := (source, source.stat().st_mtime_ns)):
                if target not in self._copied and target.is_file():
                    self._keep_copy(target)
                write_whole(target, source.read_bytes(), patience)
                self._copied[target] = version

    def _keep_copy(self, target: Path) -> None:
        if (data := target.read_bytes()) not in self._own:
            copy = self._run.path / REPLACED / f"{target.stem}-{zlib.crc32(data):08x}.onnx"
            write_whole(copy, data)
            log.info("%s held another model, which is now in %s.", target, copy)
