"""Ending a run by something other than `max_steps`."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from sparring.metrics.matches import Ended
from sparring.metrics.verdict import judge
from sparring.run.callback import Callback, Change
from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

CHECK_INTERVAL = 10_000  # decisions
PATIENCE, _SEARCHING_STEPS, _UNSCORED_STEPS = 150_000, 1_000_000, 500_000
_RARE, _HOPELESS = 100, 10


class StopOnPlateau(Callback):
    """Ends a behavior that has no `max_steps`, once its verdict has long been that more will not help."""

    def __init__(self) -> None:
        self._checked_at: dict[BehaviorTrainer, int] = {}
        self._level_since: dict[BehaviorTrainer, int] = {}

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Begin to wait, also on a resume."""
        for trainer in (each for each in trainers if not each.settings.has_max_steps):
            self._checked_at[trainer] = self._level_since[trainer] = trainer.step

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """Begin to wait anew."""
        self.on_behaviors([trainer])
        trainer.reason_to_end = ""

    def on_step(self, ended: Ended) -> None:
        """Ask for the verdict now and then."""
        for trainer, checked_at in self._checked_at.items():
            if trainer.step - checked_at >= CHECK_INTERVAL:
                self._checked_at[trainer] = trainer.step
                trainer.reason_to_end = self._reason_to_end(trainer)

    def _reason_to_end(self, trainer: BehaviorTrainer) -> str:
        score, since = trainer.score, self._level_since[trainer]
        is_searching = (
            trainer.learner.is_searching and trainer.step - score.history.first_step < _SEARCHING_STEPS
        )
        reason = "Good rewards are still rare, and it searches for them for a million steps."
        score.reasons_to_wait["search"] = reason if is_searching else ""
        if not score.shows_skill:
            reason = f"has no score to go by, so it ends after {_UNSCORED_STEPS:,} steps."
            return reason if trainer.step - since >= _UNSCORED_STEPS else ""
        # Findings may be mistaken, so they change the verdict's words and never end a run.
        if judge(score.history).more_steps.value is not False:
            since = self._level_since[trainer] = trainer.step
        reason = f"has not improved since step {since:,}, so it is done. --resume trains it further."
        return reason if trainer.step - since >= PATIENCE else ""


class StopForRareBehaviors(Callback):
    """Keeps a behavior that hardly ever decides, such as a boss, from holding a run up for days."""

    def __init__(self, unfinished: set[str]) -> None:
        """`unfinished` are the behaviors of a resumed run that have steps to go."""
        self._unfinished = unfinished
        self._decisions_before: dict[BehaviorTrainer, int] = {}  # of all others, when it appeared
        self._told: set[BehaviorTrainer] = set()

    def on_start(self) -> None:
        """A resumed behavior can appear after the others have finished."""
        self.run.awaited |= self._unfinished

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Note how far the run has come."""
        self._decisions_before |= dict.fromkeys(trainers, sum(t.decisions for t in self._decisions_before))
        if awaited := self.run.awaited - {trainer.name for trainer in trainers}:
            log.info("The run also has %s, and ends only once that is trained.", ", ".join(sorted(awaited)))

    def on_step(self, ended: Ended) -> None:
        """Once only rare behaviors are unfinished, end them, or say why the run goes on."""
        trainers = self._decisions_before
        if len(trainers) < 2 or not 0 < len(left := [t for t in trainers if not t.is_finished]) < len(
            trainers
        ):
            return
        everyone = sum(each.decisions for each in trainers)
        ratios = {each: (everyone - trainers[each]) / max(each.decisions, 1) for each in left}
        if all(ratios[each] > _RARE and _steps_left(each) > _HOPELESS * each.decisions for each in left):
            for trainer, ratio in ratios.items():
                trainer.reason_to_end = (
                    f"decides {ratio:,.0f} times less often than the others, so the run does not wait for "
                    "it. To train it, give it a scene in which it decides often."
                )
        elif untold := [each for each in left if each not in self._told]:
            self._told.update(untold)
            names = ", ".join(f"'{each.name}' (at step {each.step:,})" for each in untold)
            log.info("The other behaviors are done. The run goes on for %s.", names)


def _steps_left(trainer: BehaviorTrainer) -> float:
    return trainer.settings.max_steps - trainer.step if trainer.settings.has_max_steps else PATIENCE
