"""`--status-file`: how a run stands, for a program such as the Train window. See docs/status-file.md."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.checkpoints.folder import RunFolder
from sparring.diagnosis.checks.progress import VERDICTS
from sparring.files import PATIENCE_SECONDS, write_whole
from sparring.metrics.matches import Ended
from sparring.metrics.verdict import judge
from sparring.run.callback import Callback
from sparring_bridge import SparringError, Tick

if TYPE_CHECKING:
    from sparring.run.trainer import BehaviorTrainer

FORMAT = 1
_REFRESH_SECONDS, _MOST_NOTICES = 1.0, 10


class _Notices(logging.Handler):
    """Keeps the latest warnings, other than findings, which the status has anyway."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.latest: deque[str] = deque(maxlen=_MOST_NOTICES)

    def emit(self, record: logging.LogRecord) -> None:
        if not record.name.startswith("sparring.diagnosis"):
            self.latest.append(record.getMessage())


class StatusFile(Callback):
    """Is written from before the config is read, so that it tells of every failure."""

    def __init__(self, path: Path) -> None:
        self.folder: RunFolder | None = None
        self.model_to: Path | None = None
        self._path, self._notices, self._behaviors = path, _Notices(), list[dict[str, Any]]()
        self._state, self._message, self._next_refresh = "starting", "", 0.0
        self._is_finished = False

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Keep the file for as long as the run lasts. Its last state comes only once all is saved."""
        self._write(PATIENCE_SECONDS)
        with contextlib.ExitStack() as stack:
            for logger in map(logging.getLogger, ("sparring", "sparring_bridge")):
                logger.addHandler(self._notices)
                stack.callback(logger.removeHandler, self._notices)
            try:
                yield
                self._state, self._message = "finished" if self._is_finished else "stopped", ""
            except BaseException as error:
                self._state, self._message = "failed", _explain(error)
                raise
            finally:
                with contextlib.suppress(OSError):
                    self._write(PATIENCE_SECONDS)

    def on_message(self, tick: Tick) -> None:
        """Note whether the game is playing."""
        if tick.steps:
            state = "training"
        elif (waiting_for := self.run.environment.waiting_for) or self._state == "starting":
            state, self._message = "waiting", waiting_for and f"Waiting for {waiting_for}."
        else:
            return
        if state != self._state:
            self._state, self._next_refresh = state, 0.0

    def on_step(self, ended: Ended) -> None:
        """Write it now and then. A failure is left for the next time to mend."""
        if time.monotonic() >= self._next_refresh:
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS
            self._message *= self._state == "waiting"
            self._behaviors = [self._describe(each, is_live=True) for each in self.run.behaviors.values()]
            with contextlib.suppress(OSError):
                self._write(patience=0)

    def on_end(self, error: BaseException | None) -> None:
        """Take the last figures."""
        self._behaviors = [self._describe(each, is_live=False) for each in self.run.behaviors.values()]
        self._is_finished = self.run.is_finished

    def _describe(self, trainer: BehaviorTrainer, *, is_live: bool) -> dict[str, Any]:
        assert self.folder
        score, files = trainer.score, self.folder.files_of(trainer.name)
        findings = [each for each in trainer.findings if each.code not in VERDICTS]
        verdict, (steps, values) = (
            judge(score.history, findings, is_live=is_live),
            score.history.curve.points(),
        )
        own = files.best_model if files.best_model.is_file() else files.model
        model = self.model_to / files.model.name if self.model_to else own
        return {
            "name": trainer.name,
            "steps": trainer.step,
            "max_steps": trainer.settings.max_steps if trainer.settings.has_max_steps else None,
            "measure": score.measure if score.shows_skill else None,
            "score": score.value if score.shows_skill else None,
            "curve": [
                point
                for point in zip(steps.tolist(), values.tolist(), strict=True)
                if math.isfinite(point[1])
            ],
            "tone": verdict.tone,
            "verdict": verdict.as_data(),
            "findings": [each.as_data() for each in findings],
            "model": str(model.absolute()) if model.is_file() and not trainer.is_untrained else None,
        }

    def _write(self, patience: float) -> None:
        report = self.folder.report.absolute() if self.folder and self._behaviors else None
        status = {
            "format": FORMAT,
            "state": self._state,
            "message": self._message,
            "pid": os.getpid(),
            "time": time.time(),
            "report": str(report) if report and report.is_file() else None,
            "notices": list(self._notices.latest),
            "behaviors": self._behaviors,
        }
        write_whole(self._path, json.dumps(status).encode(), patience)


def _explain(error: BaseException) -> str:
    if isinstance(error, SparringError):
        return str(error)
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'a file'} ({error.strerror or error})."
    return (
        f"The trainer failed ({type(error).__name__}: {error}). Its last save is whole, and can be resumed."
    )
