"""Proximal policy optimisation (Schulman et al., 2017), with the meaning ML-Agents gives each setting."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.algorithms.base import Learner, Stages, finish, non_finite_error
from sparring.algorithms.on_policy.critic_memory import CriticMemory
from sparring.algorithms.on_policy.rollout_buffer import Estimates, Minibatch, RolloutBuffer
from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.networks.adam import Adam
from sparring.networks.body import NetworkBody
from sparring.networks.critic import Critic
from sparring.networks.devices import cpu_for, reuse_freed_memory, work_of
from sparring.networks.fast_paths import WrittenOutGradients
from sparring.networks.layers import to_array
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.capacity import require_capacity
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import PocaSettings, PpoSettings
from sparring.settings.schedules import scheduled
from sparring_bridge import BehaviorSpec, SensorKind
from sparring_bridge.arrays import Floats

Stats = dict[str, Tensor]
_MOST_VALUES_TO_HOLD = 2**26  # a larger rollout is freed before the game goes on, so that two never coexist


class Schedule(NamedTuple):
    """The hyperparameters that change over a run."""

    learning_rate: float
    epsilon: float
    beta: float

    @classmethod
    def at(cls, settings: PocaSettings, progress: float) -> Schedule:
        """A linear schedule runs from the setting to a fixed last value, which ML-Agents chose."""
        return cls(
            scheduled(settings.learning_rate, settings.learning_rate_schedule, progress),
            scheduled(settings.epsilon, settings.epsilon_schedule, progress, last=0.1),
            scheduled(settings.beta, settings.beta_schedule, progress, last=1e-5),
        )


class PPO(Learner):
    """Gathers more than `buffer_size` steps, learns from them for `num_epoch` passes, and discards them."""

    settings_type: ClassVar[type[PocaSettings]] = PpoSettings
    hyperparameters: PocaSettings
    policy: ActorPolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        actor, config = self.policy.actor, self.hyperparameters
        self._shares_body = isinstance(config, PpoSettings) and config.shared_critic
        self.critic: Any = self.make_critic().to(resources.device)
        critics_own = self.critic.value_heads if self._shares_body else self.critic
        self.actor_optimizer = Adam(actor.parameters(), config.max_grad_norm)
        self.critic_optimizer = Adam(critics_own.parameters(), config.max_grad_norm)
        self.reward_signals = RewardSignals(self.policy, settings, resources)
        self.needs_terminal_observations = (
            self.needs_groupmates or self.reward_signals.needs_terminal_observations
        )
        self._cloning = settings.behavioral_cloning and BehavioralCloning(
            self.policy, self.actor_optimizer.with_own_moments(), resources.rng
        )
        self._critic_memory = CriticMemory(settings.time_horizon)
        self._work = config.batch_size * work_of(nn.ModuleList([actor, self.critic]))
        # Threads that share a convolution gain little, so the two networks each get half of the cores.
        has_images = any(sensor.kind is SensorKind.IMAGE for sensor in spec.sensors)
        has_cores = resources.threads > 1 and resources.device.type == "cpu"
        self._has_critic_thread = has_images and has_cores and not self._shares_body
        reuse_freed_memory(4 * config.batch_size * max(self.policy.inputs, actor.body.width))
        self._fast_actor = WrittenOutGradients(actor, self.actor_optimizer, self.actor_loss)
        self._fast_critic = WrittenOutGradients(self.critic, self.critic_optimizer, self.critic_loss)
        self._trajectories: list[Trajectories] = []
        self._steps = 0

    def actor_loss(self, batch: Minibatch, schedule: Schedule) -> tuple[Tensor, Stats]:
        """Return the clipped surrogate loss less the entropy bonus, and stats."""
        actor = self.policy.actor
        hidden = actor.body.forward(batch.features, batch.actor_state)
        distribution = actor.distribution(hidden, batch.action_masks)
        log_ratios = distribution.log_probs(batch.continuous, batch.discrete) - batch.old_log_probs
        ratios = log_ratios.exp()
        clipped = ratios.clamp(1 - schedule.epsilon, 1 + schedule.epsilon)
        policy_loss = -torch.minimum(ratios * batch.advantages, clipped * batch.advantages).mean()
        loss = policy_loss - schedule.beta * distribution.entropy()
        stats = {"Losses/Policy Loss": policy_loss, "log_ratios": log_ratios}
        if self._shares_body:
            stats["Losses/Value Loss"] = functional.mse_loss(self.critic.value_heads(hidden), batch.returns)
            loss = loss + 0.5 * stats["Losses/Value Loss"]
        return loss, stats

    def critic_loss(self, batch: Minibatch, schedule: Schedule) -> tuple[Tensor, Stats]:
        """Return half the squared error of the values, and stats.

        ML-Agents seems to clip this loss too, but it stores the returns over the old values, so its clip
        never acts. Users' configs were tuned without one.
        """
        values = self.critic.forward(batch.features, batch.critic_state)
        value_loss = functional.mse_loss(values, batch.returns)
        return 0.5 * value_loss, {"Losses/Value Loss": value_loss}

    def stages(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """Update the actor, and then the critic. Acting needs no critic, so the game can go on meanwhile."""
        config, schedule = self.hyperparameters, Schedule.at(self.hyperparameters, progress)
        trajectories = Trajectories.concatenate(self._trajectories)
        self._trajectories, self._steps = [], 0
        rollout = RolloutBuffer(trajectories, self.policy)
        transitions = self.reward_signals.transitions(trajectories)
        cores = self.resources.threads
        with cpu_for(self._work, cores):
            estimates = self.estimate(rollout)
            rewards = self.reward_signals.rewards(estimates.rewards, transitions)
        stats = rollout.compute_returns_and_advantages(estimates, rewards, self.reward_signals, config.lambd)
        order = rollout.shuffle(config.batch_size, config.num_epoch, self.resources.rng)
        actor_steps = _ActorStats(rollout.columns["old_log_probs"], sum(map(len, order)))
        critic_steps, critic_minibatches, beside = _StepStats(), rollout.minibatches(order), []

        @np.errstate(over="ignore")  # as in the loop's own thread
        def step_critic() -> None:
            critic_steps.add(self.critic_step(next(critic_minibatches), schedule))

        with (
            cpu_for(self._work, cores // 2 if self._has_critic_thread else cores),
            ThreadPoolExecutor(1, "critic") as critic_thread,
        ):
            for rows, minibatch in zip(order, rollout.minibatches(order), strict=True):
                if self._has_critic_thread:
                    beside.append(critic_thread.submit(step_critic))
                actor_steps.add(self.actor_step(minibatch, schedule))
                if self.reward_signals.providers:
                    self.reward_signals.update(transitions.take(rows))
                if stopping():
                    break
            if self._cloning:
                stats |= self._cloning.update(self.settings, self.resources, progress, stopping)
        for step in beside:
            step.result()  # raises its error
        stats |= (
            actor_steps.means()
            | actor_steps.policy_change(schedule.epsilon)
            | self.reward_signals.pop_stats()
        )
        self._require_finite(stats, trajectories)
        self.policy.version += 1

        while not self._shares_body and critic_steps.count < actor_steps.count:
            if trajectories.size * self.policy.inputs <= _MOST_VALUES_TO_HOLD:
                yield
            with cpu_for(self._work, cores):
                step_critic()
        stats |= critic_steps.means()
        self._require_finite(stats, trajectories)
        return stats | dict(
            zip(("Policy/Learning Rate", "Policy/Epsilon", "Policy/Beta"), schedule, strict=True)
        )

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Do all `stages` at once."""
        return finish(self.stages(progress, stopping))

    def actor_step(self, minibatch: Iterable[Minibatch], schedule: Schedule) -> Stats:
        """Take one gradient step against `actor_loss`."""
        stats = _backward(
            self.actor_loss, None if self._shares_body else self._fast_actor, minibatch, schedule
        )
        if self._shares_body:
            self.critic_optimizer.step(schedule.learning_rate)
        return stats | {"Policy/Gradient Norm": self.actor_optimizer.step(schedule.learning_rate)}

    def critic_step(self, minibatch: Iterable[Minibatch], schedule: Schedule) -> Stats:
        """Take one gradient step against `critic_loss`."""
        stats = _backward(self.critic_loss, self._fast_critic, minibatch, schedule)
        return stats | {"Policy/Critic Gradient Norm": self.critic_optimizer.step(schedule.learning_rate)}

    def make_critic(self) -> Any:
        """Return a critic of the actor's shape, or with `shared_critic` on the actor's own body."""
        rng, network = self.resources.rng, self.settings.network_settings
        body = self.policy.actor.body if self._shares_body else NetworkBody(self.spec, network, rng)
        return Critic(body, rng, signals=len(self.settings.reward_signals))

    @torch.no_grad()
    def estimate(self, rollout: RolloutBuffer) -> Estimates:
        """Run the critic over a rollout. Group rewards count as an agent's own."""
        trajectories, body = rollout.trajectories, self.critic.body
        hidden: Iterable[Tensor] = (body.encode(features) for features, _ in rollout.all_inputs())
        if body.lstm:
            outputs, rollout.memories["critic_state"] = self._critic_memory.run(
                body.lstm, torch.cat(list(hidden)), trajectories
            )
            hidden = [outputs]
        values = to_array(torch.cat([self.critic.value_heads.forward(each) for each in hidden]))
        return Estimates(trajectories.rewards + trajectories.group_rewards, trajectories.terminated, values)

    def _require_finite(self, stats: Mapping[str, float], trajectories: Trajectories) -> None:
        losses = [value for tag, value in stats.items() if tag.startswith("Losses/")]
        optimizers = self.actor_optimizer, self.critic_optimizer
        if not (np.isfinite(losses).all() and all(each.is_finite() for each in optimizers)):
            raise non_finite_error(trajectories, self.spec)

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Keep trajectories. As in ML-Agents, a sequence that is cut short counts at its full length."""
        self.policy.update_normalization(trajectories.observations)
        self._trajectories.append(trajectories)
        self._steps += trajectories.size + int((-trajectories.lengths % self.policy.sequence_length).sum())

    def forget_experience(self) -> None:
        """Drop the steps that wait for an update."""
        self._trajectories, self._steps = [], 0

    @property
    def is_ready(self) -> bool:
        """Whether more than `buffer_size` steps have come."""
        return self._steps > self.hyperparameters.buffer_size

    def require_suited(self, observations: Sequence[Floats]) -> None:
        """Refuse a buffer that will not fit in memory."""
        require_capacity(self.spec, self.settings, observations, self.hyperparameters.buffer_size)

    def saved_parts(self) -> Mapping[str, Any]:
        """Return the critic, the optimizers and the learned reward signals."""
        return {
            "critic": self.critic,
            "actor_optimizer": self.actor_optimizer,
            "critic_optimizer": self.critic_optimizer,
            "reward_signals": self.reward_signals,
            **({"cloning_optimizer": self._cloning.optimizer} if self._cloning else {}),
        }


def _backward(
    loss_of: Callable[[Minibatch, Schedule], tuple[Tensor, Stats]],
    fast_path: WrittenOutGradients | None,
    pieces: Iterable[Minibatch],
    schedule: Schedule,
) -> Stats:
    """Add up the gradients of a minibatch's pieces. Return the stats of the last, as a sample."""
    for piece in pieces:
        if piece.share == 1 and fast_path and fast_path.applies(piece, schedule):
            return fast_path(piece, schedule)
        loss, stats = loss_of(piece, schedule)
        (loss * piece.share).backward()
    return {tag: value.detach() for tag, value in stats.items()}


