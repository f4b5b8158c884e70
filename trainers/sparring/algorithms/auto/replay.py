"""What `auto` stores of each step, and how it draws minibatches from that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sparring.algorithms.auto.events import Events
from sparring.algorithms.auto.exploration import RECENT_STEPS, REGIONS, Novelty, RewardSparsity, good_steps
from sparring.algorithms.auto.memory import MemoryTable
from sparring.algorithms.auto.schedule import EnvironmentStatistics, Schedule
from sparring.algorithms.auto.tuning import TUNING
from sparring.policies.actor_policy import ActorPolicy
from sparring.reward_signals.base import Transitions
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.linked_replay import LinkedReplayBuffer
from sparring.rollout.observations import Observations
from sparring.rollout.replay_buffer import NEXT_ROWS, ReplaySample
from sparring.rollout.sequences import sizes_within
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.behavior import RewardSignal
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Bools, Floats, Ints

GROUP_HEAD, NOVELTY_HEAD = -2, -1
_SURVIVOR_ROWS = "survivor_observation_rows"
_CANDIDATES = 8  # for each step drawn, to be weighed against each other
_CHOICE_CODES = 13  # a prime, which keeps the squares of 7 choices apart
_MOST_GOOD_STEPS = 4096
_MOST_EXTRA_STEPS = 30
_STALE_SHARE = 0.01  # of the buffer may be newer than the chances, which cost a walk through all of it


class Sample(NamedTuple):
    """B steps, each with where up to n steps from it led. There are H heads, as in `TwinCritics`."""

    observations: Observations
    actions: Floats  # [B, continuous + choices]
    action_masks: Bools  # [B, choices]
    returns: Floats  # [B, H], discounted over those steps
    discounts: Floats  # [B, H], of the value that follows
    next_observations: Observations  # a survivor's, where the agent died and its group plays on
    next_action_masks: Bools  # [B, choices]
    own_next_observations: Observations | None  # only if they differ, and a signal's return goes on from them
    memory: Floats | None = None  # [B, memory_size], of a history
    next_memory: Floats | None = None
    sequences: Sequences | None = None


class Sequences(NamedTuple):
    """With an LSTM, the B steps lie in S sequences, and `next_observations` are only one step on."""

    present: Bools  # [S, longest]
    memory: Floats  # [S, memory_size], at their starts
    last_rows: Ints  # [B]: the row whose next observation ends each one's n steps


class AutoReplayBuffer(LinkedReplayBuffer):
    """It also follows what the game is like. The heads are the reward signals, the group and novelty."""

    def __init__(
        self,
        policy: ActorPolicy,
        signals: RewardSignals,
        rng: np.random.Generator,
        settings: BehaviorSettings,
        capacity: int,
        most_bytes: float,
    ) -> None:
        super().__init__(capacity, most_bytes)
        self.sparsity, self.novelty, self.events = RewardSparsity(), Novelty(policy.inputs, rng), Events()
        self._policy, self._signals, self._horizon = policy, signals, settings.time_horizon
        extrinsic = settings.reward_signals.get("extrinsic", RewardSignal(strength=0))
        self._strength = extrinsic.strength
        self._gammas = np.array([*signals.gammas, extrinsic.gamma, TUNING.novelty_gamma], np.float32)
        self._open_gammas = np.isnan(self._gammas)  # those that the config leaves to the schedule
        self.chooses_gamma = bool(self._open_gammas.any())
        self._good = np.zeros(0, np.int64)  # the ids of steps with a good reward
        self._rare_ids, self._rare_sums = self._good, np.zeros(0, np.float32)
        self.memories: MemoryTable | None = None
        """Once the policy has a history."""

    @property
    def statistics(self) -> EnvironmentStatistics:
        """What the schedule goes by."""
        sparsity, events, recent = self.sparsity, self.events, self.newest(min(self.size, RECENT_STEPS))
        return EnvironmentStatistics(
            sparsity.value,
            events.count.item() > 0,
            events.latest_end.item(),
            sparsity.is_effort.item() > 0,
            sparsity.rate.item(),
            float(self.at("is_good", recent).mean()) if self.size else 1,
            bool(self.size and self.at("group_rewards", recent).any()),
        )

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Store trajectories."""
        transitions, size = self._signals.transitions(trajectories), trajectories.size
        rewards = self._strength * (trajectories.rewards + trajectories.group_rewards)
        is_good = good_steps(rewards, transitions.terminated)
        continuous = transitions.actions[:, : self._policy.spec.actions.continuous]
        self.sparsity.add(rewards, is_good | (self._strength == 0), continuous)  # at 0, nothing is sought
        outlived, survivors = trajectories.outlived, trajectories.survivor_observations
        assert outlived is not None and survivors is not None
        arrivals = (
            self._policy.normalize(each.features()) for each in transitions.next_observations.chunks()
        )
        columns = {
            "regions": np.concatenate(list(map(self.novelty.visit, arrivals))).astype(np.int32),
            "actions": transitions.actions,
            "action_masks": trajectories.action_masks,
            "next_action_masks": trajectories.shifted(
                trajectories.action_masks, trajectories.final_action_masks | outlived[:, None]
            ),
            "rewards": trajectories.rewards,
            "group_rewards": trajectories.group_rewards,
            "terminated": transitions.terminated,
            "outlived": trajectories.shifted(np.zeros(size, np.bool_), outlived),
            _SURVIVOR_ROWS: trajectories.shifted(trajectories.observations.rows, survivors.rows),
            "is_good": is_good,
            "memory": trajectories.outputs.get("memory", np.zeros((size, 0), np.float32)),
        }
        self.add_linked(
            ReplaySample(transitions.observations, transitions.next_observations, columns),
            trajectories.lengths,
            (trajectories.lengths == self._horizon) & ~trajectories.terminated,
        )
        new = self.newest(size)
        self._note_good_steps(new)
        has_ended = trajectories.terminated | (trajectories.lengths < self._horizon)
        wins = has_ended & (rewards[np.cumsum(trajectories.lengths) - 1] > 0)
        self.sparsity.add_episodes(int(np.sum(self.at("age", new) == 0)), int(wins.sum()))
        self.events.add(rewards, self.at("age", new[self.at("terminated", new)]) + 1)

    def load_state(self, state: Mapping[str, Array], spec: BehaviorSpec) -> None:
        """Take a saved buffer. In the first of those, a survivor's observation stands as the next one."""
        super().load_state({_SURVIVOR_ROWS: state[NEXT_ROWS], **state}, spec)
        self._note_good_steps(self.newest(self.size))

    def _note_good_steps(self, new: Ints) -> None:
        good = np.concatenate([self._good[self._good >= self.oldest], new[self.at("is_good", new)]])
        self._good = good[-_MOST_GOOD_STEPS:]

    def return_size(self, horizon: float) -> float:
        """Return about how large the game's discounted returns are, whatever their signs."""
        ids = self.newest(self.size)
        paid = np.abs(self.at("rewards", ids)).sum() + np.abs(self.at("group_rewards", ids)).sum()
        return abs(self._strength) * float(paid / (self.at("terminated", ids).sum() + self.size / horizon))

    def _rare_chances(self, ids: Ints) -> Floats:
        """Return the running sum [size] of each step's chance of being in the `rare_share` of a minibatch.

        That favours the regions that have led up to good rewards or, while those are few, the least visited.
        Only where a step began and what it chose count. To go by how it turned out would flatter a gamble.
        """
        earlier, exists = self.previous(ids)
        regions = np.where(exists, self.at("regions", earlier), REGIONS)
        choices = self.at("actions", ids)[:, self._policy.spec.actions.continuous :]
        codes = (choices @ np.arange(choices.shape[1], dtype=np.float32) ** 2).astype(np.int64)
        regions = regions + (REGIONS + 1) * (codes % _CHOICE_CODES)
        visits, steps = np.bincount(regions), self._good
        lead_ups = np.zeros(len(visits))
        for distance in range(3 * TUNING.lead_up_steps):
            np.add.at(lead_ups, regions[steps - self.oldest], (1 - 1 / TUNING.lead_up_steps) ** distance)
            earlier, exists = self.previous(steps)
            steps = earlier[exists]
        share = min(1, len(self._good) / TUNING.good_steps_for_all)
        chances = share * lead_ups / max(lead_ups.sum(), 1) + (1 - share) / np.count_nonzero(visits)
        return np.cumsum((chances / np.maximum(visits, 1))[regions])

    def _draw(self, count: int, schedule: Schedule, rng: np.random.Generator) -> Ints:
        """Favour recent steps, whose actions are nearer the policy's, and those early in their episodes.

        An agent that has fallen over can lie there until its time is up, and would else fill the minibatch.
        """
        recent = (self.size * np.sqrt(rng.random(_CANDIDATES * count))).astype(np.int64)
        chances = (TUNING.early_steps + self.at("age", self.oldest + recent)) ** -float(
            schedule.early_emphasis
        )
        ids = self.oldest + rng.choice(recent, count, p=chances / chances.sum())
        if rare := round(count * schedule.rare_share):
            if not len(self._rare_ids) or self.total - 1 - self._rare_ids[-1] > _STALE_SHARE * self.size:
                self._rare_ids = self.newest(self.size)
                self._rare_sums = self._rare_chances(self._rare_ids)
            drawn = self._rare_ids[self._rare_sums.searchsorted(self._rare_sums[-1] * rng.random(rare))]
            ids[:rare] = np.where(drawn < self.oldest, ids[:rare], drawn)
            rng.shuffle(ids)
        return ids

    def minibatch(self, count: int, schedule: Schedule, rng: np.random.Generator) -> Sample:
        """Draw `count` steps. With an LSTM they lie in sequences, as many as it takes."""
        self._gammas[self._open_gammas] = 1 - 1 / schedule.horizon
        n_step, rare_share = schedule.n_step, schedule.rare_share
        ids = self._draw(count, schedule, rng)
        counts = np.full((count, 1), n_step)
        if schedule.extra_steps:
            counts += (
                rng.geometric(1 / (1 + schedule.extra_steps), counts.shape).clip(max=_MOST_EXTRA_STEPS) - 1
            )
        is_counted = np.arange(counts.max()) < counts
        offsets = is_counted.cumsum(axis=1) - 1  # a shorter target repeats its last step
        if not self._policy.actor.body.lstm:
            path, exists = self.paths(ids, counts.max())
            path = np.take_along_axis(path, offsets, axis=1)
            return self._sample(path, exists & is_counted, path[:, -1], rare_share)
        length = self._policy.sequence_length
        starts = self.rewind(ids, self.at("age", ids) % length)
        whole, present = self.paths(starts, length)
        sizes = sizes_within(present.sum(axis=1), count)
        present = np.arange(sizes.max()) < sizes[:, None]
        ids = whole[: len(sizes), : sizes.max()][present]
        sequence_ends = np.repeat(np.cumsum(sizes), sizes)[:, None]
        rows = np.arange(count)[:, None] + offsets
        exists, rows = (rows < sequence_ends) & is_counted, np.minimum(rows, sequence_ends - 1)
        sequences = Sequences(present, self.at("memory", starts[: len(sizes)]), rows[:, -1])
        return self._sample(ids[rows], exists, ids, rare_share)._replace(sequences=sequences)

    def _sample(self, path: Ints, exists: Bools, leading: Ints, rare_share: float) -> Sample:
        """`path` [B, n] has the steps whose rewards count. `leading` [B] gives the next observations."""
        signals, last = self._signals, path[:, -1]
        rewards = np.zeros((*path.shape, len(self._gammas)), np.float32)
        steps = self.transitions(path[exists]) if signals.providers else None
        rewards[exists, :GROUP_HEAD] = signals.rewards(self.at("rewards", path[exists]), steps)
        rewards[..., GROUP_HEAD] = self._strength * exists * self.at("group_rewards", path)
        if rare_share:  # their mean is taken off, so that living longer earns nothing
            bonuses = self.novelty.bonuses(self.at("regions", path[exists]))
            rewards[exists, NOVELTY_HEAD] = bonuses / bonuses.mean() - 1
        weights = self._gammas ** np.arange(path.shape[1], dtype=np.float32)[:, None]
        terminated = self.at("terminated", last)
        # A member that its group outlives still shares in the group's rewards, as a survivor expects them.
        continues = np.column_stack(
            [
                signals.continues(terminated),
                ~terminated | self.at("outlived", last),
                ~terminated & bool(rare_share),
            ]
        )
        needs_own = signals.needs_terminal_observations and self.at("outlived", leading).any()
        return Sample(
            self.observations(path[:, 0]),
            self.at("actions", path[:, 0]),
            self.at("action_masks", path[:, 0]),
            np.einsum("bnh,nh->bh", rewards, weights),
            continues * self._gammas ** exists.sum(axis=1, keepdims=True, dtype=np.float32),
            self.observations(leading, _SURVIVOR_ROWS),
            self.at("next_action_masks", leading),
            self.observations(leading, NEXT_ROWS) if needs_own else None,
            self.memories.before(path[:, 0]) if self.memories else None,
            # A survivor's own memory is not known.
            self.memories.after(leading) * ~self.at("outlived", leading)[:, None] if self.memories else None,
        )

    def transitions(self, ids: Ints) -> Transitions:
        """Return steps as the learned reward signals take them."""
        return Transitions(
            self.observations(ids),
            self.at("actions", ids),
            self.observations(ids, NEXT_ROWS),
            self.at("terminated", ids),
        )
