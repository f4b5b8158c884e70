"""Learning from a store of the latest steps."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.interface import Learner, Resources
from sparring.algorithms.schedules import scheduled
from sparring.algorithms.vector_policy import VectorPolicy
from sparring.experience import Experience
from sparring.networks.adam import FlatAdam
from sparring.networks.devices import threads, threads_for
from sparring.settings.hyperparameters import ReplaySettings
from sparring_bridge.arrays import Array

_LEAST_BURST = 32  # gradient steps; storing and checking cost as much as several
_ROWS_AT_ONCE = 16_384  # gathered and moved to the device together, since each call has its overhead


class Replay:
    """A ring of rows, in any columns. Its memory is taken only as it fills."""

    def __init__(self, capacity: int) -> None:
        self.size = self._next = 0
        self._capacity = capacity
        self._columns: list[Array] = []

    def add(self, columns: Sequence[Array]) -> None:
        """Add rows, in place of the oldest."""
        if not self._columns:
            self._columns = [np.zeros((self._capacity, *each.shape[1:]), each.dtype) for each in columns]
        count = min(len(columns[0]), self._capacity)
        rows = (self._next + np.arange(count)) % self._capacity
        for store, values in zip(self._columns, columns, strict=True):
            store[rows] = values[-count:]
        self._next, self.size = (self._next + count) % self._capacity, min(self.size + count, self._capacity)

    def sample(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Draw rows evenly, with repeats."""
        rows = rng.integers(self.size, size=count)
        return [store.take(rows, axis=0) for store in self._columns]


class ReplayLearner(Learner):
    """Takes a gradient step for every `steps_per_update` steps, once the store holds `buffer_init_steps`.

    The store is not saved. A resumed run fills it that far again before it learns.
    """

    policy: VectorPolicy
    tags: tuple[str, ...]
    """Of the values that `learn` returns."""

    def __init__(self, network: nn.Module, settings: ReplaySettings, resources: Resources) -> None:
        self.optimizer = FlatAdam(network.parameters())
        self._pace, self._resources = settings, resources
        self._replay = Replay(settings.buffer_size)
        self._threads = threads_for(settings.batch_size * len(self.optimizer.values), resources.threads)
        self._steps_owed = 0.0
        self._fresh: list[Experience] = []
        self._fresh_steps = 0

    @abstractmethod
    def rows(self, experience: Experience) -> Sequence[Array]:
        """Return the columns to store."""

    @abstractmethod
    def prepare(self, columns: list[Array]) -> Sequence[Array]:
        """Turn stored columns into those that `learn` takes."""

    @abstractmethod
    def learn(self, batch: Sequence[Tensor], learning_rate: float) -> Sequence[Tensor]:
        """Take one gradient step. Return values to average, for each of `tags`."""

    def take(self, experience: Experience) -> None:
        """Keep trajectories for the next update."""
        self._fresh.append(experience)
        self._fresh_steps += experience.size

    @property
    def ready(self) -> bool:
        """Whether the new steps have earned a few gradient steps."""
        return self._fresh_steps >= _LEAST_BURST * self._pace.steps_per_update

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Store the new steps, and take the gradient steps that they have earned."""
        own, experience = self._pace, Experience.join(self._fresh)
        self._fresh, self._fresh_steps = [], 0
        self.policy.notice(experience.observations)
        self._replay.add(self.rows(experience))
        shortfall = min(own.buffer_init_steps, own.buffer_size) - self._replay.size
        self._steps_owed += experience.size if shortfall <= 0 else 0
        count, self._steps_owed = divmod(self._steps_owed, own.steps_per_update)
        if count == 0:
            return {}

        learning_rate, results = scheduled(own.learning_rate, own.learning_rate_schedule, progress), []
        with threads(self._threads), torch.inference_mode():
            for batch in self._batches(int(count)):
                results.append(self.learn(batch, learning_rate))
                if stopping():
                    break
        means = [torch.stack(each).mean().item() for each in zip(*results, strict=True)]
        if not (np.isfinite(means).all() and self.optimizer.is_finite()):
            raise experience.overflow(self.policy.spec)
        self.policy.version += 1
        return {**dict(zip(self.tags, means, strict=True)), "Policy/Learning Rate": learning_rate}

    def _batches(self, count: int) -> Iterator[Sequence[Tensor]]:
        size = self._pace.batch_size
        at_once = max(1, _ROWS_AT_ONCE // size)
        for done in range(0, count, at_once):
            columns = self.prepare(
                self._replay.sample(size * min(at_once, count - done), self._resources.rng)
            )
            tensors = (torch.from_numpy(each).to(self._resources.device) for each in columns)
            yield from zip(*(each.split(size) for each in tensors), strict=True)