class _StepStats:
    """Adds up the stats of gradient steps, and never waits for a GPU to do so.

    It keeps no step's tensors. They would lie between the large blocks that the step has freed, which the
    allocator could then not use again: that costs some megabytes for every step.
    """

    def __init__(self) -> None:
        self.count = 0
        self._sums: dict[str, Any] = {}

    def add(self, stats: Stats) -> None:
        """As in ML-Agents, the policy's loss is logged unsigned."""
        self.count += 1
        for tag, value in stats.items():
            self._sums[tag] = self._sums.get(tag, 0) + abs(value.item() if value.is_cpu else value)

    def means(self) -> dict[str, float]:
        return {tag: float(total) / self.count for tag, total in self._sums.items()}


class _ActorStats(_StepStats):
    def __init__(self, log_probs: Tensor, rows: int) -> None:
        super().__init__()
        self._log_ratios, self._rows = log_probs.new_empty(rows, log_probs.shape[1]), 0

    def add(self, stats: Stats) -> None:
        log_ratios = stats.pop("log_ratios")  # [B, continuous + branches]
        start, self._rows = self._rows, self._rows + log_ratios.shape[0]
        self._log_ratios[start : self._rows] = log_ratios
        super().add(stats)

    def policy_change(self, epsilon: float) -> dict[str, float]:
        log_ratios = self._log_ratios[: self._rows]
        changes = log_ratios.expm1()
        return {
            "Policy/Approx KL": (changes - log_ratios).sum(dim=1).mean().item(),  # Schulman's k3 estimate
            "Policy/Clip Fraction": (changes.abs() > epsilon).float().mean().item(),
        }
