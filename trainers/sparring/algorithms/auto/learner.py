"""`auto`: soft actor-critic, made free of units and of tuning. docs/auto.md says why each part is there."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sparring.algorithms.auto.actor_critic import ActorCritic, Minibatch, Stats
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
from sparring.algorithms.auto.memory import MemoryProbe, MemoryTable, can_gain_history
from sparring.algorithms.auto.policy import PLAY
from sparring.algorithms.auto.replay import AutoReplayBuffer
from sparring.algorithms.auto.schedule import Age, Schedule
from sparring.algorithms.auto.trials import Trials
from sparring.algorithms.auto.tuning import TUNING
from sparring.algorithms.base import Stages, finish, mean_stats, non_finite_error
from sparring.algorithms.traits import Traits
from sparring.networks.adam import polyak_update
from sparring.networks.devices import cpu_for, reuse_freed_memory, work_of
from sparring.networks.lstm import RecurrentState
from sparring.networks.state import State
from sparring.policies.base import Resources
from sparring.rollout.capacity import machine_memory, require_capacity, step_bytes
from sparring.rollout.episodes import Episodes
from sparring.rollout.observations import VALUES_AT_ONCE
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Floats

_STEPS_PER_BLOCK = 256  # new steps that start an update
_MINIBATCHES_AT_ONCE = 4  # whose targets are worked out together
_MOST_STEPS_KEPT, _MOST_BYTES_KEPT, _MOST_BYTES_SAVED = 300_000, 2 * 10**9, 63 * 10**6  # and a header
_MOST_REFILL = 20_000
_REFILL_AFTER_CHANGE = 0.25  # of the usual one: less of what it knows is worth keeping
_ROOM_TO_IMPROVE = 4  # in a changed game, values up to so many times the first returns may be right
_STEPS_PER_PROBE_STEP = 8
_MOST_TARGET = 50  # in spreads of the Q-values


def _most_bytes_kept() -> int:
    return min(_MOST_BYTES_KEPT, machine_memory() // 2)


def _steps_that_fit(bytes_per_step: int) -> int:
    return min(_MOST_STEPS_KEPT, _most_bytes_kept() // bytes_per_step)


class Auto(ActorCritic):
    """Stores steps, follows what the game is like, and decides when to take gradient steps and on what."""

    _has_stale_values: bool
    _is_in_league = False
    needs_survivors = uses_spare_time = True

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self._trials = Trials()
        self._capacity = self.buffer_size_for(spec, settings)
        self._empty_buffer()
        self._work = self.batch_size * (work_of(self.actor) + work_of(self.critics))
        reuse_freed_memory(4 * self.batch_size * self.actor.body.width)
        self.age = Age()
        self._wait_for_refill()
        self.chosen_settings = [
            (0, each) for each in first_settings(settings, self._capacity, self.batch_size)
        ]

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
        if self.hyperparameters.add_memory and is_alone and can_gain_history(self.policy):
            self._probe = MemoryProbe(self.replay_buffer, self.policy, self.resources.rng)
        self.fit_to_policy()

    def fit_to_policy(self) -> None:
        """If the policy has a history, give the other networks and the buffer its inputs too."""
        if not (history := self.policy.history):
            return
        self._probe = None
        self.replay_buffer.memories = MemoryTable(history, self.replay_buffer, self._capacity)
        if not self.actor.body.encoder.appended:
            self._add_inputs(history.size)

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

    @classmethod
    def traits_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
        """It needs no help with the size of rewards, or with rare ones."""
        traits = super().traits_for(spec, settings)
        batch_size = traits.batch_size or TUNING.batch_sizes[0]
        return traits._replace(
            scales_rewards=True, searches=True, finds_opponents=True, batch_size=batch_size
        )

    @classmethod
    def buffer_size_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> int:
        """Unless the config says, as many as fit in 2 GB."""
        return super().buffer_size_for(spec, settings) or _steps_that_fit(step_bytes(spec, settings))

    def minibatches(self, schedule: Schedule) -> list[Minibatch]:
        """Draw a few minibatches, and work out their targets together."""
        size, policy = self.batch_size, self.policy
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
        most = 0 if config.steps_per_update else trajectories.size / TUNING.fewest_steps_per_update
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
            with cpu_for(self._work, self.resources.threads):
                minibatches = self.minibatches(schedule) if goes_on() else []
            before = len(steps)
            for minibatch in minibatches:
                yield
                if not goes_on():
                    break
                with cpu_for(self._work, self.resources.threads):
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
            policy.calm_share = TUNING.calm_share * is_tried / (1 + self.is_searching)
        if is_tried:
            policy.mixes = self._trials.judge()
        elif self.settings.self_play:
            policy.mixes = True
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
            FAR_AHEAD: self.replay_buffer.chooses_gamma and schedule.horizon > 1.25 * TUNING.horizon[0],
        }
        for text in filter(news.get, news):
            self._say(text)

    def _update_reward_signals(self) -> dict[str, float]:
        """Give each of the config's learned signals one gradient step."""
        buffer, size = self.replay_buffer, self.batch_size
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
        """Begin with an empty buffer, find out anew what the game is like, and explore more again.

        That the game can be lost is kept. A good player would not show it, and be trained without caution.
        """
        events = self.replay_buffer.events
        self._empty_buffer()
        self.replay_buffer.events = events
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
            self.chosen_settings = [
                (0, each) for each in first_settings(self.settings, fitting, self.batch_size)
            ]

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

    def saved_parts(self) -> Mapping[str, Any]:
        """Return the networks. The optimizers start afresh."""
        names = "actor", "critics", "target", "variance", "alphas", "reward_signals"
        buffer = self.replay_buffer
        statistics = {"rarity": buffer.sparsity, "novelty": buffer.novelty, "events": buffer.events}
        return {name: getattr(self, name) for name in names} | statistics
