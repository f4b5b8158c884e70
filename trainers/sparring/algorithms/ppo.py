"""Proximal policy optimisation (Schulman et al., 2017), with the meaning ML-Agents gives each setting."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.actor_policy import ActorPolicy
from sparring.algorithms.interface import Learner, Resources
from sparring.algorithms.schedules import scheduled
from sparring.experience import Experience
from sparring.networks.adam import FlatAdam
from sparring.networks.critic import Critic
from sparring.networks.devices import threads, threads_for
from sparring.networks.layers import Tape, to_array
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.settings import BehaviorSettings, PpoSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Floats, Ints

_CRITIC_ROWS = 2048  # at a time, so that a large buffer needs no more memory than its observations


class Batch(NamedTuple):
    """B decisions, ready to learn from."""

    features: Tensor  # [B, inputs]
    allowed: Tensor  # [B, choices]
    continuous: Tensor  # [B, continuous], before clipping
    discrete: Tensor  # [B, branches]
    log_probabilities: Tensor  # [B, continuous + branches], when the action was taken
    advantages: Tensor  # [B, 1], normalised over the buffer
    returns: Tensor  # [B, 1]


class Rates(NamedTuple):
    """The settings that have a schedule."""

    learning_rate: float
    epsilon: float
    beta: float

    @classmethod
    def at(cls, settings: PpoSettings, progress: float) -> Rates:
        """A linear schedule runs from the setting to a fixed last value, which ML-Agents chose."""
        return cls(
            scheduled(settings.learning_rate, settings.learning_rate_schedule, progress),
            scheduled(settings.epsilon, settings.epsilon_schedule, progress, last=0.1),
            scheduled(settings.beta, settings.beta_schedule, progress, last=1e-5),
        )


def estimate_advantages(
    rewards: Floats, values: Floats, final_values: Floats, lengths: Ints, gamma: float, lambd: float
) -> Floats:
    """Generalised advantage estimation, for trajectories that lie end to end in [N].

    `final_values` [trajectories] is what each one's last state is worth: 0 after a real end.
    """
    last_rows = np.cumsum(lengths) - 1
    next_values = np.roll(values, -1)
    next_values[last_rows] = final_values
    advantages = rewards + gamma * next_values.astype(np.float64) - values
    # Each pass doubles how far ahead a row has summed, so the longest trajectory takes log2 passes.
    carry, span = np.full(len(rewards), gamma * lambd), 1
    carry[last_rows] = 0
    while span < lengths.max():
        advantages[:-span] += carry[:-span] * advantages[span:]
        carry[:-span] *= carry[span:].copy()
        span *= 2
    return advantages


def policy_loss(batch: Batch, log_probabilities: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """Return the clipped surrogate loss, and its gradient by the log-probabilities."""
    ratios = (log_probabilities - batch.log_probabilities).exp_()
    gains, clipped_gains = (
        ratios * batch.advantages,
        ratios.clamp(1 - epsilon, 1 + epsilon) * batch.advantages,
    )
    loss = torch.minimum(gains, clipped_gains).mean().neg_()
    return loss, gains.masked_fill_(gains > clipped_gains, 0).div_(-gains.numel())


def value_loss(batch: Batch, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the critic's squared error, and half its gradient: ML-Agents weighs this loss by a half.

    Its source seems to clip this loss too, but it stores the returns over the old values, so the clip never
    acts. Users' configs were tuned without one.
    """
    errors = values - batch.returns
    return errors.square().mean(), errors.div_(len(errors))


