"""Proximal policy optimisation (Schulman et al., 2017), with the meaning ML-Agents gives each setting."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.on_policy.base import Batch, Estimates, OnPolicyLearner, Rates, value_loss
from sparring.algorithms.on_policy.critic_memory import CriticMemory
from sparring.networks.body import Body
from sparring.networks.critic import Critic
from sparring.networks.layers import Tape, to_array
from sparring.policies.base import Resources
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings, PpoSettings
from sparring_bridge import BehaviorSpec

_CRITIC_ROWS = 1024  # at a time, so that a large buffer needs no more memory than its observations


class Ppo(OnPolicyLearner):
    """Its critic has the actor's shape, and with `shared_critic` the actor's own body."""

    critic: Critic

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        lstm = self.critic.body.lstm
        self._memory = CriticMemory(lstm, settings.time_horizon) if lstm else None

    def make_critic(self, settings: BehaviorSettings, rng: np.random.Generator) -> Critic:
        """Return a critic of single agents."""
        assert isinstance(settings.hyperparameters, PpoSettings)
        is_shared = settings.hyperparameters.shared_critic
        body = self.policy.actor.body if is_shared else Body(self.policy.spec, settings.network_settings, rng)
        return Critic(body, rng, signals=len(settings.reward_signals))

    def estimate(self, experience: Trajectories, features: Tensor) -> Estimates:
        """Group rewards count as an agent's own."""
        hidden = torch.cat([self.critic.body.encode(rows) for rows in features.split(_CRITIC_ROWS)])
        hidden, *memories = self._memory.run(hidden, experience) if self._memory else (hidden,)
        values = to_array(self.critic.value.forward(hidden))
        return Estimates(
            experience.rewards + experience.group_rewards, experience.terminated, values, None, memories
        )

    def teach_critic(self, batch: Batch, rates: Rates) -> tuple[Tensor, ...]:
        """Descend the squared error."""
        tape: Tape = []
        loss, gradient = value_loss(batch, self.critic.record(batch.features, tape, batch.past(1)))
        self.critic.learn(gradient, tape)
        return (loss,)
