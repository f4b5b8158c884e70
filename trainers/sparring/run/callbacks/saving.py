"""When a run is saved."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Sequence

from sparring.export.formats import choose_format
from sparring.metrics.matches import Ended
from sparring.run.callback import Callback, Change
from sparring.run.checkpoint_manager import CheckpointManager
from sparring.run.options import RunOptions
from sparring.run.summary import Summary
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Tick


class Saving(Callback):
    """Saves at each `checkpoint_interval`, by the clock, when a game goes away, and at the end."""

    def __init__(self, manager: CheckpointManager, run_options: RunOptions) -> None:
        self._manager, self._options = manager, run_options
        self._numbered_at: dict[BehaviorTrainer, int] = {}
        self._next_autosave, self._is_saved = math.inf, True

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Save them at once, so that a behavior that cannot be saved is refused before it trains."""
        self._choose_formats(trainers)
        self._manager.admit(trainers, self.run.curriculum.lessons)
        self._numbered_at |= {trainer: trainer.step for trainer in trainers}
        self._next_autosave = min(self._next_autosave, time.monotonic() + self._options.autosave_seconds)

    def on_message(self, tick: Tick) -> None:
        """Note whether there is anything to save."""
        self._is_saved &= not tick.steps
        if tick.disconnected and not self._is_saved:
            self._next_autosave = 0

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Log it for TensorBoard."""
        self._manager.add_summary(trainer.name, summary)

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """The best model earned its figure in another game."""
        if change == "edit":
            self._manager.set_best_aside(trainer)
            self._next_autosave, self._is_saved = 0, False

    def on_step(self, ended: Ended) -> None:
        """Save if that is due."""
        if self._is_saved:
            return
        numbered = [
            trainer
            for trainer, step in self._numbered_at.items()
            if trainer.step // trainer.settings.checkpoint_interval
            > step // trainer.settings.checkpoint_interval
        ]
        is_autosave = time.monotonic() >= self._next_autosave
        if not (numbered or is_autosave) or self.run.is_finished:
            return
        self.run.stopwatch.lap("record")
        trainers = list(self._numbered_at) if is_autosave else numbered
        for trainer in trainers:
            trainer.updater.wait()
        self._choose_formats(trainers)
        self._manager.save(trainers, self.run.curriculum.lessons, numbered)
        self._numbered_at |= {trainer: trainer.step for trainer in numbered}
        self.run.stopwatch.lap("save")
        if is_autosave:
            self._is_saved, self._next_autosave = True, time.monotonic() + self._options.autosave_seconds

    def on_end(self, error: BaseException | None) -> None:
        """Save for the last time."""
        if trainers := list(self._numbered_at):
            timers = {"total": self.run.stopwatch.total, "seconds": self.run.stopwatch.seconds}
            try:
                self._choose_formats(trainers)
            finally:
                self._manager.finish(trainers, self.run.curriculum.lessons, timers)

    def _choose_formats(self, trainers: Collection[BehaviorTrainer]) -> None:
        wanted, package = self._options.model_format, self.run.environment.package
        for trainer in trainers:
            trainer.model_format = choose_format(trainer.spec, wanted, package, trainer.model_format)
            trainer.learner.may_add_memory = trainer.model_format != "legacy"
