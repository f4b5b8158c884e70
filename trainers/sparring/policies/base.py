"""What the run loop knows of any policy."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import torch

from sparring.export.graph import Exportable
from sparring.networks.state import State
from sparring.rollout.demonstrations import Demonstrations
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.core.steps import Agents

Teacher: TypeAlias = Callable[[Sequence[Floats], Bools], Actions]
"""Answers observations (per sensor [N, *shape]) and masks [N, choices] that belong to no episode."""


@dataclass(frozen=True)
class Resources:
    """What a trainer type is lent."""

    rng: np.random.Generator
    device: torch.device
    threads: int = 1
    """The most CPU threads that an update may use."""
    teacher: Teacher | None = None
    demos: Mapping[str, Demonstrations] = field(default_factory=dict)
    """By the block of settings that names each. Only updates need them."""
    batch_size: int | None = None
    """One that was measured to suit this machine."""


class Decision(NamedTuple):
    """A policy's answer to D entries."""

    actions: Actions
    outputs: dict[str, Array]
    """Each [D, ...]: what the learner must know of these decisions. It comes back in `Trajectories`."""
    stats: dict[str, float]
    """Means over the entries, by TensorBoard tag."""
    recorded: Steps | None = None
    """The entries to record and score, if not the message's own. `outputs` is then for those."""


class Decider(ABC):
    """Answers a behavior's messages."""

    spec: BehaviorSpec

    @abstractmethod
    def respond(self, steps: Steps) -> Decision:
        """Take a message's entries, and answer those that ask."""

    def abandon(self, agents: Agents) -> None:  # noqa: B027
        """Forget the open episodes of these agents."""


class StatelessDecider(Decider):
    """A decider that has no use for where episodes begin and end."""

    def respond(self, steps: Steps) -> Decision:
        """Take a message's entries, and answer those that ask."""
        asking = steps.decisions()
        return self.act(asking) if asking.size else Decision(Actions.zeros(0, self.spec.actions), {}, {})

    @abstractmethod
    def act(self, steps: Steps) -> Decision:
        """Answer entries that all ask for a decision."""


class Policy(StatelessDecider, Exportable):
    """What is saved, exported and played. It needs no learner, and its state is plain arrays."""

    version: int = 0
    """How many updates its weights have had."""
    growing: ClassVar[tuple[str, ...]] = ()
    """The arrays of its state that may have any number of rows."""

    @property
    def exploration_policy(self) -> Decider:
        """What acts with these weights while they learn."""
        return self

    def on_cpu(self) -> Policy:
        """Return a copy whose networks, and any device that it holds, are on the CPU."""
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, torch.device):
                setattr(twin, name, torch.device("cpu"))
            elif isinstance(value, torch.nn.Module) and not all(each.is_cpu for each in value.parameters()):
                setattr(twin, name, copy.deepcopy(value).cpu())
        return twin

    def set_deterministic(self, is_deterministic: bool) -> None:
        """Have it always take its best action, or else sample as it did in training."""
        self.samples = not is_deterministic

    def take_shape(self, state: Mapping[str, Array]) -> None:
        """Get ready for a `state` whose network has grown while it learned."""

    def require_suited(self, observations: Sequence[Floats]) -> None:
        """Raise `UnsuitedError` if a game's first observations show that this policy cannot serve it."""

    @abstractmethod
    def state(self) -> State:
        """Return a copy of all that acting needs."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
