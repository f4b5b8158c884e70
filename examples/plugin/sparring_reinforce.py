"""REINFORCE (Williams, 1992) as a plugin: `sparring learn --mock match --set trainer_type=reinforce`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sparring.algorithms.base import Learner
from sparring.algorithms.on_policy.rollout_buffer import compute_gae
from sparring.networks.adam import Adam
from sparring.policies.base import Resources
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import Hyperparameters
from sparring.settings.values import Amount, Size
from sparring_bridge import BehaviorSpec


class ReinforceSettings(Hyperparameters):
    """The keys of the config's `hyperparameters` block, with their defaults."""

    title = "the hyperparameters of reinforce"
    is_stochastic = True

    learning_rate: Amount = 2e-3
    steps_per_batch: Size = 512


class Reinforce(Learner):
    """Makes the actions that were followed by a high return more likely. It uses the usual actor."""

    settings_type = ReinforceSettings

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.optimizer = Adam(self.policy.actor.parameters())
        self._trajectories: list[Trajectories] = []

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Keep trajectories for the next update."""
        self.policy.update_normalization(trajectories.observations)
        self._trajectories.append(trajectories)

    @property
    def is_ready(self) -> bool:
        """Whether a batch has come together."""
        return sum(each.size for each in self._trajectories) >= self.hyperparameters.steps_per_batch

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Take one step along the policy gradient."""
        batch, self._trajectories = Trajectories.concatenate(self._trajectories), []
        signal, tensor = self.settings.reward_signals["extrinsic"], self.policy.tensor
        rewards = signal.strength * (batch.rewards + batch.group_rewards)
        # With all values 0 and lambda 1, GAE gives the plain discounted returns.
        no_values, no_final_values = np.zeros(batch.size), np.zeros(len(batch.lengths))
        returns = compute_gae(rewards, no_values, no_final_values, batch.lengths, signal.gamma, lambd=1)
        advantages = tensor((returns - returns.mean()).astype(np.float32))

        distribution = self.policy.actor(self.policy.features(batch.observations), tensor(batch.action_masks))
        log_probs = distribution.log_probs(
            tensor(batch.outputs["continuous"]), tensor(batch.outputs["discrete"])
        )
        loss = -(log_probs.sum(dim=1) * advantages).mean()
        self.optimizer.minimize(loss, self.hyperparameters.learning_rate)
        self.policy.version += 1
        return {"Losses/Policy Loss": loss.item()}

    def saved_parts(self) -> Mapping[str, Any]:
        """The policy is saved anyway."""
        return {"optimizer": self.optimizer}
