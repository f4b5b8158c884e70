"""Learning from fresh steps by a clipped surrogate loss, as PPO and POCA both do."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.base import Learner, Stages, finish
from sparring.algorithms.off_policy.base import VALUES_AT_ONCE
from sparring.networks.adam import FlatAdam
from sparring.networks.critic import Critic
from sparring.networks.devices import threads, threads_for, work_of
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
from sparring.settings.hyperparameters import PocaSettings
from sparring.settings.schedules import scheduled
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Bools, Floats, Ints


class Batch(NamedTuple):
    """B decisions, ready to learn from."""

    features: Tensor  # [B, inputs]
    allowed: Tensor  # [B, choices]
    continuous: Tensor  # [B, continuous], before clipping
    discrete: Tensor  # [B, branches]
    log_probabilities: Tensor  # [B, continuous + branches], when the action was taken
    advantages: Tensor  # [B, 1], normalised over the buffer
    returns: Tensor  # [B, signals]
    baselines: Tensor | None = None  # [B, signals], as they were before the update
    mates: Tensor | None = None  # [B, most mates, ...]
    memories: Tensor | None = None  # [S, networks, M]: the actor's and the critic's, where S sequences start
    present: Tensor | None = None  # [S, longest]

    def past(self, network: int) -> RecurrentState | None:
        """Return what one network's LSTM needs."""
        return (
            None
            if self.memories is None or self.present is None
            else RecurrentState(self.present, self.memories[:, network])
        )


class Estimates(NamedTuple):
    """A critic's view of N steps in T trajectories."""

    rewards: Floats  # [N], from the game
    ended: Bools  # [T]; nothing follows it
    values: Floats  # [N + T, signals]: of the steps, and of where each trajectory led
    baselines: Floats | None = None  # [N, signals], if not the values, for advantages to be measured from
    memories: Sequence[Tensor] = ()  # each [N, M]
    mates: Tensor | None = None


class Rates(NamedTuple):
    """The settings that have a schedule."""

    learning_rate: float
    epsilon: float
    beta: float

    @classmethod
    def at(cls, settings: PocaSettings, progress: float) -> Rates:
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
    ratios = log_probabilities.sub(batch.log_probabilities).exp_()
    costs = batch.advantages.mul(-1 / ratios.numel())
    clipped, plain = ratios.clamp(1 - epsilon, 1 + epsilon).mul_(costs), ratios.mul_(costs)
    return torch.maximum(plain, clipped).sum(), plain.masked_fill_(plain.lt(clipped), 0)


