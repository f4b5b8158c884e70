"""What the run loop knows of any trainer type."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import torch

from sparring.experience import Experience
from sparring.export.graph import Exportable
from sparring.imitation.examples import Examples
from sparring.networks.state import State
from sparring_bridge import Actions, BehaviorSpec, Environment, Steps
from sparring_bridge.arrays import Array, Bools, Floats

Teacher: TypeAlias = Callable[[Sequence[Floats], Bools], Actions]
"""Answers observations (per sensor [N, *shape]) and masks [N, choices] that belong to no episode."""

Stages: TypeAlias = Generator[None, None, dict[str, float]]


def finish(stages: Stages) -> dict[str, float]:
    """Run an update to its end, and return its stats."""
    while True:
        try:
            next(stages)
        except StopIteration as end:
            return end.value


@dataclass(frozen=True)
class Resources:
    """What a trainer type is lent."""

    rng: np.random.Generator
    device: torch.device
    threads: int = 1
    """The most CPU threads that an update may use."""
    teacher: Teacher | None = None
    demos: Mapping[str, Examples] = field(default_factory=dict)
    """By the block of settings that names each. Only updates need them."""


class Decision(NamedTuple):
    """A policy's answer to D entries."""

    actions: Actions
    record: dict[str, Array]
    """Each [D, ...]: what the learner must know of these decisions. It comes back in `Experience`."""
    stats: dict[str, float]
    """Means over the entries, by TensorBoard tag."""
    recorded: Steps | None = None
    """The entries to record and score, if not the message's own. `record` is then for those."""
    version: int | None = None
    """Of the weights that decided, if they were a copy."""


class Decider(ABC):
    """Answers a behavior's messages."""

    spec: BehaviorSpec

    @abstractmethod
    def respond(self, steps: Steps) -> Decision:
        """Take a message's entries, and answer those that ask."""

    def abandon(self, source: int) -> None:  # noqa: B027
        """Forget the open episodes of one environment."""


class Reactor(Decider):
    """A decider that has no use for where episodes begin and end."""

    def respond(self, steps: Steps) -> Decision:
        """Take a message's entries, and answer those that ask."""
        asking = steps.decisions()
        return self.act(asking) if asking.size else Decision(Actions.zeros(0, self.spec.actions), {}, {})

    @abstractmethod
    def act(self, steps: Steps) -> Decision:
        """Answer entries that all ask for a decision."""


class Policy(Reactor, Exportable):
    """What is saved, exported and played. It needs no learner, and its state is plain arrays."""

    version: int = 0
    """How many updates its weights have had."""
    growing: ClassVar[tuple[str, ...]] = ()
    """The arrays of its state that may have any number of rows."""

    def require_suited(self, observations: Sequence[Floats]) -> None:
        """Raise `UnsuitedError` if a game's first observations show that this policy cannot serve it."""

    @abstractmethod
    def state(self) -> State:
        """Return a copy of all that acting needs."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""


class Learner(ABC):
    """Takes experience, and changes its policy."""

    policy: Policy
    growing: ClassVar[tuple[str, ...]] = ()
    """The arrays of its state that may have any number of rows."""
    scores_itself: ClassVar[bool] = False
    """Whether it sets `score`, because the returns of its explorer say little of its policy."""
    is_settled = True
    """False while it has results that its policy does not show yet. It then learns on past `max_steps`."""
    score: float | None = None
    """The policy's mean return, measured since this was last cleared."""

    @property
    def explorer(self) -> Decider:
        """What acts while it learns."""
        return self.policy

    def follow(self, progress: float) -> None:  # noqa: B027
        """Hear the share of `max_steps` that is done, at the start and whenever it grows."""

    def steer(self, environment: Environment, *, is_alone: bool) -> None:  # noqa: B027
        """Direct the game, after each message. Unless `is_alone`, a reset would disturb other behaviors."""

    def witness(self, steps: Steps, actions: Actions) -> Steps:
        """Return a message's entries as they are to be recorded. Sensors that it adds come back in `take`."""
        return steps

    def abandon(self, source: int) -> None:  # noqa: B027
        """Forget what it witnessed of one environment's open episodes."""

    def stored_steps(self) -> State | None:
        """Return any experience that is to be saved. It is too large for every checkpoint."""
        return None

    def restore_steps(self, state: Mapping[str, Array]) -> None:  # noqa: B027
        """Take what `stored_steps` returned."""

    @abstractmethod
    def take(self, experience: Experience) -> None:
        """Keep finished trajectories."""

    @property
    @abstractmethod
    def ready(self) -> bool:
        """Whether there is enough experience for an update."""

    @abstractmethod
    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn, at this share of `max_steps`, until done or `stopping`. Return stats by TensorBoard tag."""

    def stages(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """Do as `update`. From the first pause on the policy is final, and the game may go on in each."""
        yield from ()
        return self.update(progress, stopping)

    @abstractmethod
    def state(self) -> State:
        """Return a copy of all that learning needs, apart from the policy's own state."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
