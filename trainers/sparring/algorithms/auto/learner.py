"""`auto`: soft actor-critic, made free of units and of tuning. docs/auto.md says why each part is there."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.auto.augmentation import RandomShifts
from sparring.algorithms.auto.chosen_settings import (
    CANNOT_REMEMBER,
    FAR_AHEAD,
    FOUND,
    KEEPS_NOISE,
    REMEMBERS,
    SEARCHING,
    SLOW_GAME,
    first_settings,
)
from sparring.algorithms.auto.critics import TWINS, TwinCritics
from sparring.algorithms.auto.entropy import EntropyCoefficients
from sparring.algorithms.auto.memory import MemoryProbe, MemoryTable, can_have_history
from sparring.algorithms.auto.policy import PLAY, AutoPolicy
from sparring.algorithms.auto.replay import GROUP_HEAD, AutoReplayBuffer, Sample
from sparring.algorithms.auto.schedule import FEWEST_STEPS_PER_UPDATE, FIRST_HORIZON, Age, Schedule
from sparring.algorithms.auto.teacher import Teacher
from sparring.algorithms.auto.trials import CALM_SHARE, Trials
from sparring.algorithms.auto.variance import ErrorVariance, inverse_weights
from sparring.algorithms.base import Learner, Stages, finish, mean_stats, non_finite_error
from sparring.algorithms.traits import Traits
from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.networks.adam import polyak_update
from sparring.networks.devices import reuse_freed_memory, threads, threads_for, work_of
from sparring.networks.lstm import RecurrentState
from sparring.networks.soap import Soap
from sparring.networks.state import State
from sparring.policies.base import Resources
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.capacity import machine_memory, require_capacity, step_bytes
from sparring.rollout.episodes import Episodes
from sparring.rollout.observations import VALUES_AT_ONCE, Observations
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import AutoSettings
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Floats

_STEPS_PER_BLOCK = 256  # new steps that start an update
_MINIBATCHES_AT_ONCE = 4  # whose targets are worked out together
_MOST_STEPS_KEPT, _MOST_BYTES_KEPT, _MOST_BYTES_SAVED = 300_000, 2 * 10**9, 63 * 10**6  # and a header
_MOST_REFILL = 20_000
_REFILL_AFTER_CHANGE = 0.25  # of the usual one: less of what it knows is worth keeping
_ROOM_TO_IMPROVE = 4  # in a changed game, values up to so many times the first returns may be right
_BARRIER = 0.1  # the worth of the choices' mean log-probability, in alphas
_MIXING = 0.7  # the worth of entropy in a league that cycles, in variances of the critics' error
_OUTPUT_BOOST = 4  # of the rate of the critics' last layer, whose weights start at 0 and must grow large
_STEPS_PER_PROBE_STEP = 8
_MOST_TARGET = 50  # in spreads of the Q-values

Stats = dict[str, Tensor]


class Minibatch(NamedTuple):
    """B steps, which with memory lie in sequences."""

    features: Tensor  # [B, inputs], normalised
    actions: Tensor  # [B, continuous + choices]
    action_masks: Tensor  # [B, choices]
    targets: Tensor  # [B, heads], normalised
    noise: Tensor  # [B, continuous], for the actor's new samples
    state: RecurrentState | None = None


def _most_bytes_kept() -> int:
    return min(_MOST_BYTES_KEPT, machine_memory() // 2)


def _steps_that_fit(bytes_per_step: int) -> int:
    return min(_MOST_STEPS_KEPT, _most_bytes_kept() // bytes_per_step)


class Auto(Learner):
    """Trains an actor of its own. The policy that plays is its moving average, which is steadier."""

    settings_type = AutoSettings
    policy_type = AutoPolicy
    hyperparameters: AutoSettings
    policy: AutoPolicy
    _has_stale_values: bool
    _is_in_league = _is_cycling = False
    needs_survivors = uses_spare_time = True

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        config, rng, trained = self.hyperparameters, resources.rng, copy.copy(self.policy)
        self.actor = trained.actor = copy.deepcopy(self.policy.actor)
        self.actor.temperature, body = 1, self.actor.body
        self.reward_signals = RewardSignals(self.policy, settings, resources)
        self.needs_terminal_observations = self.reward_signals.needs_terminal_observations
        inputs, heads = body.encoder.width + body.width * bool(body.lstm), self.value_heads(settings)
        self.critics = TwinCritics(inputs, spec.actions, len(heads), settings.network_settings, rng)
        self.target = copy.deepcopy(self.critics.to(resources.device)).requires_grad_(False)
        self.variance = ErrorVariance(settings.network_settings.hidden_units).to(resources.device)
        self._make_optimizers()
        self._shifts, self._trials = RandomShifts(spec, rng), Trials()
        self.alphas = EntropyCoefficients(spec.actions).to(resources.device)
        self._teacher = Teacher(settings, resources, BehavioralCloning(trained, self.actor_optimizer, rng))
        self._game_heads = [n for n, name in enumerate(heads) if name in ("extrinsic", "group")]
        self._capacity = self.buffer_size_for(spec, settings)
        self._empty_buffer()
        self._threads = threads_for(
            config.batch_size * (work_of(self.actor) + work_of(self.critics)), resources.threads
        )
        reuse_freed_memory(4 * config.batch_size * body.width)
        self._step, self.age = 0, Age()
        self._wait_for_refill()
        self.chosen_settings = [(0, each) for each in first_settings(settings, self._capacity)]

    def _make_optimizers(self) -> None:
        """The critics train the encoder, and the actor only reads it, as in DrQ-v2."""
        encoding, most_norm = list(self.actor.body.encoder.parameters()), self.hyperparameters.max_grad_norm
        own = [each for each in self.actor.parameters() if all(each is not other for other in encoding)]
        self.actor_optimizer = Soap(own, most_norm)
        of_critics = [*self.critics.parameters(), *self.variance.parameters(), *encoding]
        self.critic_optimizer = Soap(of_critics, most_norm, [(self.critics.weights[-1], _OUTPUT_BOOST)])

    def _empty_buffer(self) -> None:
        limits = self._capacity, math.inf if self.hyperparameters.buffer_size else _most_bytes_kept()
        self.replay_buffer = AutoReplayBuffer(
            self.policy, self.reward_signals, self.resources.rng, self.settings, *limits
        )
        self._new_trajectories: list[Trajectories] = []
        self._new_steps, self._steps_owed = 0, 0.0
        self._probe: MemoryProbe | None = None
        # A demonstration has no memories to clone, and against opponents a history only tells them apart.
        is_alone = not (self.resources.demos or self.settings.self_play or self._is_in_league)
        if is_alone and can_have_history(self.policy):
            self._probe = MemoryProbe(self.replay_buffer, self.policy, self.resources.rng)
        self.fit_to_policy()

    def fit_to_policy(self) -> None:
        """If the policy has a history, give the other networks and the buffer its inputs too."""
        if not (history := self.policy.history):
            return
        self._probe, self.replay_buffer.memories = (
            None,
            MemoryTable(history, self.replay_buffer, self._capacity),
        )
        if not self.actor.body.encoder.appended:
            self.actor.body.set_appended_inputs(history.size)
            self.critics.add_inputs(history.size)
            self.target.add_inputs(history.size)
            self._make_optimizers()

    def _follow_memories(self) -> None:
        """Take in the buffer's new steps, and add a history if they show that it would help."""
        if probe := self._probe:
            probe.table.update_normalization(new := probe.table.catch_up())
            if any(map(probe.finds_need, np.array_split(new, max(1, len(new) // _STEPS_PER_BLOCK)))):
                self._say(REMEMBERS if self.may_add_memory else CANNOT_REMEMBER)
                self._probe = None
                if self.may_add_memory:
                    self.policy.set_history(probe.table.history)
                    self.fit_to_policy()
        if table := self.replay_buffer.memories:
            table.update_normalization(table.catch_up())

    def _features(self, observations: Observations, memory: Floats | None) -> Tensor:
        return self._shifts(self.policy.tensor(self.policy.inputs_from(observations.features(), memory)))

    @classmethod
    def traits_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
        """It needs no help with the size of rewards, or with rare ones."""
        return (
            super()
            .traits_for(spec, settings)
            ._replace(scales_rewards=True, searches=True, finds_opponents=True)
        )

    @classmethod
    def buffer_size_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> int:
        """Unless the config says, as many as fit in 2 GB."""
        return super().buffer_size_for(spec, settings) or _steps_that_fit(step_bytes(spec, settings))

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
            alphas = alphas.maximum(_MIXING * variances.mean())
        loss = -(values[0].mean(dim=0) @ weights + entropies @ alphas + _BARRIER * alphas[1] * barrier)
        self.alphas.tune(entropies, batch.action_masks, schedule)
        stats = {"Losses/Policy Loss": loss.detach()}
        if schedule.guidance:
            cloning_loss, stats["Losses/Pretraining Loss"] = self._teacher.loss(
                self._step, self.critics.share_of(self._game_heads), self.hyperparameters.batch_size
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

    def minibatches(self, schedule: Schedule) -> list[Minibatch]:
        """Draw a few minibatches, and work out their targets together."""
        size, policy = self.hyperparameters.batch_size, self.policy
        count = min(max(1, VALUES_AT_ONCE // (size * policy.inputs)), _MINIBATCHES_AT_ONCE)
        count = 1 if self.actor.body.lstm else count
        sample = self.replay_buffer.minibatch(count * size, schedule, self.resources.rng)
        features = self._features(sample.observations, sample.memory)
        targets = self.targets(sample, features)
        tau = 1 - (1 - self.hyperparameters.tau) ** count
        for critics in self.critics, self.target:
            critics.rescale(targets)
        polyak_update(self.target.parameters(), self.critics.parameters(), tau)
        targets = self.critics.normalize(targets).clamp(-_MOST_TARGET, _MOST_TARGET)
        actions, masks = policy.tensor(sample.actions), policy.tensor(sample.action_masks)
        columns = features, actions, masks, targets, self._noise(len(features))
        if sequences := sample.sequences:
            state = RecurrentState(policy.tensor(sequences.present), policy.tensor(sequences.memory))
            return [Minibatch(*columns, state)]
        return [Minibatch(*parts) for parts in zip(*(each.split(size) for each in columns), strict=True)]

    def stages(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """Store the new steps, and take the gradient steps that are due: more, while a slow game computes."""
        config, trajectories = self.hyperparameters, Trajectories.concatenate(self._new_trajectories)
        self._new_trajectories, self._new_steps = [], 0
        self.policy.update_normalization(trajectories.observations)
        self.replay_buffer.add_trajectories(trajectories)
        self._follow_memories()
        guidance = self._teacher.guidance(self._step)
        schedule = Schedule.at(config, self.age, progress, self.replay_buffer.statistics, guidance)
        if self._is_in_league:
            schedule = schedule.in_league(config, self.age, self.replay_buffer.statistics)
        self._set_noise(schedule)
        if self.replay_buffer.total < min(self._learning_starts, self._capacity):
            return {}
        if self._has_stale_values:
            self._has_stale_values, size = False, self.replay_buffer.return_size(schedule.horizon)
            for critics in self.critics, self.target:
                critics.start_over(self._game_heads, _ROOM_TO_IMPROVE * size)
        self._steps_owed += trajectories.size / schedule.steps_per_update
        due = self._steps_owed
        most = 0 if config.steps_per_update else trajectories.size / FEWEST_STEPS_PER_UPDATE
        steps: list[list[Stats]] = []
        for _ in range(math.ceil(due / _STEPS_PER_PROBE_STEP)):
            if self._probe and not stopping():
                yield
                self._probe.learn()

        def goes_on() -> bool:
            """Asked before every stage, since the game must not wait for a step that is only an extra."""
            return self._steps_owed > 0 or (self.has_spare_time and len(steps) < most and not self.is_ready)

        while not stopping() and goes_on():
            yield
            with threads(self._threads):
                minibatches = self.minibatches(schedule) if goes_on() else []
            before = len(steps)
            for minibatch in minibatches:
                yield
                if not goes_on():
                    break
                with threads(self._threads):
                    steps.append(self.gradient_step(minibatch, schedule))
            if not (taken := len(steps) - before):
                break
            self._steps_owed -= taken * (self._steps_owed > 0)
            if not (self.actor_optimizer.is_finite() and self.critic_optimizer.is_finite()):
                raise non_finite_error(trajectories, self.spec)
            share = taken / (taken + schedule.averaging_steps)
            polyak_update(self.policy.actor.parameters(), self.actor.parameters(), share)
        if not steps:
            return {}
        self.policy.version += 1
        self._note_settings(schedule, is_slow=len(steps) > 1.5 * due + _MINIBATCHES_AT_ONCE)
        stats = self._update_reward_signals() | self._stats(schedule)
        for parts in zip(*steps, strict=True):
            stats |= mean_stats([each for each in parts if each])
        return stats | {"Policy/Steps per Update": trajectories.size / len(steps)}

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Do all `stages` at once."""
        return finish(self.stages(progress, stopping))

    def _set_noise(self, schedule: Schedule) -> None:
        """Calm episodes begin with learning. Before that, all show what random play earns."""
        policy = self.policy
        is_tried = policy.samples and not (self._is_in_league or self.settings.self_play)
        if policy.version or not is_tried:
            policy.calm_share = CALM_SHARE * is_tried / (1 + self.is_searching)
        if is_tried:
            policy.mixes = self._trials.judge()
        # A model cannot hold its noise, so neither may the episodes that stand for it, once a search is over.
        is_fresh = is_tried and policy.mixes and not schedule.rare_share
        policy.noise_correlation = 0 if is_fresh else schedule.noise_correlation

    def unlike_the_model(
        self, steps: Steps, outputs: Mapping[str, Array], ended: Sequence[Episodes]
    ) -> Collection[int]:
        """Return the noisy episodes while the model is calm, and otherwise the calm ones."""
        return self._trials.add(ended, steps.ids[~steps.done], outputs.get(PLAY, steps.ids[:0]))

    def _say(self, text: str) -> None:
        """Say each thing once."""
        if all(text != said for _, said in self.chosen_settings):
            self.chosen_settings.append((self._step, text))

    def _note_settings(self, schedule: Schedule, *, is_slow: bool) -> None:
        said, sparsity = {text for _, text in self.chosen_settings}, self.replay_buffer.sparsity.value
        self.is_searching = sparsity > 0.5 and not self._teacher.stays
        news = {
            SEARCHING: sparsity * (1 - schedule.guidance) > 0.5,
            FOUND: sparsity == 0 and SEARCHING in said,
            SLOW_GAME: is_slow,
            KEEPS_NOISE: self._trials.noise_pays and not sparsity and bool(self.policy.calm_share),
            FAR_AHEAD: self.replay_buffer.chooses_gamma and schedule.horizon > 1.25 * FIRST_HORIZON,
        }
        for text in filter(news.get, news):
            self._say(text)

    def _update_reward_signals(self) -> dict[str, float]:
        """Give each of the config's learned signals one gradient step."""
        buffer, size = self.replay_buffer, self.hyperparameters.batch_size
        if self.reward_signals.providers:
            ids = self.resources.rng.integers(buffer.oldest, buffer.total, size)
            self.reward_signals.update(self.replay_buffer.transitions(ids))
        return self.reward_signals.pop_stats()

    def _stats(self, schedule: Schedule) -> dict[str, float]:
        actions, alphas = self.spec.actions, self.alphas.log_alpha.exp().tolist()
        stats = {
            f"Policy/{name.capitalize()} Value Estimate": value
            for name, value in zip(self.reward_signals.names, self.critics.mean.tolist(), strict=False)
        }
        stats |= {"Policy/Continuous Entropy Coeff": alphas[0]} if actions.continuous else {}
        stats |= {"Policy/Discrete Entropy Coeff": alphas[1]} if actions.branches else {}
        return stats | {
            "Policy/Learning Rate": schedule.learning_rate,
            "Policy/Reward Rarity": self.replay_buffer.sparsity.value,
        }

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Keep trajectories for the next update."""
        self._new_trajectories.append(trajectories)
        self._new_steps += trajectories.size
        self.age = Age(*(each + trajectories.size for each in self.age))

    @property
    def is_ready(self) -> bool:
        """Whether enough new steps have come."""
        return self._new_steps >= _STEPS_PER_BLOCK

    def set_progress(self, progress: float) -> None:
        """Note the run's step, by which cloning ends."""
        self._step = round(progress * self.settings.max_steps)

    def forget_experience(self) -> None:
        """Begin with an empty buffer, find out anew what the game is like, and explore more again."""
        self._empty_buffer()
        self.age = self.age._replace(in_this_game=0)
        self._wait_for_refill()

    def set_competing(self, *, is_cycling: bool) -> None:
        """If the league cycles, being hard to predict is part of winning."""
        self._is_in_league, self._is_cycling, self._probe = True, is_cycling, None
        self.policy.mixes, self.policy.calm_share = is_cycling, 0

    def _wait_for_refill(self) -> None:
        """Trained networks would unlearn on a few steps, so they wait for more."""
        share = max(self.age.in_this_game / max(self.age.total, 1), _REFILL_AFTER_CHANGE)
        steps = min(self.age.total // 10, self.settings.max_steps // 2, _MOST_REFILL)
        self._learning_starts = max(self.hyperparameters.buffer_init_steps, round(share * steps))
        self._has_stale_values = self.age.in_this_game < min(self._learning_starts, self.age.total)

    def require_suited(self, observations: Sequence[Floats]) -> None:
        """Refuse a `buffer_size` that will not fit in memory. With none, say how many steps do fit."""
        if self.hyperparameters.buffer_size:
            require_capacity(self.spec, self.settings, observations, self._capacity)
        else:
            fitting = _steps_that_fit(step_bytes(self.spec, self.settings, observations))
            self.chosen_settings = [(0, each) for each in first_settings(self.settings, fitting)]

    def replay_state(self) -> State | None:
        """Return the buffer's newest steps, unless `save_replay_buffer` is off."""
        return self.replay_buffer.state(_MOST_BYTES_SAVED) if self.traits.saves_replay_buffer else None

    def load_replay_state(self, state: Mapping[str, Array]) -> None:
        """Take what `replay_state` returned."""
        self.replay_buffer.load_state(state, self.spec)

    def state(self) -> State:
        """Return the `saved_parts`, and the `age` [2]."""
        return super().state() | {"age": np.array(self.age, np.int64)}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        super().load_state(state)
        self.age, self._trials = Age(*state["age"].tolist()), Trials(noise_pays=self.policy.mixes)
        self._wait_for_refill()

    def completed(self, state: Mapping[str, Array], step: int) -> Mapping[str, Array]:
        """Format 2 holds no age."""
        return {"age": np.full(2, step, np.int64), **state}

    @staticmethod
    def value_heads(settings: BehaviorSettings) -> list[str]:
        """Two heads of its own follow those of the config."""
        return [*sorted(settings.reward_signals), "group", "novelty"]

    def value_head_axes(self) -> dict[str, int]:
        """Return those of both sets of critics."""
        axes = self.critics.head_axes().items()
        return {f"{part}.{key}": axis for part in ("critics", "target") for key, axis in axes}

    def saved_parts(self) -> Mapping[str, Any]:
        """Return the networks. The optimizers start afresh."""
        names = "actor", "critics", "target", "variance", "alphas", "reward_signals"
        buffer = self.replay_buffer
        statistics = {"rarity": buffer.sparsity, "novelty": buffer.novelty, "events": buffer.events}
        return {name: getattr(self, name) for name in names} | statistics
