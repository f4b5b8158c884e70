"""Deep Q-learning (Mnih et al., 2015), with double Q (van Hasselt et al., 2016) and n-step targets."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sparring.algorithms.off_policy.base import OffPolicyLearner
from sparring.algorithms.q_learning import EpsilonGreedy, QSchedule, n_step_transitions, require_choices
from sparring.export.graph import FORBIDDEN, ActionNodes, Graph
from sparring.networks.adam import Adam, polyak_update
from sparring.networks.body import NetworkBody
from sparring.networks.critic import Critic
from sparring.networks.devices import work_of
from sparring.networks.layers import to_array
from sparring.networks.state import State, load_module, module_state, part_of
from sparring.policies.base import Resources
from sparring.policies.vector_policy import GreedyPolicy
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import DqnSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Floats


class QNetworkPolicy(GreedyPolicy):
    """A network with one value for each choice."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        require_choices(spec.actions)
        super().__init__(spec, normalize=settings.network_settings.normalize)
        self._device = resources.device
        self.network = Critic(
            NetworkBody(spec, settings.network_settings, resources.rng), resources.rng, spec.actions.choices
        )
        self.network.to(self._device)

    @torch.inference_mode()
    def outputs(self, features: Floats) -> tuple[Floats, Floats]:
        """The scores are the values."""
        return features[:, :0], to_array(self.network.forward(torch.from_numpy(features).to(self._device)))

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the network."""
        values = self.network.export(graph, self.export_normalize(graph, vectors))
        return ActionNodes(logits=graph.mask(values, masks))

    def weights(self) -> dict[str, State]:
        """Return the network's."""
        return {"network": module_state(self.network)}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the network's."""
        load_module(self.network, part_of(state, "network"))


class DQN(OffPolicyLearner):
    """Moves each Q-value toward its rewards plus the target network's estimate of what follows them."""

    settings_type, policy_type = DqnSettings, QNetworkPolicy
    hyperparameters: DqnSettings
    policy: QNetworkPolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.target = copy.deepcopy(self.policy.network)
        self.optimizer = Adam(self.policy.network.parameters(), self.hyperparameters.max_grad_norm)
        self.work = work_of(self.target)
        self._schedule = QSchedule(self.hyperparameters)
        self._epsilon_greedy = EpsilonGreedy(self.policy, self._schedule.epsilon, resources.rng)
        self._target_age = 0.0  # in steps played

    @property
    def exploration_policy(self) -> EpsilonGreedy:
        """The policy, with random actions mixed in."""
        return self._epsilon_greedy

    def set_progress(self, progress: float) -> None:
        """Explore less as the run goes on."""
        self._schedule.progress = progress
        self._epsilon_greedy.chance = self._schedule.epsilon

    def forget_experience(self) -> None:
        """Empty the buffer, and explore again."""
        super().forget_experience()
        self._schedule.restart()

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn at the schedule's rate."""
        return super().update(self._schedule.share(progress), stopping)

    def to_replay(self, trajectories: Trajectories) -> ReplaySample:
        """Store n-step transitions."""
        signal = self.settings.reward_signals["extrinsic"]
        return n_step_transitions(trajectories, self.spec.actions, self.hyperparameters.n_step, signal)

    def to_batch(self, sample: ReplaySample) -> dict[str, Array]:
        """Normalise as of now."""
        return sample.columns | {
            "features": self.policy.normalize(sample.observations.features()),
            "next_features": self.policy.normalize(sample.next_observations.features()),
        }

    @torch.no_grad()
    def next_values(self, features: Tensor, action_masks: Tensor) -> Tensor:
        """Return [B, 1]: the target network's value of the best allowed choice, averaged over the branches.

        With double Q the learning network says which is best, so that the target's errors are not maximised.
        """
        values = self.target.forward(features)
        scores = self.policy.network.forward(features) if self.hyperparameters.double_q else values
        scores = torch.where(action_masks, scores, FORBIDDEN)
        best = [
            values[:, b].gather(1, scores[:, b].argmax(dim=1, keepdim=True))
            for b in self.spec.actions.branch_slices
        ]
        return best[0] if len(best) == 1 else torch.stack(best).mean(dim=0)

    def gradient_step(self, batch: dict[str, Any], learning_rate: float) -> dict[str, Tensor]:
        """Take one step against the squared error. Huber's loss would make light of rare deaths."""
        config, network = self.hyperparameters, self.policy.network
        next_values = self.next_values(batch["next_features"], batch["next_action_masks"])
        targets = torch.addcmul(batch["returns"], batch["discounts"], next_values)
        values = network.forward(batch["features"]).gather(1, batch["choices"])
        loss = functional.mse_loss(values, targets.expand_as(values))
        norm = self.optimizer.minimize(loss, learning_rate)

        self._target_age += config.steps_per_update
        if self._target_age >= config.target_update_interval:
            self._target_age %= config.target_update_interval
            polyak_update(self.target.parameters(), network.parameters(), config.tau)
        return {
            "Losses/Value Loss": loss.detach(),
            "Policy/Extrinsic Value Estimate": values.detach(),
            "Policy/Gradient Norm": norm,
        }

    def saved_parts(self) -> Mapping[str, Any]:
        """Return the target network and the optimizer."""
        return {"target": self.target, "optimizer": self.optimizer}
