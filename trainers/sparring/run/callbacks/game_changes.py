"""Noticing that the game is no longer the one that a behavior has learned from."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from sparring.game_changes.watch import ChangeWatch
from sparring.metrics.matches import Ended
from sparring.networks.state import part_of
from sparring.run.callback import Callback, Change
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Actions, Steps, Tick

log = logging.getLogger(__name__)

_PART = "game_record"


class GameChanges(Callback):
    """After a resume, a new Play or a new lesson, compares what the game does with what it did."""

    def __init__(self) -> None:
        self._watches: dict[BehaviorTrainer, ChangeWatch] = {}
        self._breaks: dict[BehaviorTrainer, Change] = {}  # what a difference would be put down to
        self._due: set[BehaviorTrainer] = set()
        self._carried_over: list[BehaviorTrainer] = []

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Take up the record that a resumed behavior saved."""
        for trainer in trainers:
            watch = ChangeWatch(trainer.spec, has_opponents=trainer.score.measure == "ELO")
            self._watches[trainer] = trainer.saved_parts[_PART] = watch
            if (start := trainer.resumed_from) and (saved := part_of(start.arrays, _PART)):
                watch.load_state(saved, is_same_policy=_is_steady(trainer))
                self._breaks[trainer], trainer.holds_best = "edit", True
            if trainer.is_carried_over:
                trainer.learner.forget_experience()
                self._carried_over.append(trainer)

    def on_message(self, tick: Tick) -> None:
        """The user may edit the game before pressing Play again."""
        if not (tick.abandoned or tick.dropped or tick.disconnected):
            return
        for trainer, watch in self._watches.items():
            for agents in tick.abandoned_by(trainer.name):
                watch.abandon(agents)
            if tick.disconnected:
                watch.has_opponents = trainer.score.measure == "ELO"
                watch.note_break(is_same_policy=_is_steady(trainer))
                self._breaks[trainer], trainer.holds_best = "edit", watch.is_undecided

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """A harder lesson lowers the return, and yet the old steps may hold. Only other rules count."""
        if change == "lesson":
            self._watches[trainer].has_opponents = trainer.score.measure == "ELO"
            self._watches[trainer].note_break(is_same_policy=False)
            self._breaks[trainer] = "edit" if trainer.holds_best else "lesson"

    def on_steps(self, trainer: BehaviorTrainer, steps: Steps, actions: Actions) -> None:
        """Record them."""
        watch = self._watches[trainer]
        if trainer.score.counted:
            watch.add_returns([episode.total for episode in trainer.score.counted])
        if watch.add(steps, actions):
            self._due.add(trainer)

    def on_step(self, ended: Ended) -> None:
        """Compare, now and then."""
        while self._carried_over:  # by now every callback has met it
            self.run.change_game(self._carried_over.pop(), "edit")
        while self._due:
            self._compare(self._due.pop())

    def on_end(self, error: BaseException | None) -> None:
        """A short run must not end by offering the best model of another game."""
        for trainer in self._watches:
            if trainer.holds_best and not trainer.is_broken:
                self._compare(trainer)

    def _compare(self, trainer: BehaviorTrainer) -> None:
        watch = self._watches[trainer]
        difference = watch.compare()
        trainer.holds_best &= watch.is_undecided
        if not difference:
            return
        change = self._breaks[trainer]
        log.log(
            logging.WARNING if change == "edit" else logging.INFO,
            "The game of '%s' has changed%s: %s. It keeps its networks, and learns only from new steps.",
            *(trainer.name, " with the lesson" * (change == "lesson"), difference),
        )
        trainer.updater.wait()
        trainer.learner.forget_experience()
        if change == "edit":
            self.run.change_game(trainer, change)


def _is_steady(trainer: BehaviorTrainer) -> bool:
    """Whether its play after a break is like that before. A population's is not."""
    return not trainer.learner.scores_itself
