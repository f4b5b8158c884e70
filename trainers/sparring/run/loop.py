"""The training loop: receive, act, record, update. All else is a callback."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sparring.metrics.matches import Ended
from sparring.networks.devices import one_numpy_thread, threads
from sparring.policies.base import Decision
from sparring.run.callback import Callback, CallbackList, Change
from sparring.run.collector import Collector
from sparring.run.curriculum import Curriculum
from sparring.run.game_clock import GameClock
from sparring.run.stopwatch import Stopwatch
from sparring.run.trainer import BehaviorTrainer
from sparring.run.trainer_factory import TrainerFactory
from sparring_bridge import BehaviorKey, Tick

_POLL_SECONDS = 0.1  # how soon a stop is noticed while the game is silent


class Training:
    """One run, from the first step to the last. Each callback has it as its `run`."""

    def __init__(
        self,
        collector: Collector,
        factory: TrainerFactory,
        curriculum: Curriculum,
        callbacks: Sequence[Callback],
        *,
        has_end: bool,
    ) -> None:
        """Without `has_end` it goes on until it is stopped, as when a user watches a model in Unity."""
        self.behaviors: dict[str, BehaviorTrainer] = {}
        self.awaited: set[str] = set()
        """Behaviors that the game has yet to show, and without which the run does not end."""
        self.collector, self.environment = collector, collector.environment
        self.curriculum, self.has_end = curriculum, has_end
        self.stopwatch = Stopwatch()
        self.callbacks = CallbackList(callbacks, self)
        self._factory, self._clock = factory, GameClock()

    @property
    def is_finished(self) -> bool:
        """Whether every behavior is finished."""
        if self.awaited or not (self.has_end and self.behaviors):
            return False
        return all(trainer.is_finished for trainer in self.behaviors.values())

    def run(self, stopping: Callable[[], bool]) -> None:
        """Train until finished or `stopping`. Whatever ends it, the callbacks hear of the end."""
        # Acting is too small a job for several threads. Learners ask for more when they pay.
        with threads(1), np.errstate(over="ignore"), contextlib.ExitStack() as ending:
            ending.enter_context(one_numpy_thread())
            # These run from the last to the first, whatever has raised.
            ending.push(lambda _, error, __: self.callbacks.on_end(error))
            ending.callback(self._finish_updates)
            ending.callback(self.environment.hang_up)
            stopping = ending.enter_context(_raising_later(stopping))
            self.callbacks.on_start()
            self.stopwatch.lap(None)
            while not self.is_finished and not stopping():
                tick = self._receive()
                decisions = self._act(tick)
                self._record(tick, decisions)
                if tick.steps:
                    self._update(stopping)

    def change_game(self, trainer: BehaviorTrainer, change: Change) -> None:
        """Start a behavior's score afresh, and tell the callbacks."""
        trainer.score.restart(change)
        self.callbacks.on_game_change(trainer, change)

    def _receive(self) -> Tick:
        tick = self.environment.receive(_POLL_SECONDS)
        is_playing = self.behaviors and (tick or not self.environment.waiting_for)
        self._clock.add_wait(self.stopwatch.lap("game" if is_playing else None))
        if len(self.environment.specs) > len(self.behaviors):
            self._add_behaviors(tick)
        if tick.abandoned or tick.dropped:
            for name, trainer in self.behaviors.items():
                for agents in tick.abandoned_by(name):
                    trainer.abandon(agents)
        self.callbacks.on_message(tick)
        return tick

    def _add_behaviors(self, tick: Tick) -> None:
        names = sorted({key.name for key in tick.steps} - self.behaviors.keys())
        clock = self._clock if self.environment.package and self.collector.waits_for_game else None
        if trainers := [self._factory.make(name, tick, self.callbacks.on_update, clock) for name in names]:
            self.callbacks.on_behaviors(trainers)
            self.behaviors |= zip(names, trainers, strict=True)
            self.awaited -= self.behaviors.keys()
            self.stopwatch.lap(None)

    def _act(self, tick: Tick) -> dict[BehaviorKey, Decision]:
        """The game gets its actions first, so that it runs while the rest is done."""
        trainers = ((key, self.behaviors[key.name]) for key in tick.steps)
        decisions = self.collector.act(tick, {key: (each.decider(key.team), each) for key, each in trainers})
        self.stopwatch.lap("act")
        if tick.steps:
            self._clock.begin_step()
        return decisions

    def _record(self, tick: Tick, decisions: dict[BehaviorKey, Decision]) -> None:
        ended: Ended = {}
        for key, decision in decisions.items():
            trainer = self.behaviors[key.name]
            if trainer.records(key.team):
                steps, actions, episodes = trainer.record(tick.steps[key], decision)
                self.callbacks.on_steps(trainer, steps, actions)
                for each in episodes:
                    self.callbacks.on_episodes(trainer, each)
            else:
                episodes = trainer.unrecorded.add(tick.steps[key])
            if episodes:
                ended[key] = episodes
        self.callbacks.on_step(ended)
        self.stopwatch.lap("record")

    def _update(self, stopping: Callable[[], bool]) -> None:
        for trainer in self.behaviors.values():
            if trainer.is_learning:
                if trainer.update(stopping):
                    self.stopwatch.lap("update")
                trainer.learner.control_environment(self.environment, is_alone=len(self.behaviors) == 1)

    def _finish_updates(self) -> None:
        with contextlib.ExitStack() as waiting:  # one that fails must not leave another half done
            for trainer in self.behaviors.values():
                waiting.callback(trainer.updater.wait)


@contextlib.contextmanager
def _raising_later(stopping: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
    """Make an error in `stopping` a stop, and raise it later, so that it cuts no update in half."""
    errors: list[BaseException] = []

    def is_stopping() -> bool:
        try:
            return bool(errors) or stopping()
        except BaseException as error:
            errors.append(error)
            return True

    yield is_stopping
    if errors:
        raise errors[0]
