"""What the run loop knows of any trainer type."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from sparring.experience import Experience
from sparring.export.graph import Exportable
from sparring.networks.state import State
from sparring_bridge import Actions, Steps
from sparring_bridge.arrays import Array


@dataclass(frozen=True)
class Resources:
    """What a trainer type is lent."""

    rng: np.random.Generator
    device: torch.device
    threads: int = 1
    """The most CPU threads that an update may use."""


class Decision(NamedTuple):
    """A policy's answer to D entries."""

    actions: Actions
    record: dict[str, Array]
    """Each [D, ...]: what the learner must know of these decisions. It comes back in `Experience`."""
    stats: dict[str, float]
    """Means over the entries, by TensorBoard tag."""


class Policy(Exportable):
    """Acts. It needs no learner, and its state is plain arrays."""

    version: int = 0
    """How many updates its weights have had."""

    @abstractmethod
    def act(self, steps: Steps) -> Decision:
        """Answer entries that all ask for a decision."""

    @abstractmethod
    def state(self) -> State:
        """Return a copy of all that acting needs."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""


class Learner(ABC):
    """Takes experience, and changes its policy."""

    policy: Policy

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

    @abstractmethod
    def state(self) -> State:
        """Return a copy of all that learning needs, apart from the policy's own state."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
