"""Behavioral cloning: moving an actor straight toward a demonstration's actions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sparring.networks.actor import ACTION_RANGE
from sparring.networks.adam import Adam
from sparring.networks.lstm import RecurrentState
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.rollout.demonstrations import Demonstrations
from sparring.rollout.sequences import sequence_rows, sequence_sizes, sizes_within
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import BatchSettings
from sparring.settings.schedules import scheduled
from sparring_bridge.arrays import Bools, Ints

_DEFAULT_EPOCHS = 3


class BehavioralCloning:
    """Ignores the recorded masks, which a person at the keyboard is not held to."""

    def __init__(self, policy: ActorPolicy, optimizer: Adam, rng: np.random.Generator) -> None:
        self.optimizer = optimizer
        self._policy, self._rng = policy, rng

    def update(
        self, settings: BehaviorSettings, resources: Resources, progress: float, stopping: Callable[[], bool]
    ) -> dict[str, float]:
        """Follow a learner's update with the epochs that `behavioral_cloning` asks for. Return stats."""
        cloning, config = settings.behavioral_cloning, settings.hyperparameters
        assert cloning and isinstance(config, BatchSettings)
        demos = resources.demos["behavioral_cloning"]
        done = progress * settings.max_steps / cloning.steps if cloning.steps else 0
        rate, size = scheduled(config.learning_rate * cloning.strength, "linear", done), cloning.batch_size
        losses = [
            self.epoch(demos, size or config.batch_size, rate, stopping, cloning.samples_per_update)
            for _ in range((cloning.num_epoch or _DEFAULT_EPOCHS) * (done < 1))
        ]
        return {"Losses/Pretraining Loss": float(np.mean(losses or 0))}

    def epoch(
        self,
        demos: Demonstrations,
        batch_size: int,
        learning_rate: float,
        stopping: Callable[[], bool],
        most_samples: int = 0,
    ) -> float:
        """Pass over the demonstrations once, or over `most_samples` of them. Return the mean loss."""
        length = self._policy.sequence_length
        sizes = sequence_sizes(demos.lengths, length)
        starts = self._rng.permutation(sizes.nonzero()[0])
        count = min(max(batch_size // length, 1), len(starts))
        batches = starts[: len(starts) - len(starts) % count].reshape(-1, count)
        losses = []
        for batch in batches[: max(most_samples // (count * length), 1) if most_samples else None]:
            loss = self.loss(demos, *sequence_rows(batch, sizes[batch]))
            self.optimizer.minimize(loss, learning_rate)
            losses.append(loss.detach())
            if stopping():
                break
        return torch.stack(losses).mean().item()

    def random_loss(self, demos: Demonstrations, batch_size: int) -> Tensor:
        """Return the `loss` of one minibatch, for a learner that adds it to its own."""
        sizes = sequence_sizes(demos.lengths, self._policy.sequence_length)
        starts = self._rng.choice(sizes.nonzero()[0], batch_size)
        sizes = sizes_within(sizes[starts], batch_size)
        return self.loss(demos, *sequence_rows(starts[: len(sizes)], sizes))

    def loss(self, demos: Demonstrations, rows: Ints, present: Bools) -> Tensor:
        """Return the squared error of sampled actions, plus the branches' mean cross-entropy."""
        policy, actor = self._policy, self._policy.actor
        features = policy.tensor(policy.normalize(demos.features[rows]))
        features = functional.pad(features, (0, actor.body.encoder.appended))  # as if it remembered nothing
        state = RecurrentState(policy.tensor(present), features.new_zeros(len(present), policy.memory_size))
        everything = policy.tensor(np.ones((1, policy.spec.actions.choices), np.bool_))
        distribution = actor.forward(features, everything, state)
        continuous, discrete = map(policy.tensor, demos.actions.take(rows))
        loss = features.new_zeros(())
        if distribution.mean is not None:
            noise = policy.tensor(self._rng.standard_normal(continuous.shape, np.float32) * policy.samples)
            raw, wanted = (
                distribution.mean + distribution.log_std.exp() * noise,
                continuous.clamp(-1, 1),
            )
            pair = (raw.tanh(), wanted) if actor.tanh_squash else (raw, ACTION_RANGE * wanted)
            loss = loss + functional.mse_loss(*pair)
        for branch, chosen in zip(distribution.branches, discrete.long().T, strict=True):
            loss = loss + functional.nll_loss(branch, chosen) / len(distribution.branches)
        return loss
