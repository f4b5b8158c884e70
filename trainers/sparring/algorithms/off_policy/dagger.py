"""A network that plays by itself, and learns what a teacher would have done in its place.

This is DAgger (Ross et al., 2011) with the teacher never at the controls, so the network also learns its way
out of the states that its own mistakes lead to.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from sparring.algorithms.off_policy.base import OffPolicyLearner
from sparring.algorithms.traits import Traits
from sparring.networks.actor import ACTION_RANGE
from sparring.networks.adam import Adam
from sparring.networks.devices import work_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.rollout.features import split_sensors
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import TaughtSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array


class DAgger(OffPolicyLearner):
    """`trainer_type: taught`. Rewards play no part."""

    settings_type = TaughtSettings
    policy: ActorPolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.optimizer = Adam(self.policy.actor.parameters(), self.hyperparameters.max_grad_norm)
        self.work = work_of(self.policy.actor)

    @classmethod
    def traits_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
        """The teacher leads it."""
        return (
            super()
            .traits_for(spec, settings)
            ._replace(uses_rewards=False, scales_rewards=True, searches=True)
        )

    def to_replay(self, trajectories: Trajectories) -> ReplaySample:
        """Store the observations with the teacher's actions, in the actor's own units."""
        observations, masks = trajectories.observations, trajectories.action_masks
        assert self.resources.teacher is not None
        continuous, discrete = self.resources.teacher(
            split_sensors(observations.features(), self.spec), masks
        )
        raw = ACTION_RANGE * np.clip(continuous, -1, 1, dtype=np.float32)
        columns = {"action_masks": masks, "continuous": raw, "discrete": discrete.astype(np.int64)}
        return ReplaySample(observations, observations, columns)

    def to_batch(self, sample: ReplaySample) -> dict[str, Array]:
        """Normalise as of now."""
        return sample.columns | {"features": self.policy.normalize(sample.observations.features())}

    def gradient_step(self, batch: dict[str, Any], learning_rate: float) -> dict[str, Tensor]:
        """Take one step against the cross-entropy, which for continuous actions is a squared error."""
        distribution = self.policy.actor.forward(batch["features"], batch["action_masks"])
        # The policy never samples, and a shrinking deviation would drown out the discrete actions' loss.
        distribution = distribution._replace(log_std=distribution.log_std.detach())
        loss = -distribution.log_probs(batch["continuous"], batch["discrete"]).mean()
        norm = self.optimizer.minimize(loss, learning_rate)
        return {"Losses/Imitation Loss": loss.detach(), "Policy/Gradient Norm": norm}

    def saved_parts(self) -> Mapping[str, Any]:
        """Return the optimizer."""
        return {"optimizer": self.optimizer}
