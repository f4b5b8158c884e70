"""Learning from a store of the latest steps."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.base import Learner
from sparring.networks.adam import FlatAdam
from sparring.networks.devices import threads, threads_for, work_of
from sparring.policies.base import Resources
from sparring.policies.vector_policy import VectorPolicy
from sparring.rollout.episodes import zero_padded
from sparring.rollout.trajectories import Trajectories
from sparring.settings.hyperparameters import ReplaySettings
from sparring.settings.schedules import scheduled
from sparring_bridge.arrays import Array

_LEAST_BURST = 32  # gradient steps; storing and checking cost as much as several
VALUES_AT_ONCE = 2**20  # gathered and moved to the device together, since each call has its overhead


class Replay:
    """A ring of rows, in any columns. Its memory is taken only as it fills."""

    def __init__(self, capacity: int) -> None:
        self.size = self._next = 0
        self._capacity = capacity
        self._columns: list[Array] = []

    def add(self, columns: Sequence[Array]) -> None:
        """Add rows, in place of the oldest."""
        count = min(len(columns[0]), self._capacity)
        stores = self._columns or [each[:0] for each in columns]
        if len(stores[0]) < (needed := min(self.size + count, self._capacity)):
            self._columns = [zero_padded(store, min(4 * needed, self._capacity)) for store in stores]
        rows = (self._next + np.arange(count)) % self._capacity
        for store, values in zip(self._columns, columns, strict=True):
            store[rows] = values[-count:]
        self._next, self.size = (self._next + count) % self._capacity, min(self.size + count, self._capacity)

    def sample(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Draw rows evenly, with repeats."""
        return self.take(rng.integers(self.size, size=count))

    def take(self, rows: Array) -> list[Array]:
        """Return rows by their place in the ring."""
        return [store.take(rows, axis=0, mode="wrap") for store in self._columns]

    def column(self, index: int) -> Array:
        """Return the filled part of one column."""
        return self._columns[index][: self.size]

    def oldest_first(self) -> list[Array]:
        """Return all rows."""
        return self.take(np.arange(self._next - self.size, self._next))


class OffPolicyLearner(Learner):
    """Takes a gradient step for every `steps_per_update` steps, once the store holds `buffer_init_steps`.

    A resumed run without its store fills it that far again before it learns.
    """

    policy: VectorPolicy
    tags: tuple[str, ...]
    """Of the values that `learn` returns."""

    def __init__(
        self,
        network: nn.Module,
        mode: Callable[[], AbstractContextManager[Any]],
        settings: ReplaySettings,
        resources: Resources,
    ) -> None:
        """`learn` runs within `mode`."""
        self.optimizer = FlatAdam(network.parameters())
        self._pace, self._resources, self._mode = settings, resources, mode
        self._least_stored = settings.buffer_init_steps
        self.replay = Replay(settings.buffer_size)
        self._threads = threads_for(settings.batch_size * work_of(network), resources.threads)
        self._steps_owed = 0.0
        self._fresh: list[Trajectories] = []
        self._fresh_steps = 0

    @abstractmethod
    def rows(self, experience: Trajectories) -> Sequence[Array]:
        """Return the columns to store."""

    @abstractmethod
    def prepare(self, columns: list[Array]) -> Sequence[Array]:
        """Turn stored columns into those that `learn` takes."""

    @abstractmethod
    def learn(self, batch: Sequence[Tensor], learning_rate: float) -> Sequence[Tensor]:
        """Take one gradient step. Return values to average, for each of `tags`."""

    def add_trajectories(self, experience: Trajectories) -> None:
        """Keep trajectories for the next update."""
        self._fresh.append(experience)
        self._fresh_steps += experience.size

    @property
    def is_ready(self) -> bool:
        """Whether the new steps have earned a few gradient steps."""
        return self._fresh_steps >= _LEAST_BURST * self._pace.steps_per_update

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Store the new steps, and take the gradient steps that they have earned."""
        own, experience = self._pace, Trajectories.join(self._fresh)
        self._fresh, self._fresh_steps = [], 0
        self.policy.update_normalization(experience.observations)
        self.replay.add(self.rows(experience))
        shortfall = min(self._least_stored, own.buffer_size) - self.replay.size
        self._steps_owed += experience.size if shortfall <= 0 else 0
        count, self._steps_owed = divmod(self._steps_owed, own.steps_per_update)
        if count == 0:
            return {}

        learning_rate, results = scheduled(own.learning_rate, own.learning_rate_schedule, progress), []
        with threads(self._threads), self._mode():
            for batch in self.batches(int(count)):
                results.append(self.learn(batch, learning_rate))
                if stopping():
                    break
            stats = self.conclude(count * own.steps_per_update, progress, stopping)
        means = [torch.stack(each).mean().item() for each in zip(*results, strict=True)]
        if not (np.isfinite(means).all() and self.optimizer.is_finite()):
            raise experience.overflow(self.policy.spec)
        self.policy.version += 1
        return {**dict(zip(self.tags, means, strict=True)), **stats, "Policy/Learning Rate": learning_rate}

    def conclude(self, steps: float, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """End an update that so many played steps have earned. Return more stats."""
        return {}

    def batches(self, count: int) -> Iterator[Sequence[Tensor]]:
        """Draw what `learn` takes."""
        size = self._pace.batch_size
        at_once = max(1, VALUES_AT_ONCE // (size * max(64, self.policy.inputs)))
        for done in range(0, count, at_once):
            columns = self.prepare(self.replay.sample(size * min(at_once, count - done), self._resources.rng))
            tensors = (torch.from_numpy(each).to(self._resources.device) for each in columns)
            yield from zip(*(each.split(size) for each in tensors), strict=True)