def value_loss(batch: Batch, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the critic's squared error, and half its gradient: ML-Agents weighs this loss by a half.

    Its source seems to clip this loss too, but it stores the returns over the old values, so the clip never
    acts. Users' configs were tuned without one.
    """
    errors = values.sub(batch.returns)
    gradient = errors.mul(1 / errors.numel())
    return errors.mul_(gradient).sum(), gradient


class OnPolicyLearner(Learner):
    """Gathers more than `buffer_size` steps, learns from them for `num_epoch` passes, and drops them."""

    policy: ActorPolicy
    critic_tags: ClassVar[tuple[str, ...]] = ("Losses/Value Loss",)

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        assert isinstance(settings.hyperparameters, PocaSettings)
        self._settings, self._rng = settings.hyperparameters, resources.rng
        self.policy = ActorPolicy(spec, settings, resources)
        self.critic = self.make_critic(settings, resources.rng).to(resources.device)
        networks = nn.ModuleList([self.policy.actor, self.critic])
        self._optimizer = FlatAdam(each for each in networks.parameters() if each.requires_grad)
        self._is_shared = isinstance(self.critic, Critic) and self.critic.body is self.policy.actor.body
        border = sum(each.numel() for each in self.policy.actor.parameters() if each.requires_grad)
        self._actors, self._critics = slice(None if self._is_shared else border), slice(border, None)
        self.aids = RewardSignals(self.policy, self._optimizer, settings, resources)
        self._threads = threads_for(self._settings.batch_size * work_of(networks), resources.threads)
        self._buffer: list[Trajectories] = []
        self._buffered = 0

    @abstractmethod
    def make_critic(self, settings: BehaviorSettings, rng: np.random.Generator) -> nn.Module:
        """Return the critic, once the policy is there."""

    @abstractmethod
    def estimate(self, experience: Trajectories, features: Tensor) -> Estimates:
        """Run the critic. `features` are [N + T, inputs]: the steps', and the final observations'."""

    @abstractmethod
    def teach_critic(self, batch: Batch, rates: Rates) -> tuple[Tensor, ...]:
        """Write the critic's gradients, and return a loss for each of `critic_tags`."""

    def add_trajectories(self, experience: Trajectories) -> None:
        """Keep trajectories. As in ML-Agents, a sequence that is cut short takes up its full length."""
        self.policy.update_normalization(experience.observations[: len(self.policy.spec.sensors)])
        self._buffer.append(experience)
        length = self.policy.sequence_length
        self._buffered += experience.size + (int((-experience.lengths % length).sum()) if length > 1 else 0)

    @property
    def is_ready(self) -> bool:
        """Whether the buffer is over its size."""
        return self._buffered > self._settings.buffer_size

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn from the buffer, and empty it."""
        return finish(self.stages(progress, stopping))

    def stages(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """The actor goes first. Nothing needs a separate critic before the next update, so it can pause."""
        rates, losses, first_step = Rates.at(self._settings, progress), [], self._optimizer.steps + 1
        with threads(self._threads):
            witnessed, self._buffer, self._buffered = Trajectories.join(self._buffer), [], 0
            experience = witnessed.of_sensors(len(self.policy.spec.sensors))
            moves = self.aids.moves(experience) if self.aids.signals else None
            buffer, stats = self._prepare(witnessed, experience, moves)
            batches = self._shuffle(buffer, experience)
            for rows, batch in batches():
                losses.append(self.learn_actor(batch, rates))
                if moves:
                    self.aids.learn(moves.take(rows))
                if stopping():
                    break
            stats |= self.aids.conclude(progress, stopping)
        means = self._sizes(losses, experience)
        self.policy.version += 1
        if not self._is_shared:
            steps, losses = range(first_step, self._optimizer.steps + 1), []
            for step, (_, batch) in zip(steps, batches(), strict=False):
                yield
                with threads(self._threads):
                    losses.append(self.learn_critic(batch, rates, step))
            means += self._sizes(losses, experience)
        return {
            **dict(zip(("Losses/Policy Loss", *self.critic_tags), means, strict=True)),
            **stats,
            "Policy/Learning Rate": rates.learning_rate,
            "Policy/Epsilon": rates.epsilon,
            "Policy/Beta": rates.beta,
        }

    def _sizes(self, losses: list[tuple[Tensor, ...]], experience: Trajectories) -> list[float]:
        means = [torch.stack(each).abs().mean().item() for each in zip(*losses, strict=True)]
        if not (np.isfinite(means).all() and self._optimizer.is_finite()):
            raise experience.overflow(self.policy.spec)
        return means

    def learn_actor(self, batch: Batch, rates: Rates) -> tuple[Tensor, ...]:
        """Step against: policy loss - beta x entropy + a shared critic's loss / 2. Return the losses."""
        actor, taken = self.policy.actor, (batch.continuous, batch.discrete)
        tape: Tape = []
        with actor.body.learning():
            hidden = actor.body.record(batch.features, tape, batch.past(0))
            distribution = actor.forward(hidden, batch.allowed, tape)
            loss, weights = policy_loss(batch, distribution.log_probabilities(*taken), rates.epsilon)
            gradients = distribution.gradients(*taken, weights, entropy_weight=-rates.beta)
            by_hidden, losses = actor.backward(gradients, batch.allowed, tape), [loss]
            if self._is_shared and isinstance(self.critic, Critic):
                loss, gradient = value_loss(batch, self.critic.value.forward(hidden, tape))
                by_hidden += self.critic.value.backward(gradient, tape)
                losses.append(loss)
            actor.body.learn(by_hidden, tape)
            self._optimizer.steps += 1
            self._optimizer.move(self._actors, self._optimizer.steps, rates.learning_rate)
        return tuple(losses)

    def learn_critic(self, batch: Batch, rates: Rates, step: int) -> tuple[Tensor, ...]:
        """Take a separate critic's step of this number. Return the losses."""
        with self.policy.actor.body.learning():
            losses = self.teach_critic(batch, rates)
            self._optimizer.move(self._critics, step, rates.learning_rate)
        return losses

    @torch.no_grad()
    def _prepare(
        self, witnessed: Trajectories, experience: Trajectories, moves: Transitions | None
    ) -> tuple[Batch, dict[str, float]]:
        """Return the whole buffer as one batch, and the critic's mean estimates."""
        steps, tensor = experience.size, self.policy.tensor
        features = torch.cat([self.policy.features(each) for each in experience[:2]])
        found = self.estimate(witnessed, features)
        # A time limit or the horizon cuts an episode that would have gone on, so its last state has a worth.
        values, final_values = found.values[:steps], found.values[steps:] * self.aids.goes_on(found.ended)
        baselines = values if found.baselines is None else found.baselines
        with np.errstate(all="ignore"):  # what overflows here is reported after the update
            by_signal = zip(
                self.aids.rewards(found.rewards, moves).T,
                values.T,
                final_values.T,
                self.aids.gammas,
                strict=True,
            )
            returns = values + np.column_stack(
                [
                    estimate_advantages(r, v, final, experience.lengths, gamma, self._settings.lambd)
                    for r, v, final, gamma in by_signal
                ]
            )
            advantages = (returns - baselines).mean(axis=1, keepdims=True)
            normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-10)
            targets = [column.astype(np.float32) for column in (normalised, returns)]
        taken = [experience.record[name] for name in ("continuous", "discrete", "log_probabilities")]
        buffer = Batch._make(
            [features[:steps], *map(tensor, [experience.allowed, *taken, *targets]), *[None] * 4]
        )
        if found.baselines is not None:
            buffer = buffer._replace(baselines=tensor(baselines), mates=found.mates)
        if found.memories:
            buffer = buffer._replace(
                memories=torch.stack([tensor(experience.record["memory"]), *found.memories], dim=1)
            )
        kinds = {"Value": values} if found.baselines is None else {"Value": values, "Baseline": baselines}
        return buffer, {
            f"Policy/{name.capitalize()} {kind} Estimate": float(mean)
            for kind, estimates in kinds.items()
            for name, mean in zip(self.aids.names, estimates.mean(axis=0), strict=True)
        }

    def _shuffle(self, buffer: Batch, experience: Trajectories) -> Callable[[], Iterator[tuple[Ints, Batch]]]:
        """Return what yields all epochs' batches, and their rows, the same each time that it is called."""
        length = self.policy.sequence_length
        sizes = sequence_sizes(experience.lengths, length) if self.policy.memory_size else None
        starts = np.arange(experience.size) if sizes is None else sizes.nonzero()[0]
        size = min(self._settings.batch_size // length, len(starts))
        used = len(starts) - len(starts) % size  # those that do not fill a last batch sit that epoch out
        epochs = [self._rng.permutation(starts)[:used] for _ in range(self._settings.num_epoch)]
        order = np.concatenate(epochs).reshape(-1, size)
        return lambda: self._rows(buffer, order) if sizes is None else self._sequences(buffer, order, sizes)

    def _rows(self, buffer: Batch, order: Ints) -> Iterator[tuple[Ints, Batch]]:
        size, columns = order.shape[1], [column for column in buffer if column is not None]
        at_once = max(1, VALUES_AT_ONCE // (size * self.policy.inputs))
        for block in np.split(order, range(at_once, len(order), at_once)):
            rows = self.policy.tensor(block.ravel())
            for own, *parts in zip(block, *(column[rows].split(size) for column in columns), strict=True):
                yield own, Batch(*parts)

    def _sequences(self, buffer: Batch, order: Ints, sizes: Ints) -> Iterator[tuple[Ints, Batch]]:
        assert buffer.memories is not None
        tensor = self.policy.tensor
        for chosen in order:
            rows, present = sequence_rows(chosen, sizes[chosen])
            columns = [None if column is None else column[tensor(rows)] for column in buffer[:-2]]
            yield rows, Batch._make([*columns, buffer.memories[tensor(chosen)], tensor(present)])

    def state(self) -> State:
        """Return the critic's weights, the optimiser's moments and the aids."""
        return nest(
            critic=module_state(self.critic), optimizer=self._optimizer.state(), aids=self.aids.state()
        )

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        load_module(self.critic, part_of(state, "critic"))
        self._optimizer.load_state(part_of(state, "optimizer"))
        self.aids.load_state(part_of(state, "aids"))
