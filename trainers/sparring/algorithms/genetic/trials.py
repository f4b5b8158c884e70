"""Evaluating a population on a scene's agents, each of which plays one network for a whole episode."""

from __future__ import annotations

import numpy as np

from sparring.algorithms.genetic.policy import GenomePolicy
from sparring.policies.base import Decider, Decision
from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents, zero_padded
from sparring.rollout.features import join_sensors
from sparring_bridge import Actions, Steps
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.core.steps import Agents

_IDLE = 0


class Trials(Decider):
    """An agent that begins an episode takes the next network in the queue.

    If the queue is empty, the agent takes its first allowed actions, and that episode is not recorded. An
    episode that lasts `longest` decisions is scored by its return so far.
    """

    def __init__(self, policy: GenomePolicy, longest: int) -> None:
        self.spec, self._policy, self._longest = policy.spec, policy, longest
        self._tracker = EpisodeTracker()
        # By slot. Members are counted from 1 here, so that a new slot is idle.
        self._members, self._ages, self._returns = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        self.begin(np.zeros((0, policy.topology.genes), np.float32), 1)

    def begin(self, genomes: Floats, episodes: int) -> None:
        """Queue so many episodes for each of `genomes` [members, genes]. The last round must have ended."""
        self._genomes, self._episodes = genomes, episodes
        self._queue = np.tile(np.arange(1, len(genomes) + 1), episodes)
        self._totals = np.zeros(len(genomes) + 1)
        self._open = len(self._queue)
        self.stalled_for = 0
        """Messages in a row in which episodes were wanted, and no agent was playing one."""

    def cancel(self) -> None:
        """End the round with the episodes that are under way."""
        self._open -= len(self._queue)
        self._queue = self._queue[:0]

    @property
    def is_done(self) -> bool:
        """Whether every episode of the round has been played."""
        return self._open == 0

    @property
    def mean_returns(self) -> Floats:
        """[members], once the round is done. Group rewards count too."""
        return self._totals[1:] / self._episodes

    def respond(self, steps: Steps) -> Decision:
        """Answer each agent with its own network."""
        members, recorded = np.empty(steps.decision_count, np.int64), []
        for part, answers in split_repeated_agents(steps):
            slots = self._tracker.enter(part)[0]
            if (capacity := self._tracker.capacity) > len(self._members):
                self._members, self._ages, self._returns = (
                    zero_padded(each, capacity) for each in (self._members, self._ages, self._returns)
                )
            recorded.append(self._track_episodes(part, slots))
            members[answers] = self._members[slots[~part.done]]
        self.stalled_for = self.stalled_for + 1 if len(self._queue) == self._open else 0
        return Decision(self._act(steps.decisions(), members), {}, {}, Steps.join(recorded))

    def _track_episodes(self, steps: Steps, slots: Ints) -> Steps:
        """Score, end and begin episodes. Return the entries that belong to a network's."""
        was_playing, ages = self._members[slots] != _IDLE, self._ages[slots]
        self._returns[slots] += steps.rewards + steps.group_rewards
        is_overdue = (ages >= self._longest) & ~steps.done
        cut = was_playing & is_overdue
        self._add_results(slots[cut | (was_playing & steps.done)])
        # If episodes never end and the game may not be reset, an agent that has long been idle may begin.
        is_playing = was_playing | self._assign(
            slots, ~was_playing & (is_overdue | ((ages == 0) & ~steps.done))
        )
        self._ages[slots] = np.where(steps.done, 0, np.where(is_overdue, 1, ages + 1))
        return steps._replace(done=steps.done | cut, interrupted=steps.interrupted | cut).take(is_playing)

    def _add_results(self, slots: Ints) -> None:
        if len(slots):
            np.add.at(self._totals, self._members[slots], self._returns[slots])
            self._members[slots] = _IDLE
            self._open -= len(slots)

    def _assign(self, slots: Ints, is_free: Bools) -> Bools:
        is_free[is_free.nonzero()[0][len(self._queue) :]] = False
        if len(taking := slots[is_free]):
            self._members[taking], self._queue = np.split(self._queue, [len(taking)])
            self._returns[taking] = 0
        return is_free

    def _act(self, asking: Steps, members: Ints) -> Actions:
        playing = members.nonzero()[0]
        features = self._policy.normalize(join_sensors(asking.observations)[playing])
        continuous = np.zeros((asking.size, self.spec.actions.continuous), np.float32)
        scores = np.zeros(asking.allowed.shape, np.float32)
        continuous[playing], scores[playing] = self._policy.outputs(
            features, self._genomes[members[playing] - 1]
        )
        return self._policy.best_actions((continuous, scores), asking.allowed)

    def abandon(self, agents: Agents) -> None:
        """Queue these agents' unfinished episodes again."""
        slots = self._tracker.abandon(agents)[0]
        members = self._members[slots]
        self._queue = np.concatenate([members[members != _IDLE], self._queue])
        self._members[slots], self._ages[slots], self.stalled_for = _IDLE, 0, 0
