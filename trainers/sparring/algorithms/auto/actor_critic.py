"""The networks of `auto`, their targets and losses, and one gradient step."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.auto.augmentation import RandomShifts
from sparring.algorithms.auto.critics import TWINS, TwinCritics
from sparring.algorithms.auto.entropy import EntropyCoefficients
from sparring.algorithms.auto.policy import AutoPolicy
from sparring.algorithms.auto.replay import GROUP_HEAD, Sample
from sparring.algorithms.auto.schedule import Schedule
from sparring.algorithms.auto.teacher import Teacher
from sparring.algorithms.auto.tuning import TUNING
from sparring.algorithms.auto.variance import ErrorVariance, inverse_weights
from sparring.algorithms.base import Learner
from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.networks.lstm import RecurrentState
from sparring.networks.soap import Soap
from sparring.policies.base import Resources
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.observations import Observations
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import AutoSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Floats

Stats = dict[str, Tensor]


class Minibatch(NamedTuple):
    """B steps, which with memory lie in sequences."""

    features: Tensor  # [B, inputs], normalised
    actions: Tensor  # [B, continuous + choices]
    action_masks: Tensor  # [B, choices]
    targets: Tensor  # [B, heads], normalised
    noise: Tensor  # [B, continuous], for the actor's new samples
    state: RecurrentState | None = None


class ActorCritic(Learner):
    """Trains an actor of its own. The policy that plays is its moving average, which is steadier."""

    settings_type = AutoSettings
    policy_type = AutoPolicy
    hyperparameters: AutoSettings
    policy: AutoPolicy
    _is_cycling = False

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        chosen = max(resources.batch_size or TUNING.batch_sizes[0], self.policy.sequence_length)
        self.batch_size = self.hyperparameters.batch_size or chosen
        rng, trained = resources.rng, copy.copy(self.policy)
        self.actor = trained.actor = copy.deepcopy(self.policy.actor)
        self.actor.temperature, body = 1, self.actor.body
        self.reward_signals = RewardSignals(self.policy, settings, resources)
        self.needs_terminal_observations = self.reward_signals.needs_terminal_observations
        inputs, heads = body.encoder.width + body.width * bool(body.lstm), self.value_heads(settings)
        self.critics = TwinCritics(inputs, spec.actions, len(heads), settings.network_settings, rng)
        self.target = copy.deepcopy(self.critics.to(resources.device)).requires_grad_(False)
        self.variance = ErrorVariance(settings.network_settings.hidden_units).to(resources.device)
        self._make_optimizers()
        self._shifts, self._step = RandomShifts(spec, rng), 0
        self.alphas = EntropyCoefficients(spec.actions).to(resources.device)
        self._teacher = Teacher(settings, resources, BehavioralCloning(trained, self.actor_optimizer, rng))
        self._game_heads = [n for n, name in enumerate(heads) if name in ("extrinsic", "group")]

    def _make_optimizers(self) -> None:
        """The critics train the encoder, and the actor only reads it, as in DrQ-v2."""
        encoding, most_norm = list(self.actor.body.encoder.parameters()), self.hyperparameters.max_grad_norm
        own = [each for each in self.actor.parameters() if all(each is not other for other in encoding)]
        self.actor_optimizer = Soap(own, most_norm)
        of_critics = [*self.critics.parameters(), *self.variance.parameters(), *encoding]
        self.critic_optimizer = Soap(of_critics, most_norm, [(self.critics.weights[-1], TUNING.output_boost)])

    def _add_inputs(self, count: int) -> None:
        self.actor.body.set_appended_inputs(count)
        self.critics.add_inputs(count)
        self.target.add_inputs(count)
        self._make_optimizers()

    def critic_loss(
        self, states: Tensor, batch: Minibatch, schedule: Schedule
    ) -> tuple[Tensor, Tensor, Stats]:
        """Return both critics' weighted squared error, each step's expected one [B, 1], and stats."""
        taken, chosen = batch.actions.split([self.spec.actions.continuous, self.spec.actions.choices], dim=1)
        hidden = self.critics.hidden(states, taken)
        squares = (self.critics.values(hidden, chosen) - batch.targets).square()  # [twins, B, heads]
        variances, variance_loss = self.variance.forward(hidden, squares[..., :-1].sum(dim=2, keepdim=True))
        loss = (squares * inverse_weights(variances, schedule.variance_power)).sum() / (TWINS * len(states))
        return loss + variance_loss, variances, {"Losses/Value Loss": loss.detach()}

    def actor_loss(
        self, states: Tensor, hidden: Tensor, variances: Tensor, batch: Minibatch, schedule: Schedule
    ) -> tuple[Tensor, Stats]:
        """Return minus the value and entropy of the actor's own actions, by one critic in turn, and stats."""
        continuous, choices, entropies, barrier = self._act(hidden, batch.action_masks, batch.noise)
        values = self.critics.forward(
            states.detach(), continuous, choices, self.actor_optimizer.steps % TWINS
        )
        # In a calm state a small gain is real. Unweighted, entropy would outbid it, and the agent fidget.
        values = values * inverse_weights(variances, schedule.variance_power / 2)
        # Until the game has given any reward, novelty is all there is to seek, unless a teacher leads.
        has_reward = (self.critics.scale[:-1] > 0).float()
        novelty_weight = max(schedule.novelty_weight, 1 - schedule.reward_weight)
        novelty = torch.where(has_reward[:1] > 0, novelty_weight, 1 - schedule.guidance)
        weights = torch.cat([schedule.reward_weight * has_reward, novelty])
        alphas = self.alphas.log_alpha.exp()
        if self._is_cycling:  # the more the opponent's move decides, the more a best reply would overshoot
            alphas = alphas.maximum(TUNING.mixing * variances.mean())
        loss = -(values[0].mean(dim=0) @ weights + entropies @ alphas + TUNING.barrier * alphas[1] * barrier)
        self.alphas.tune(entropies, batch.action_masks, schedule)
        stats = {"Losses/Policy Loss": loss.detach()}
        if schedule.guidance:
            cloning_loss, stats["Losses/Pretraining Loss"] = self._teacher.loss(
                self._step, self.critics.share_of(self._game_heads), self.batch_size
            )
            loss = loss + cloning_loss
        return loss, stats

    @torch.no_grad()
    def targets(self, sample: Sample, features: Tensor) -> Tensor:
        """Return [B, heads]: the next n rewards, plus the lower of the target critics' values after them.

        Unlike SAC's, they leave entropy out: it would pay an agent for putting off the end of an episode.
        """
        values = self._next_values(sample, features, sample.next_observations)
        if sample.own_next_observations is not None:  # only the group's return goes on from a survivor
            own_values = self._next_values(sample, features, sample.own_next_observations)
            values[:, :GROUP_HEAD] = own_values[:, :GROUP_HEAD]
        return torch.addcmul(self.policy.tensor(sample.returns), self.policy.tensor(sample.discounts), values)

    def _next_values(self, sample: Sample, features: Tensor, next_observations: Observations) -> Tensor:
        tensor, body, sequences, state = self.policy.tensor, self.actor.body, sample.sequences, None
        if sequences and body.lstm:  # a sequence of next observations begins after the first observation
            present = tensor(sequences.present)
            firsts = body.encode(features[present.sum(dim=1).cumsum(0) - present.sum(dim=1)])
            state = RecurrentState(present, body.lstm.step(firsts, tensor(sequences.memory)))
        states, hidden = self._represent(self._features(next_observations, sample.next_memory), state)
        continuous, choices, *_ = self._act(
            hidden, tensor(sample.next_action_masks), self._noise(len(states))
        )
        values = self.target.denormalize(self.target.forward(states, continuous, choices).amin(dim=0))
        return values[tensor(sequences.last_rows)] if sequences else values

    def gradient_step(self, batch: Minibatch, schedule: Schedule) -> list[Stats]:
        """Step the critics, and every second time the actor. An LSTM learns from both, every time."""
        has_actors_turn = batch.state is not None or self.critic_optimizer.steps % 2 == 1
        states, hidden = self._represent(batch.features, batch.state, with_hidden=has_actors_turn)
        loss, variances, critic_stats = self.critic_loss(states, batch, schedule)
        actor_stats: Stats = {}
        if has_actors_turn:
            actor_loss, actor_stats = self.actor_loss(states, hidden, variances, batch, schedule)
            loss = loss + actor_loss
        loss.backward()
        self.critic_optimizer.weight_decay = self.actor_optimizer.weight_decay = schedule.weight_decay
        critic_stats["Policy/Critic Gradient Norm"] = self.critic_optimizer.step(schedule.learning_rate)
        if has_actors_turn:
            actor_stats["Policy/Gradient Norm"] = self.actor_optimizer.step(
                schedule.learning_rate * schedule.actor_share
            )
        return [critic_stats, actor_stats]

    def _represent(
        self, features: Tensor, state: RecurrentState | None, *, with_hidden: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Return the critics' input, and the output of the actor's body."""
        body = self.actor.body
        encoded = body.encoder.forward(features)
        if state and body.lstm:
            hidden = body.lstm.forward(body.from_encoded(encoded), state)
            return torch.cat([encoded, hidden], dim=1), hidden
        return encoded, body.from_encoded(encoded.detach()) if with_hidden else encoded

    def _features(self, observations: Observations, memory: Floats | None) -> Tensor:
        return self._shifts(self.policy.tensor(self.policy.inputs_from(observations.features(), memory)))

    def _act(self, hidden: Tensor, action_masks: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        """Return sampled continuous actions, each choice's probability, and the mean entropies [2] of both.

        Last comes the choices' mean log-probability. Unlike entropy, it can revive one that is never taken.
        """
        distribution, continuous, choices = self.actor.distribution(hidden, action_masks), noise, noise[:, :0]
        *entropies, barrier = [hidden.new_zeros(())] * 3
        if distribution.mean is not None:
            continuous, log_probs = distribution.tanh_sample(noise)
            entropies[0] = -log_probs.mean()
        if distribution.branches:
            log_chances = torch.cat(distribution.branches, dim=1)
            choices = log_chances.exp()
            entropies[1] = -(choices * log_chances).sum() / len(hidden)
            barrier = torch.where(action_masks, log_chances, 0).mean()
        return continuous, choices, torch.stack(entropies), barrier

    def _noise(self, rows: int) -> Tensor:
        shape = rows, self.spec.actions.continuous
        return self.policy.tensor(self.resources.rng.standard_normal(shape, np.float32))

    @staticmethod
    def value_heads(settings: BehaviorSettings) -> list[str]:
        """Two heads of its own follow those of the config."""
        return [*sorted(settings.reward_signals), "group", "novelty"]

    def value_head_axes(self) -> dict[str, int]:
        """Return those of both sets of critics."""
        axes = self.critics.head_axes().items()
        return {f"{part}.{key}": axis for part in ("critics", "target") for key, axis in axes}
