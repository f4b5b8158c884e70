"""Soft actor-critic (Haarnoja et al., 2018), also for discrete actions (Christodoulou, 2019)."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.algorithms.off_policy.base import OffPolicyLearner
from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.networks.adam import Adam, polyak_update
from sparring.networks.body import NetworkBody
from sparring.networks.critic import Critic
from sparring.networks.devices import work_of
from sparring.networks.lstm import RecurrentState
from sparring.networks.state import State
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.reward_signals.base import Transitions
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.sequences import sequence_rows, sequence_sizes
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import SacSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array

_BRANCH_ENTROPY = 0.2  # the target entropy of a branch, as a share of its greatest
_REFILL = 0.1  # the share of a lost buffer that a resumed run gathers again before it learns


class SacBatch(NamedTuple):
    """B steps, which with memory lie in sequences."""

    features: Tensor  # [B, inputs]
    actions: Tensor  # [B, continuous + choices], from `join_actions`
    action_masks: Tensor  # [B, choices]
    rewards: Tensor  # [B, signals]
    discounts: Tensor  # [B, signals]: gamma, or 0 after an episode's end
    next_features: Tensor  # [B, inputs]
    noise: Tensor  # [B, continuous], for the actor's new samples
    state: RecurrentState | None = None  # the actor's


class SacCritics(nn.Module):
    """The state-value network, the twin Q-networks, and the entropy coefficients."""

    def __init__(
        self, spec: BehaviorSpec, settings: BehaviorSettings, init_entcoef: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        network, signals, actions = settings.network_settings, len(settings.reward_signals), spec.actions
        self.value = Critic(NetworkBody(spec, network, rng), rng, signals=signals)
        self.q1, self.q2 = (
            Critic(NetworkBody(spec, network, rng, actions.continuous), rng, max(actions.choices, 1), signals)
            for _ in range(2)
        )
        count = bool(actions.continuous) + len(actions.branches)
        self.log_alpha = nn.Parameter(torch.full((count,), math.log(max(init_entcoef, 1e-20))))
        """One for all the continuous actions together, and one for each branch."""


class SAC(OffPolicyLearner):
    """Learns the values of actions from stored steps, and an actor that seeks both value and entropy."""

    settings_type = SacSettings
    hyperparameters: SacSettings
    policy: ActorPolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        config, actions = self.hyperparameters, spec.actions
        critics = self.critics = SacCritics(spec, settings, config.init_entcoef, resources.rng).to(
            resources.device
        )
        self.target = copy.deepcopy(critics.value).requires_grad_(False)
        self.actor_optimizer = Adam(self.policy.actor.parameters(), config.max_grad_norm)
        self.critic_optimizer = Adam(
            nn.ModuleList([critics.value, critics]).parameters(), config.max_grad_norm
        )
        self._target_pair = list(self.target.parameters()), list(critics.value.parameters())
        self.reward_signals = RewardSignals(self.policy, settings, resources)
        self.needs_terminal_observations = self.reward_signals.needs_terminal_observations
        self._cloning = settings.behavioral_cloning and BehavioralCloning(
            self.policy, self.actor_optimizer.with_own_moments(), resources.rng
        )
        targets = [-actions.continuous] * bool(actions.continuous)
        targets += [_BRANCH_ENTROPY * math.log(size) for size in actions.branches]  # type: ignore[misc]
        self._target_entropies = self.policy.tensor(np.array(targets, np.float32))
        self.work, self._signal_steps_owed = work_of(critics) + work_of(self.policy.actor), 0.0
        self._wait_for_refill(0)

    def losses(self, batch: SacBatch) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Return the actor's loss, that of the critics and the entropy coefficients, and stats."""
        critics, spec = self.critics, self.spec.actions
        alpha, branches = critics.log_alpha.detach().exp(), max(len(spec.branches), 1)
        # Critics do not run while agents act, so they begin each sequence with no memory.
        state = batch.state and batch.state._replace(memory=torch.zeros_like(batch.state.memory))

        def q_values(critic: Critic, continuous: Tensor) -> Tensor:
            """[B, signals, choices], or [B, signals, 1] without discrete actions."""
            values = critic.forward(batch.features, state, continuous if spec.continuous else None)
            return values.unflatten(1, (batch.rewards.shape[1], -1))

        def weighted(values: Tensor, weights: Tensor) -> Tensor:
            """Sum Q-values over the choices, by weights [B, choices], to [B, signals]."""
            return (values * weights[:, None]).sum(dim=2) if spec.branches else values.squeeze(2)

        # Q(s, a) learns r + gamma V_target(s'). With several branches, Q is their mean.
        with torch.no_grad():
            q_targets = torch.addcmul(batch.rewards, batch.discounts, self._next_values(batch, state))
        taken, chosen = batch.actions.split([spec.continuous, spec.choices], dim=1)
        q1, q2 = q_values(critics.q1, taken), q_values(critics.q2, taken)
        q1_error = functional.mse_loss(weighted(q1, chosen / branches), q_targets)
        q2_error = functional.mse_loss(weighted(q2, chosen / branches), q_targets)

        # The actor maximises Q1 + alpha x entropy: through a sample, and for choices by their probabilities.
        distribution = self.policy.actor.forward(batch.features, batch.action_masks, batch.state)
        entropies, q1, q2 = distribution.branch_entropies(), q1.detach(), q2.detach()
        if spec.continuous:
            sampled, log_prob = distribution.tanh_sample(batch.noise)
            entropies, q1 = [-log_prob, *entropies], q_values(critics.q1, sampled)
            with torch.no_grad():
                q2 = q_values(critics.q2, sampled)
        entropy = torch.cat(entropies, dim=1)  # [B, as many as log_alpha]
        probabilities = torch.cat([chosen[:, :0], *distribution.branches], dim=1).exp()
        expected_q1 = weighted(q1, probabilities)
        policy_loss = -(expected_q1.mean() + entropy.mean(dim=0) @ alpha)

        # V(s) learns min(Q1, Q2) + alpha x entropy, with the branches averaged.
        with torch.no_grad():
            bonuses = entropy * alpha
            bonuses[:, bool(spec.continuous) :] /= branches
            value_targets = torch.minimum(expected_q1, weighted(q2, probabilities)) / branches
            value_targets += bonuses.sum(dim=1, keepdim=True)
        values = critics.value.forward(batch.features, state)
        value_error = functional.mse_loss(values, value_targets)

        # Alpha rises while the entropy is below its target, and falls while it is above.
        alpha_loss = critics.log_alpha @ (entropy.detach().mean(dim=0) - self._target_entropies)

        errors = {"Losses/Value Loss": value_error, "Losses/Q1 Loss": q1_error, "Losses/Q2 Loss": q2_error}
        stats = {tag: 0.5 * error.detach() for tag, error in errors.items()}
        stats["Losses/Policy Loss"] = policy_loss.detach()
        stats[f"Policy/{self.reward_signals.names[0].capitalize()} Value Estimate"] = values.detach()[:, 0]
        return policy_loss, 0.5 * (value_error + q1_error + q2_error) + alpha_loss, stats

    def gradient_step(self, batch: dict[str, Any], learning_rate: float) -> dict[str, Tensor]:
        """Take one step for all networks, and move the target toward the value network."""
        actor_loss, critic_loss, stats = self.losses(SacBatch(**batch))
        # The actor goes first, since its gradient passes through Q1 as it was.
        stats["Policy/Gradient Norm"] = self.actor_optimizer.minimize(actor_loss, learning_rate)
        stats["Policy/Critic Gradient Norm"] = self.critic_optimizer.minimize(critic_loss, learning_rate)
        polyak_update(*self._target_pair, self.hyperparameters.tau)
        return stats

    def _next_values(self, batch: SacBatch, state: RecurrentState | None) -> Tensor:
        body = self.target.body
        if state and body.lstm:  # a sequence of next observations begins after the first observation
            sizes = state.present.sum(dim=1)
            firsts = body.encode(batch.features[sizes.cumsum(0) - sizes])
            state = state._replace(memory=body.lstm.step(firsts, state.memory))
        return self.target.forward(batch.next_features, state)

    def after_gradient_steps(
        self, count: int, progress: float, stopping: Callable[[], bool]
    ) -> dict[str, float]:
        """Update the learned reward signals at their own pace, and clone any demonstrations."""
        config, signals = self.hyperparameters, self.reward_signals
        owed = self._signal_steps_owed + count * config.steps_per_update
        due, self._signal_steps_owed = divmod(owed, config.reward_signal_steps_per_update)
        for _ in range(int(due) if signals.providers else 0):
            signals.update(_transitions(self.replay_buffer.sample(config.batch_size, self.resources.rng)))
            if stopping():
                break
        stats, alpha = signals.pop_stats(), self.critics.log_alpha.detach().exp().tolist()
        if self.spec.actions.continuous:
            stats["Policy/Continuous Entropy Coeff"] = alpha.pop(0)
        if alpha:
            stats["Policy/Discrete Entropy Coeff"] = float(np.mean(alpha))
        if self._cloning:
            stats |= self._cloning.update(self.settings, self.resources, progress, stopping)
        return stats

    def load_checkpoint(self, state: Mapping[str, Array], settings: BehaviorSettings, step: int) -> None:
        """Trained networks would unlearn on a few steps, so they wait for a share of those that they had."""
        super().load_checkpoint(state, settings, step)
        self._wait_for_refill(min(step, self.settings.max_steps, self.hyperparameters.buffer_size))

    def forget_experience(self) -> None:
        """Empty the buffer, and wait as after a resume without one."""
        self._wait_for_refill(self.replay_buffer.size)
        super().forget_experience()

    def _wait_for_refill(self, lost_steps: int) -> None:
        config = self.hyperparameters
        self._learning_starts = max(config.buffer_init_steps, config.batch_size, int(_REFILL * lost_steps))

    def to_replay(self, trajectories: Trajectories) -> ReplaySample:
        """Store transitions with the game's reward. Learned rewards are worked out as they are drawn."""
        transitions = self.reward_signals.transitions(trajectories)
        columns = {
            "actions": transitions.actions,
            "terminated": transitions.terminated,
            "rewards": trajectories.rewards + trajectories.group_rewards,
            "action_masks": trajectories.action_masks,
            "memory": trajectories.outputs.get("memory", np.zeros((trajectories.size, 0), np.float32)),
            "sequence_sizes": sequence_sizes(trajectories.lengths, self.policy.sequence_length),
        }
        return ReplaySample(transitions.observations, transitions.next_observations, columns)

    def to_batch(self, sample: ReplaySample) -> dict[str, Array]:
        """Return the arrays of a `SacBatch`, normalised and rewarded as of now."""
        columns, signals = sample.columns, self.reward_signals
        return {
            "features": self.policy.normalize(sample.observations.features()),
            "actions": columns["actions"],
            "action_masks": columns["action_masks"],
            "rewards": signals.rewards(columns["rewards"], _transitions(sample)),
            "discounts": signals.gammas * signals.continues(columns["terminated"]),
            "next_features": self.policy.normalize(sample.next_observations.features()),
            "noise": self.resources.rng.standard_normal(
                (len(sample.observations), self.spec.actions.continuous), np.float32
            ),
        }

    def minibatches(self, count: int) -> Iterator[dict[str, Any]]:
        """With memory, draw whole sequences. The ring overwrites a sequence's first row first."""
        if not self.policy.memory_size:
            yield from super().minibatches(count)
            return
        buffer, tensor = self.replay_buffer, self.policy.tensor
        ids = buffer.newest(buffer.size)
        shape = count, self.hyperparameters.batch_size // self.policy.sequence_length
        for starts in self.resources.rng.choice(ids[buffer.at("sequence_sizes", ids) > 0], shape):
            rows, present = sequence_rows(starts, buffer.at("sequence_sizes", starts))
            arrays = self.to_batch(buffer.take(rows))
            state = RecurrentState(tensor(present), tensor(buffer.at("memory", starts)))
            yield {name: tensor(values) for name, values in arrays.items()} | {"state": state}

    def replay_state(self) -> State | None:
        """Return the buffer, if `save_replay_buffer` asks for it."""
        return self.replay_buffer.state() if self.traits.saves_replay_buffer else None

    def load_replay_state(self, state: Mapping[str, Array]) -> None:
        """Take what `replay_state` returned. `sequence_length` may have been lowered since."""
        sizes = np.minimum(state["sequence_sizes"], self.policy.sequence_length)
        self.replay_buffer.load_state({**state, "sequence_sizes": sizes}, self.spec)

    def saved_parts(self) -> Mapping[str, Any]:
        """Return the critics, the target, the optimizers and the learned reward signals."""
        return {
            "critics": self.critics,
            "target": self.target,
            "actor_optimizer": self.actor_optimizer,
            "critic_optimizer": self.critic_optimizer,
            "reward_signals": self.reward_signals,
            **({"cloning_optimizer": self._cloning.optimizer} if self._cloning else {}),
        }


def _transitions(sample: ReplaySample) -> Transitions:
    columns = sample.columns
    return Transitions(
        sample.observations, columns["actions"], sample.next_observations, columns["terminated"]
    )
