"""The learner."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.on_policy.base import Batch, Estimates, OnPolicyLearner, Rates
from sparring.algorithms.on_policy.critic_memory import CriticMemory
from sparring.networks.group_critic import GroupCritic
from sparring.networks.layers import to_array
from sparring.policies.base import Resources
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring_bridge import BehaviorSpec


class Poca(OnPolicyLearner):
    """Each member works for the sum of its group's rewards, also those that come after its own end."""

    critic: GroupCritic
    needs_groupmates = True
    critic_tags = "Losses/Value Loss", "Losses/Baseline Loss"

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        lstm = self.critic.lstm
        self._memories = [CriticMemory(lstm, settings.time_horizon) for _ in range(2)] if lstm else []

    def make_critic(self, settings: BehaviorSettings, rng: np.random.Generator) -> GroupCritic:
        """Return a critic of the group."""
        return GroupCritic(self.policy.spec, settings.network_settings, len(settings.reward_signals), rng)

    def estimate(self, experience: Trajectories, features: Tensor) -> Estimates:
        """A member that dies while its group plays on is worth what the group then is."""
        steps, (*_, mates, news), (*_, final_mates, final_news) = experience.size, *experience[:2]
        mates, inputs = np.concatenate([mates, final_mates]), self.policy.inputs
        mates[..., :inputs] = self.policy.scale(mates[..., :inputs].reshape(-1, inputs)).reshape(
            *mates.shape[:2], inputs
        )
        company = self.policy.tensor(mates)
        self.critic.most_members.clamp_(min=1 + float(mates[..., -1].sum(axis=1).max()))
        size = self._settings.batch_size
        hidden = torch.cat(
            [
                self.critic.encode(*pair)
                for pair in zip(features.split(size), company.split(size), strict=True)
            ],
            dim=1,
        )
        memories: tuple[Tensor, ...] = ()
        if self._memories:
            outputs, memories = zip(
                *(m.run(h, experience) for m, h in zip(self._memories, hidden, strict=True)), strict=True
            )
            hidden = torch.stack(outputs)
        values, baselines = to_array(self.critic.forward(hidden, company))
        rewards = experience.rewards + experience.group_rewards + experience.following(news, final_news)[:, 0]
        ended = experience.terminated & (final_news[:, 1] == 0)
        return Estimates(rewards, ended, values, baselines[:steps], memories, company[:steps])

    def teach_critic(self, batch: Batch, rates: Rates) -> tuple[Tensor, ...]:
        """Weigh the value's loss by a half, and by a quarter the baseline's, which is clipped."""
        assert batch.mates is not None and batch.baselines is not None
        with torch.inference_mode(False), torch.enable_grad():
            hidden = self.critic.encode(batch.features, batch.mates)
            if self.critic.lstm:
                hidden = torch.stack(
                    [self.critic.lstm(each, batch.past(1 + n)) for n, each in enumerate(hidden)]
                )
            values, baselines = self.critic.forward(hidden, batch.mates)
            clipped = batch.baselines + (baselines - batch.baselines).clamp(-rates.epsilon, rates.epsilon)
            baseline_loss = torch.maximum(
                *((each - batch.returns).square() for each in (baselines, clipped))
            ).mean()
            loss = (values - batch.returns).square().mean()
            self.critic.zero_grad(set_to_none=False)
            (0.5 * loss + 0.25 * baseline_loss).backward()
        return loss.detach(), baseline_loss.detach()
