"""What `auto` stores of each step, and how it draws minibatches from that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sparring.algorithms.auto.events import Events
from sparring.algorithms.auto.exploration import Novelty, Rarity, good_steps
from sparring.algorithms.auto.schedule import Schedule, Seen
from sparring.policies.actor_policy import ActorPolicy
from sparring.reward_signals.base import Transitions
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.linked_replay import LinkedReplayBuffer
from sparring.rollout.observations import Observations
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.behavior import RewardSignal
from sparring_bridge.arrays import Array, Bools, Floats, Ints

NOVELTY_GAMMA = 0.97
_LEAD_UP_STEPS = 20  # before a good reward, on average
_CANDIDATES = 8  # for each step drawn, to be weighed against each other
_EARLY_STEPS = 50  # a step so far into its episode is drawn half as often as the first, at most
_MOST_GOOD_STEPS = 4096
_GOOD_STEPS_FOR_ALL = 200  # with fewer, their share of a minibatch is capped, so that they are not overfitted


class Sample(NamedTuple):
    """B steps, each with where up to n steps from it led. There are H heads, as in `TwinCritics`."""

    observations: Observations
    actions: Floats  # [B, continuous + choices]
    action_masks: Bools  # [B, choices]
    returns: Floats  # [B, H], discounted over those steps
    discounts: Floats  # [B, H], of the value that follows
    next_observations: Observations
    next_action_masks: Bools  # [B, choices]
    sequences: Sequences | None = None


class Sequences(NamedTuple):
    """With memory, the B steps lie in S sequences, and `next_observations` are only one step on."""

    present: Bools  # [S, longest]
    memory: Floats  # [S, memory_size], at their starts
    last_rows: Ints  # [B]: the row whose next observation ends each one's n steps


def _choose(serials: Ints, count: int, weights: Floats, rng: np.random.Generator) -> Ints:
    chances = weights.astype(np.float64)
    return rng.choice(serials, count, p=chances / chances.sum())


class Experience:
    """The heads are the config's reward signals, then the group's reward, and then novelty."""

    def __init__(
        self,
        policy: ActorPolicy,
        signals: RewardSignals,
        rng: np.random.Generator,
        settings: BehaviorSettings,
        capacity: int,
    ) -> None:
        self.rarity, self.novelty, self.events = Rarity(), Novelty(policy.inputs, rng), Events()
        self.buffer = LinkedReplayBuffer(capacity)
        self._policy, self._signals, self._horizon = policy, signals, settings.time_horizon
        extrinsic = settings.reward_signals.get("extrinsic", RewardSignal(strength=0))
        self._strength = extrinsic.strength
        self._gammas = np.array([*signals.gammas, extrinsic.gamma, NOVELTY_GAMMA], np.float32)
        self._open_gammas = np.isnan(self._gammas)  # those that the config leaves to the schedule
        self.chooses_gamma = bool(self._open_gammas.any())
        self._good = np.zeros(0, np.int64)  # serials

    @property
    def seen(self) -> Seen:
        """What the schedule goes by."""
        rarity, events = self.rarity, self.events
        return Seen(
            rarity.value, events.count.item() > 0, events.latest_end.item(), rarity.is_effort.item() > 0
        )

    def add(self, trajectories: Trajectories) -> None:
        """Store trajectories."""
        transitions, size = self._signals.transitions(trajectories), trajectories.size
        rewards = self._strength * (trajectories.rewards + trajectories.group_rewards)
        is_good = good_steps(rewards, transitions.terminated)
        continuous = transitions.actions[:, : self._policy.spec.actions.continuous]
        self.rarity.add(rewards, is_good | (self._strength == 0), continuous)  # at 0, nothing is sought
        assert trajectories.outlived is not None
        arrivals = (
            self._policy.normalize(each.features()) for each in transitions.next_observations.chunks()
        )
        columns = {
            "regions": np.concatenate(list(map(self.novelty.visit, arrivals))).astype(np.int32),
            "actions": transitions.actions,
            "action_masks": trajectories.action_masks,
            "next_action_masks": trajectories.shifted(
                trajectories.action_masks, trajectories.final_action_masks | trajectories.outlived[:, None]
            ),
            "rewards": trajectories.rewards,
            "group_rewards": trajectories.group_rewards,
            "terminated": transitions.terminated,
            "outlived": trajectories.shifted(np.zeros(size, np.bool_), trajectories.outlived),
            "is_good": is_good,
            "memory": trajectories.outputs.get("memory", np.zeros((size, 0), np.float32)),
        }
        self.buffer.add_trajectories(
            ReplaySample(transitions.observations, transitions.next_observations, columns),
            trajectories.lengths,
            (trajectories.lengths == self._horizon) & ~trajectories.terminated,
        )
        new = self._note_good_steps(size)
        self.events.add(rewards, self.buffer.at("age", new[self.buffer.at("terminated", new)]) + 1)

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take a saved buffer."""
        self.buffer.load_state(state, self._policy.spec)
        self._note_good_steps(self.buffer.size)

    def _note_good_steps(self, newest: int) -> Ints:
        """Look at the newest steps, and return their serials."""
        buffer = self.buffer
        new = np.arange(max(buffer.oldest, buffer.total - newest), buffer.total)
        good = np.concatenate([self._good[self._good >= buffer.oldest], new[buffer.at("is_good", new)]])
        self._good = good[-_MOST_GOOD_STEPS:]
        return new

    def _draw(self, count: int, now: Schedule, rng: np.random.Generator) -> Ints:
        """Favour recent steps, whose actions are nearer the policy's, and those early in their episodes.

        An agent that has fallen over can lie there until its time is up, and would else fill the minibatch.
        `rare_share` comes from the lead-up to good rewards, or while those are too few, to new regions.
        """
        buffer, rare_share = self.buffer, now.rare_share
        recent = buffer.oldest + (buffer.size * np.sqrt(rng.random(_CANDIDATES * count))).astype(np.int64)
        serials = _choose(
            recent, count, (_EARLY_STEPS + buffer.at("age", recent)) ** -float(now.early_emphasis), rng
        )
        if not rare_share:
            return serials
        goods = round(count * min(rare_share, len(self._good) / _GOOD_STEPS_FOR_ALL))
        news = round(count * rare_share) - goods
        candidates = rng.integers(buffer.oldest, buffer.total, _CANDIDATES * count)
        bonuses = self.novelty.bonuses(buffer.at("regions", candidates))
        ends = np.concatenate([rng.choice(self._good, goods), _choose(candidates, news, bonuses**2, rng)])
        lead_ups = rng.geometric(np.repeat([1 / _LEAD_UP_STEPS, 0.5], [goods, news])) - 1
        serials[: len(ends)] = buffer.rewind(ends, lead_ups % (3 * _LEAD_UP_STEPS))
        return rng.permutation(serials)

    def sample(self, count: int, now: Schedule, rng: np.random.Generator) -> Sample:
        """Draw `count` steps. With memory, draw whole sequences of up to that many in all."""
        buffer, length = self.buffer, self._policy.sequence_length
        self._gammas[self._open_gammas] = 1 - 1 / now.horizon
        serials, n_step, rare_share = self._draw(count // length, now, rng), now.n_step, now.rare_share
        if not self._policy.memory_size:
            path, exists = buffer.paths(serials, n_step)
            return self._sample(path, exists, path[:, -1], rare_share)
        starts = buffer.rewind(serials, buffer.at("age", serials) % length)
        whole, present = buffer.paths(starts, length)
        present = present[:, : present.sum(axis=1).max()]
        serials = whole[:, : present.shape[1]][present]
        sequence_ends = np.cumsum(present.sum(axis=1))[present.nonzero()[0], None]
        rows = np.arange(len(serials))[:, None] + np.arange(n_step)
        exists, rows = rows < sequence_ends, np.minimum(rows, sequence_ends - 1)
        sequences = Sequences(present, buffer.at("memory", starts), rows[:, -1])
        return self._sample(serials[rows], exists, serials, rare_share)._replace(sequences=sequences)

    def _sample(self, path: Ints, exists: Bools, leading: Ints, rare_share: float) -> Sample:
        """`path` [B, n] has the steps whose rewards count. `leading` [B] gives the next observations."""
        buffer, signals, last = self.buffer, self._signals, path[:, -1]
        rewards = np.zeros((*path.shape, len(self._gammas)), np.float32)
        steps = self.transitions(path[exists]) if signals.providers else None
        rewards[exists, :-2] = signals.rewards(buffer.at("rewards", path[exists]), steps)
        rewards[..., -2] = self._strength * exists * buffer.at("group_rewards", path)
        if rare_share:  # their mean is taken off, so that living longer earns nothing
            bonuses = self.novelty.bonuses(buffer.at("regions", path[exists]))
            rewards[exists, -1] = bonuses / bonuses.mean() - 1
        weights = self._gammas ** np.arange(path.shape[1], dtype=np.float32)[:, None]
        terminated = buffer.at("terminated", last)
        # A member that its group outlives still shares in the group's rewards, as a survivor expects them.
        continues = np.column_stack(
            [
                signals.continues(terminated),
                ~terminated | buffer.at("outlived", last),
                ~terminated & bool(rare_share),
            ]
        )
        return Sample(
            buffer.observations(path[:, 0]),
            buffer.at("actions", path[:, 0]),
            buffer.at("action_masks", path[:, 0]),
            np.einsum("bnh,nh->bh", rewards, weights),
            continues * self._gammas ** exists.sum(axis=1, keepdims=True, dtype=np.float32),
            buffer.next_observations(leading),
            buffer.at("next_action_masks", leading),
        )

    def transitions(self, serials: Ints) -> Transitions:
        """Return steps as the learned reward signals take them."""
        buffer = self.buffer
        return Transitions(
            buffer.observations(serials),
            buffer.at("actions", serials),
            buffer.next_observations(serials),
            buffer.at("terminated", serials),
        )
