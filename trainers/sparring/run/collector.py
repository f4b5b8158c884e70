"""Where the loop gets steps and decisions from: a game on this machine, or Ray workers (`WorkerPool`)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from sparring.policies.base import Decider, Decision
from sparring.rollout.guard import GuardedEnvironment
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import BehaviorKey, Environment, Tick

Actors = Mapping[BehaviorKey, tuple[Decider, BehaviorTrainer]]
"""For each team of each behavior in a tick: what acts for it, and its trainer."""


class Collector(ABC):
    """Has the game's requests answered."""

    environment: Environment
    is_stale = False
    """Whether the last tick was played before the game got the current lesson."""
    waits_for_game = False
    """Whether this process has nothing to do while the game computes a step."""

    @abstractmethod
    def act(self, tick: Tick, actors: Actors) -> dict[BehaviorKey, Decision]:
        """Return the decisions that answer the tick just received. The game has been sent them."""

    def begin_lesson(self) -> None:  # noqa: B027
        """Note that a new lesson's parameters are on their way to the game."""


class LocalCollector(Collector):
    """Decides in this process."""

    waits_for_game = True

    def __init__(self, environment: Environment) -> None:
        self.environment = GuardedEnvironment(environment, logs_faults=False)
        self._is_lesson_new = False

    def act(self, tick: Tick, actors: Actors) -> dict[BehaviorKey, Decision]:
        """Decide, and send the actions."""
        if tick.steps:
            self.is_stale, self._is_lesson_new = self._is_lesson_new and not tick.abandoned, False
        decisions = {key: actors[key][0].respond(steps) for key, steps in tick.steps.items()}
        self.environment.send({key: decision.actions for key, decision in decisions.items()})
        return decisions

    def begin_lesson(self) -> None:
        """The game is already computing its next step, and gets the parameters with the actions for that."""
        self._is_lesson_new = True
