"""MA-POCA (Cohen et al., 2022): PPO's actor, with a critic that sees the whole group."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from sparring.algorithms.on_policy.critic_memory import CriticMemory
from sparring.algorithms.on_policy.ppo import PPO, Schedule, Stats
from sparring.algorithms.on_policy.rollout_buffer import Estimates, Minibatch, RolloutBuffer
from sparring.networks.group_critic import GroupCritic
from sparring.networks.layers import to_array
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import PocaSettings
from sparring_bridge import BehaviorSpec


class POCA(PPO):
    """Each member works for the sum of its group's rewards, also those that come after its own end."""

    settings_type = PocaSettings
    needs_groupmates = True
    critic: GroupCritic

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self._baseline_memory = CriticMemory(settings.time_horizon)

    def make_critic(self) -> GroupCritic:
        """Return a critic of the group."""
        settings = self.settings
        return GroupCritic(
            self.spec, settings.network_settings, len(settings.reward_signals), self.resources.rng
        )

    def critic_loss(self, batch: Minibatch, schedule: Schedule) -> tuple[Tensor, Stats]:
        """As in ML-Agents, the value's loss weighs a half and the baseline's, which is clipped, a quarter."""
        assert batch.groupmates and batch.old_baselines is not None
        hidden = self.critic.encode(batch.features, batch.groupmates)
        if lstm := self.critic.lstm:
            hidden = torch.stack([lstm(hidden[0], batch.critic_state), lstm(hidden[1], batch.baseline_state)])
        values, baselines = self.critic.forward(hidden, batch.groupmates.present)
        value_loss = functional.mse_loss(values, batch.returns)
        clipped = batch.old_baselines + (baselines - batch.old_baselines).clamp(
            -schedule.epsilon, schedule.epsilon
        )
        baseline_loss = torch.maximum(
            (baselines - batch.returns).square(), (clipped - batch.returns).square()
        ).mean()
        return 0.5 * value_loss + 0.25 * baseline_loss, {
            "Losses/Value Loss": value_loss,
            "Losses/Baseline Loss": baseline_loss,
        }

    @torch.no_grad()
    def estimate(self, rollout: RolloutBuffer) -> Estimates:
        """Run the critic. A member that dies while its group plays on has the group's value from then."""
        trajectories, groupmates = rollout.trajectories, rollout.groupmates
        steps = trajectories.size
        assert groupmates
        present = self.policy.tensor(groupmates.present).float()
        self.critic.max_agents.clamp_(min=1 + int(groupmates.present.sum(axis=1).max()))
        hidden = torch.cat(
            [self.critic.encode(own, others) for own, others in rollout.all_inputs() if others], dim=1
        )
        if lstm := self.critic.lstm:
            for_value, rollout.memories["critic_state"] = self._critic_memory.run(
                lstm, hidden[0], trajectories
            )
            for_baseline, rollout.memories["baseline_state"] = self._baseline_memory.run(
                lstm, hidden[1], trajectories
            )
            hidden = torch.stack([for_value, for_baseline])
        values, baselines = to_array(self.critic.forward(hidden, present))
        others_rewards = trajectories.shifted(groupmates.rewards[:steps], groupmates.rewards[steps:])
        return Estimates(
            rewards=trajectories.rewards + trajectories.group_rewards + others_rewards,
            terminated=trajectories.terminated & ~groupmates.any_alive[steps:],
            values=values,
            baselines=baselines[:steps],
        )
