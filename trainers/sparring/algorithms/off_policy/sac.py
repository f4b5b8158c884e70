"""Soft actor-critic (Haarnoja et al., 2018), for choices too (Christodoulou, 2019)."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.off_policy.base import OffPolicyLearner
from sparring.networks.body import Body
from sparring.networks.critic import Critic
from sparring.networks.layers import Tape
from sparring.networks.lstm import RecurrentState
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.reward_signals.base import Transitions
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.sequences import sequence_rows, sequence_sizes
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import SacSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array

_BRANCH_ENTROPY = 0.2  # the share of its greatest entropy that a branch is held at
_REFILL = 0.1  # of the steps that it had stored, before a run that lost them learns again
_SIZES = -1  # the stored column that has each sequence's size at its first row


class Batch(NamedTuple):
    """B steps, which with memory lie in S sequences."""

    features: Tensor  # [B, inputs]
    actions: Tensor  # [B, continuous + choices], in the game's units
    next_features: Tensor  # [B, inputs]
    rewards: Tensor  # [B, signals]
    discounts: Tensor  # [B, signals]: gamma, or 0 after an end
    allowed: Tensor  # [B, choices]
    noise: Tensor  # [B, continuous]
    past: RecurrentState | None = None


class Critics(nn.Module):
    """The networks of ML-Agents' SAC, and how much each kind of entropy is worth."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, rng: np.random.Generator) -> None:
        super().__init__()
        network, signals, actions = settings.network_settings, len(settings.reward_signals), spec.actions
        self.value = Critic(Body(spec, network, rng), rng, signals=signals)
        self.first, self.second = (
            Critic(Body(spec, network, rng, actions.continuous), rng, max(actions.choices, 1), signals)
            for _ in range(2)
        )
        assert isinstance(settings.hyperparameters, SacSettings)
        first_price = math.log(max(settings.hyperparameters.init_entcoef, 1e-20))
        self.log_prices = nn.Parameter(
            torch.full((bool(actions.continuous) + len(actions.branches),), first_price)
        )
        """Of the continuous actions' entropy together, and of each branch's."""