class Ppo(Learner):
    """Gathers more than `buffer_size` steps, learns from them for `num_epoch` passes, and drops them."""

    policy: ActorPolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        assert isinstance(settings.hyperparameters, PpoSettings)
        self._settings, self._signal = settings.hyperparameters, settings.reward_signals["extrinsic"]
        self.policy = ActorPolicy(spec, settings, resources)
        self.critic = Critic(self.policy.inputs, settings.network_settings, resources.rng).to(
            resources.device
        )
        self._optimizer = FlatAdam([*self.policy.actor.parameters(), *self.critic.parameters()])
        self._rng = resources.rng
        self._threads = threads_for(
            self._settings.batch_size * len(self._optimizer.values), resources.threads
        )
        self._buffer: list[Experience] = []
        self._buffered = 0

    def take(self, experience: Experience) -> None:
        """Keep trajectories, and let the normalizer see them."""
        self.policy.notice(experience.observations)
        self._buffer.append(experience)
        self._buffered += experience.size

    @property
    def ready(self) -> bool:
        """Whether the buffer is over its size."""
        return self._buffered > self._settings.buffer_size

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn from the buffer, and empty it."""
        rates, losses = Rates.at(self._settings, progress), []
        with threads(self._threads):
            experience, self._buffer, self._buffered = Experience.join(self._buffer), [], 0
            buffer, mean_value = self._prepare(experience)
            for batch in self._shuffled_batches(buffer):
                losses.append(self.learn(batch, rates))
                if stopping():
                    break
        actor_loss, critic_loss = (
            torch.stack(each).abs().mean().item() for each in zip(*losses, strict=True)
        )
        if not (np.isfinite([actor_loss, critic_loss]).all() and self._optimizer.is_finite()):
            raise experience.overflow(self.policy.spec)
        self.policy.version += 1
        return {
            "Losses/Policy Loss": actor_loss,
            "Losses/Value Loss": critic_loss,
            "Policy/Extrinsic Value Estimate": mean_value,
            "Policy/Learning Rate": rates.learning_rate,
            "Policy/Epsilon": rates.epsilon,
            "Policy/Beta": rates.beta,
        }

    @torch.inference_mode()
    def learn(self, batch: Batch, rates: Rates) -> tuple[Tensor, Tensor]:
        """Take one step against: policy loss + value loss / 2 - beta x entropy. Return the two losses."""
        actor, critic = self.policy.actor, self.critic
        tape: Tape = []
        distribution = actor.forward(batch.features, batch.allowed, tape)
        taken = batch.continuous, batch.discrete
        actor_loss, weights = policy_loss(batch, distribution.log_probabilities(*taken), rates.epsilon)
        actor.learn(distribution.gradients(*taken, weights, entropy_weight=-rates.beta), batch.allowed, tape)

        critic_loss, gradient = value_loss(batch, critic.forward(batch.features, tape))
        critic.learn(gradient, tape)
        self._optimizer.step(rates.learning_rate)
        return actor_loss, critic_loss

    def _prepare(self, experience: Experience) -> tuple[Batch, float]:
        """Return the whole buffer as one batch, and the critic's mean estimate."""
        features = self.policy.features(experience.observations)
        values = self._values(features)
        # A time limit or the horizon cuts an episode that would have gone on, so its last state has a worth.
        final_values = (
            self._values(self.policy.features(experience.final_observations)) * ~experience.terminated
        )
        rewards = self._signal.strength * (experience.rewards + experience.group_rewards)
        with np.errstate(all="ignore"):  # what overflows here is reported after the update
            advantages = estimate_advantages(
                rewards, values, final_values, experience.lengths, self._signal.gamma, self._settings.lambd
            )
            normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-10)
            targets = [column.astype(np.float32)[:, None] for column in (normalised, advantages + values)]
        taken = [experience.record[name] for name in ("continuous", "discrete", "log_probabilities")]
        return Batch(features, *map(self.policy.tensor, [experience.allowed, *taken, *targets])), float(
            values.mean()
        )

    @torch.no_grad()
    def _values(self, features: Tensor) -> Floats:
        return to_array(torch.cat([self.critic.forward(rows, []) for rows in features.split(_CRITIC_ROWS)]))[
            :, 0
        ]

    def _shuffled_batches(self, buffer: Batch) -> Iterator[Batch]:
        """Rows that do not fill a last batch sit that epoch out."""
        rows = len(buffer.features)
        size = min(self._settings.batch_size, rows)
        for _ in range(self._settings.num_epoch):
            order = self.policy.tensor(self._rng.permutation(rows)[: rows - rows % size])
            yield from map(Batch._make, zip(*(column[order].split(size) for column in buffer), strict=True))

    def state(self) -> State:
        """Return the critic's weights and the optimiser's moments."""
        return nest(critic=module_state(self.critic), optimizer=self._optimizer.state())

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        load_module(self.critic, part_of(state, "critic"))
        self._optimizer.load_state(part_of(state, "optimizer"))
