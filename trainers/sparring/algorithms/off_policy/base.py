"""What the learners with a replay buffer share: when they update, and how they draw minibatches."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.base import Learner, mean_stats, non_finite_error
from sparring.networks.adam import Adam
from sparring.networks.devices import cpu_for
from sparring.policies.base import Resources
from sparring.rollout.capacity import require_capacity
from sparring.rollout.observations import VALUES_AT_ONCE
from sparring.rollout.replay_buffer import ReplayBuffer, ReplaySample
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import ReplaySettings
from sparring.settings.schedules import scheduled
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Floats

_LEAST_GRADIENT_STEPS = (
    32  # in one update, since storing steps and checking the result cost as much as several
)


class OffPolicyLearner(Learner):
    """Takes a gradient step for every `steps_per_update` steps, once the buffer holds `buffer_init_steps`.

    A run that has lost its buffer fills it that far again before it learns.
    """

    hyperparameters: ReplaySettings
    work: int
    """Of its networks, as `work_of` counts it."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self._learning_starts = self.hyperparameters.buffer_init_steps
        self._empty_buffer()

    def _empty_buffer(self) -> None:
        self.replay_buffer = ReplayBuffer(self.hyperparameters.buffer_size)
        self._steps_owed = 0.0  # played, and not yet matched by gradient steps
        self._new_trajectories: list[Trajectories] = []
        self._new_steps = 0

    @abstractmethod
    def to_replay(self, trajectories: Trajectories) -> ReplaySample:
        """Return what to store of each step."""

    @abstractmethod
    def to_batch(self, sample: ReplaySample) -> dict[str, Array]:
        """Turn stored steps into the arrays that `gradient_step` takes, by name."""

    @abstractmethod
    def gradient_step(self, batch: dict[str, Any], learning_rate: float) -> dict[str, Tensor]:
        """Learn from one minibatch. Return stats by TensorBoard tag."""

    def after_gradient_steps(
        self, count: int, progress: float, stopping: Callable[[], bool]
    ) -> dict[str, float]:
        """End an update. Return more stats."""
        return {}

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Keep trajectories for the next update."""
        self._new_trajectories.append(trajectories)
        self._new_steps += trajectories.size

    def forget_experience(self) -> None:
        """Begin with an empty buffer."""
        self._empty_buffer()

    @property
    def is_ready(self) -> bool:
        """Whether enough new steps have come for a few gradient steps."""
        return self._new_steps >= _LEAST_GRADIENT_STEPS * self.hyperparameters.steps_per_update

    def require_suited(self, observations: Sequence[Floats]) -> None:
        """Refuse a buffer that will not fit in memory."""
        require_capacity(self.spec, self.settings, observations, self.hyperparameters.buffer_size)

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Store the new steps, and take the gradient steps that are due for them."""
        config, trajectories = self.hyperparameters, Trajectories.concatenate(self._new_trajectories)
        self._new_trajectories, self._new_steps = [], 0
        self.policy.update_normalization(trajectories.observations)
        self.replay_buffer.add(self.to_replay(trajectories))
        if self.replay_buffer.size >= min(self._learning_starts, config.buffer_size):
            self._steps_owed += trajectories.size
        count, self._steps_owed = divmod(self._steps_owed, config.steps_per_update)
        if count == 0:
            return {}

        learning_rate, steps = scheduled(config.learning_rate, config.learning_rate_schedule, progress), []
        with cpu_for(config.batch_size * self.work, self.resources.threads):
            for batch in self.minibatches(int(count)):
                steps.append(self.gradient_step(batch, learning_rate))
                if stopping():
                    break
            stats = mean_stats(steps) | self.after_gradient_steps(int(count), progress, stopping)
        optimizers = [part for part in self.saved_parts().values() if isinstance(part, Adam)]
        if not (np.isfinite(list(stats.values())).all() and all(each.is_finite() for each in optimizers)):
            raise non_finite_error(trajectories, self.spec)
        self.policy.version += 1
        return stats | {"Policy/Learning Rate": learning_rate}

    def minibatches(self, count: int) -> Iterator[dict[str, Any]]:
        """Draw minibatches from the buffer, several at a time, since each call has its cost."""
        size = self.hyperparameters.batch_size
        together = max(1, VALUES_AT_ONCE // (size * max(64, self.policy.inputs)))
        for done in range(0, count, together):
            arrays = self.to_batch(
                self.replay_buffer.sample(size * min(together, count - done), self.resources.rng)
            )
            columns = (
                torch.from_numpy(each).to(self.resources.device).split(size) for each in arrays.values()
            )
            yield from (dict(zip(arrays, parts, strict=True)) for parts in zip(*columns, strict=True))