class Sac(OffPolicyLearner):
    """Learns the values of actions from stored steps, and an actor that seeks both value and entropy."""

    policy: ActorPolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        assert isinstance(settings.hyperparameters, SacSettings)
        self._settings, actions = settings.hyperparameters, spec.actions
        self.policy = ActorPolicy(spec, settings, resources)
        self.critics = Critics(spec, settings, resources.rng).to(resources.device)
        self.target = copy.deepcopy(self.critics.value)
        self._target_values = nn.utils.parameters_to_vector(self.target.parameters()).detach()
        nn.utils.vector_to_parameters(self._target_values, self.target.parameters())
        everything = nn.ModuleList([self.critics.value, self.critics, self.policy.actor])
        super().__init__(everything, torch.no_grad, self._settings, resources)
        self.aids = RewardSignals(self.policy, self.optimizer, settings, resources)
        self._actor_parameters = [each for each in self.policy.actor.parameters() if each.numel()]
        aims = [-actions.continuous] * bool(actions.continuous) + [
            _BRANCH_ENTROPY * math.log(n) for n in actions.branches
        ]
        self._entropy_aims = self.policy.tensor(np.array(aims, np.float32))
        self._max_steps, self._signal_steps_owed = settings.max_steps, 0.0
        self._least_stored = max(self._least_stored, self._settings.batch_size)
        self._prices = {"Continuous": slice(1)} if actions.continuous else {}
        self._prices |= {"Discrete": slice(len(self._prices), None)} if actions.branches else {}
        self.tags = (
            *(f"Losses/{name} Loss" for name in ("Policy", "Value", "Q1", "Q2")),
            f"Policy/{self.aids.names[0].capitalize()} Value Estimate",
            *(f"Policy/{kind} Entropy Coeff" for kind in self._prices),
        )

    def set_progress(self, progress: float) -> None:
        """Trained networks would unlearn on the first few steps of an empty store."""
        if self.replay.size == self._fresh_steps == 0:
            stored = min(progress * self._max_steps, self._settings.buffer_size)
            self._least_stored = max(self._least_stored, int(_REFILL * stored))

    def rows(self, experience: Trajectories) -> Sequence[Array]:
        """Store `Transitions`, the game's reward, the masks, the actor's memory and the sequences' sizes."""
        return (
            *self.aids.moves(experience),
            experience.rewards + experience.group_rewards,
            experience.allowed,
            experience.record.get("memory", np.zeros((experience.size, 0), np.float32)),
            sequence_sizes(experience.lengths, self.policy.sequence_length),
        )

    def prepare(self, columns: list[Array]) -> Sequence[Array]:
        """Normalise, and let the reward signals pay, as of now."""
        moves, (extrinsic, allowed) = Transitions(*columns[:4]), columns[4:6]
        return (
            self.policy.scale(moves.features),
            moves.actions,
            self.policy.scale(moves.next_features),
            self.aids.rewards(extrinsic, moves),
            self.aids.gammas * self.aids.goes_on(moves.ended),
            allowed,
            self._resources.rng.standard_normal(
                (len(allowed), self.policy.spec.actions.continuous), np.float32
            ),
        )

    def batches(self, count: int) -> Iterator[Sequence[Tensor]]:
        """With memory, draw whole sequences. The ring overwrites a sequence's first row first."""
        if not self.policy.memory_size:
            yield from super().batches(count)
            return
        sizes, tensor = self.replay.column(_SIZES), self.policy.tensor
        shape = count, self._settings.batch_size // self.policy.sequence_length
        for starts in self._resources.rng.choice(sizes.nonzero()[0], shape):
            rows, present = sequence_rows(starts, sizes[starts])
            columns = self.prepare(self.replay.take(rows))
            yield *map(tensor, columns), tensor(present), tensor(self.replay.column(_SIZES - 1)[starts])

    def learn(self, batch: Sequence[Tensor], learning_rate: float) -> Sequence[Tensor]:
        """Take one step for all networks, and move the target toward the value network."""
        steps = Batch._make([*batch[:7], RecurrentState(*batch[7:]) if self.policy.memory_size else None])
        # Critics do not run while acting, so each begins a sequence with no memory.
        blank = steps.past and steps.past._replace(memory=torch.zeros_like(steps.past.memory))
        critics, count = self.critics, self.policy.spec.actions.continuous
        targets = torch.addcmul(steps.rewards, steps.discounts, self._next_values(steps, blank))
        first_loss, first = self._teach_action_values(critics.first, steps, blank, targets)
        second_loss, second = self._teach_action_values(critics.second, steps, blank, targets)

        prices = critics.log_prices.exp()
        actor_loss, entropies, worth = self._teach_actor(steps, blank, prices, first, second)
        # Values are means over the branches, and so is the branches' bonus.
        bonuses, branches = entropies * prices, len(self.policy.spec.actions.branches)
        bonuses[:, bool(count) :] /= max(branches, 1)
        tape: Tape = []
        values = critics.value.record(steps.features, tape, blank)
        errors = values - worth - bonuses.sum(dim=1, keepdim=True)
        critics.value.learn(errors / errors.numel(), tape)
        assert critics.log_prices.grad is not None
        torch.mul(prices, entropies.mean(dim=0) - self._entropy_aims, out=critics.log_prices.grad)

        self.optimizer.step(learning_rate)
        self._target_values.lerp_(self.optimizer.values[: len(self._target_values)], self._settings.tau)
        losses = actor_loss, 0.5 * errors.square_().mean(), first_loss, second_loss
        return *losses, values[:, 0].mean(), *(prices[part] for part in self._prices.values())

    def _next_values(self, steps: Batch, blank: RecurrentState | None) -> Tensor:
        body = self.target.body
        if blank and body.lstm:  # a sequence of next observations begins after the first observation
            sizes = blank.present.sum(dim=1)
            firsts = body.encode(steps.features[sizes.cumsum(0) - sizes])
            blank = blank._replace(memory=body.lstm.step(firsts, blank.memory))
        return self.target.forward(steps.next_features, blank)

    def _by_signal(self, values: Tensor) -> Tensor:
        """[B, signals x outputs] to [B, signals, outputs]."""
        return values.unflatten(1, (len(self.aids.names), -1))

    def _teach_action_values(
        self, critic: Critic, steps: Batch, blank: RecurrentState | None, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Write one critic's gradients. Return its loss, and its values [B, signals, outputs]."""
        actions = self.policy.spec.actions
        continuous, chosen = steps.actions.split([actions.continuous, actions.choices], dim=1)
        tape: Tape = []
        values = self._by_signal(
            critic.record(steps.features, tape, blank, continuous if actions.continuous else None)
        )
        shares = chosen[:, None] / len(actions.branches) if actions.branches else 1.0
        errors = (values * shares).sum(dim=2) - targets
        critic.learn((errors[..., None] * (shares / errors.numel())).flatten(1), tape)
        return 0.5 * errors.square_().mean(), values

    def _teach_actor(
        self, steps: Batch, blank: RecurrentState | None, prices: Tensor, first: Tensor, second: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Write its gradients. Return its loss, its entropies [B, prices], and its worth [B, signals]."""
        actor, entropies = self.policy.actor, []
        with torch.enable_grad():
            distribution = actor.forward(actor.body.forward(steps.features, steps.past), steps.allowed)
            if distribution.mean is not None:
                sampled, log_probability = distribution.squashed(steps.noise)
                entropies.append(-log_probability)
                first = self._by_signal(self.critics.first.forward(steps.features, blank, sampled))
            chances = [branch.exp() for branch in distribution.branches]
            entropies += [
                -(p * log_p).sum(1, keepdim=True)
                for p, log_p in zip(chances, distribution.branches, strict=True)
            ]
            weights = torch.cat(chances, dim=1)[:, None] if chances else 1.0
            entropy, gain = torch.cat(entropies, dim=1), (first * weights).sum(dim=2)
            loss = -(gain.mean() + (entropy @ prices).mean())
            for parameter, gradient in zip(
                self._actor_parameters, torch.autograd.grad(loss, self._actor_parameters), strict=True
            ):
                assert parameter.grad is not None
                parameter.grad.copy_(gradient)
        if distribution.mean is not None:
            second = self._by_signal(self.critics.second.forward(steps.features, blank, sampled))
        worth = torch.minimum(gain, (second * weights).sum(dim=2)) / max(len(chances), 1)
        return loss.detach(), entropy.detach(), worth

    def conclude(self, steps: float, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Give the reward signals their own share of updates, and clone."""
        own = self._settings
        count, self._signal_steps_owed = divmod(
            self._signal_steps_owed + steps, own.reward_signal_steps_per_update
        )
        for _ in range(int(count) if self.aids.signals else 0):
            self.aids.learn(Transitions(*self.replay.sample(own.batch_size, self._resources.rng)[:4]))
            if stopping():
                break
        return self.aids.conclude(progress, stopping)

    def replay_state(self) -> State | None:
        """Return the store, if `save_replay_buffer` asks for it."""
        if not (self._settings.save_replay_buffer and self.replay.size):
            return None
        return {str(index): column for index, column in enumerate(self.replay.oldest_first())}

    def load_replay_state(self, state: Mapping[str, Array]) -> None:
        """Take what `replay_state` returned."""
        columns = [state[str(index)] for index in range(len(state))]
        columns[_SIZES] = np.minimum(columns[_SIZES], self.policy.sequence_length)
        self.replay.add(columns)

    def state(self) -> State:
        """Return the critics with the entropies' prices, the target, the moments and the aids."""
        parts = {"critics": module_state(self.critics), "target": module_state(self.target)}
        return nest(**parts, optimizer=self.optimizer.state(), aids=self.aids.state())

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        load_module(self.critics, part_of(state, "critics"))
        load_module(self.target, part_of(state, "target"))
        self.optimizer.load_state(part_of(state, "optimizer"))
        self.aids.load_state(part_of(state, "aids"))
