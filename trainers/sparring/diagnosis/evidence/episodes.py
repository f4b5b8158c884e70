"""How episodes begin, last and end, worked out for many messages at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.tables import extend, join, take
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.core.steps import SOURCE_SHIFT, Agents

OPEN, TIME_LIMIT, REWARD, PENALTY, PLAIN = range(5)
"""How an episode ended. A last reward counts only if it stands out from those of ordinary steps."""
EARLY_STEPS = 8192
_STANDS_OUT = 1.5
_MOST_EPISODES, _MOST_REWARDS = 2000, 8192
_FORGOTTEN_AFTER = 2_000_000  # entries of other agents


class Entries(NamedTuple):
    """N entries, by agent and then in the order in which they happened."""

    agents: Ints
    times: Ints  # how many entries came before each
    rewards: Floats  # own plus group
    done: Bools
    interrupted: Bools


class Episodes(NamedTuple):
    """E episodes, each as far as it has come."""

    agents: Ints
    began: Ints  # the time of its first entry
    latest: Ints  # and that of its latest
    lengths: Ints  # actions whose result has come
    returns: Floats
    gains: Ints  # how many rewards were positive
    unearned: Floats  # the reward on its first entry, which no action of this episode earned
    first_rewards: Floats  # of its first action, unless that ended it
    last_rewards: Floats
    endings: Ints
    previous_endings: Ints  # of the same agent's episode before it; OPEN if there was none
    previous_lengths: Ints

    @staticmethod
    def blank(count: int) -> Episodes:
        """Return zeros."""
        kinds = [np.int64] * 4 + [np.float64, np.int64] + [np.float64] * 3 + [np.int64] * 3
        return Episodes._make(np.zeros(count, kind) for kind in kinds)


class EpisodeLog:
    """Keeps each agent's latest episode, the first and the most recent to end, and some rewards."""

    def __init__(self) -> None:
        self._latest = Episodes.blank(0)  # one for each agent, sorted
        self.early, self.recent = Episodes.blank(0), Episodes.blank(0)
        """Ended episodes: some that began within `EARLY_STEPS`, and the last to end."""
        self.begun = self.longest = self.gains = self.last_gain = 0
        self.ending_counts = np.zeros(PLAIN + 1, np.int64)
        self.successions = np.zeros((3, 2), np.int64)
        """Episodes after none, a longer one and one of a single step, by whether they had a single step."""
        self.step_rewards: Floats = np.zeros(0)
        """Recent rewards from within episodes."""
        self.is_first_step: Bools = np.zeros(0, np.bool_)
        """Which of those an episode's first action earned."""
        self.usual_reward = 0.0
        self.largest_rewards: Floats = np.zeros(3)
        """The three of greatest size so far, greatest last."""

    @property
    def ended(self) -> int:
        """How many episodes have ended."""
        return int(self.ending_counts.sum())

    @property
    def open_ages(self) -> Ints:
        """How many decisions each open episode has had."""
        return self._latest.lengths[self._latest.endings == OPEN]

    def add(self, entries: Entries) -> tuple[Ints, Ints]:
        """Return each entry's place in its episode, from 0, and the ending that it makes."""
        is_new_agent = np.append(True, entries.agents[1:] != entries.agents[:-1])
        starts = np.flatnonzero(is_new_agent | np.append(False, entries.done[:-1]))
        sizes = np.diff(starts, append=len(entries.agents))
        before, continues = self._before(entries.agents[starts], is_new_agent[starts])
        first_ages = np.where(continues, before.lengths + 1, 0)
        ages = np.arange(len(entries.agents)) + np.repeat(first_ages - starts, sizes)
        earned, lasts = np.where(ages > 0, entries.rewards, 0), starts + sizes - 1
        self._add_rewards(entries, ages)

        def total(values: Floats, so_far: Floats) -> Floats:
            return np.add.reduceat(values, starts) + so_far * continues

        returns, lengths = total(earned, before.returns), ages[lasts]
        endings = self._classify(earned[lasts], returns, lengths)
        endings = np.where(entries.interrupted[lasts], TIME_LIMIT, endings) * entries.done[lasts]
        follows = ~is_new_agent[starts]
        previous = [
            np.where(continues, inherited, np.where(follows, np.roll(own, 1), carried))
            for own, carried, inherited in (
                (endings, before.endings, before.previous_endings),
                (lengths, before.lengths, before.previous_lengths),
            )
        ]
        episodes = Episodes(
            entries.agents[starts],
            np.where(continues, before.began, entries.times[starts]),
            entries.times[lasts],
            lengths,
            returns,
            np.add.reduceat((earned > 0).astype(np.int64), starts) + before.gains * continues,
            total(entries.rewards - earned, before.unearned),
            total(earned * ((ages == 1) & ~entries.done), before.first_rewards),
            earned[lasts],
            endings,
            *previous,
        )
        self.begun += int(np.count_nonzero(~continues))
        self._keep(episodes, np.append(~follows[1:], True))
        entry_endings = np.zeros(len(ages), np.int64)
        entry_endings[lasts] = endings
        return ages, entry_endings

    def _before(self, agents: Ints, is_first: Bools) -> tuple[Episodes, Bools]:
        """Return each agent's latest episode, or a blank one, and whether that goes on."""
        known = join([self._latest, Episodes.blank(1)])
        rows = np.searchsorted(self._latest.agents, agents)
        is_known = is_first & (rows < len(self._latest.agents)) & (known.agents[rows] == agents)
        before = take(known, np.where(is_known, rows, -1))
        return before, is_known & (before.endings == OPEN)

    def _add_rewards(self, entries: Entries, ages: Ints) -> None:
        rewards = entries.rewards
        if (within := (ages > 0) & ~entries.done).any():
            self.step_rewards = np.append(self.step_rewards, rewards[within])[-_MOST_REWARDS:]
            self.is_first_step = np.append(self.is_first_step, ages[within] == 1)[-_MOST_REWARDS:]
            self.usual_reward = float(np.median(self.step_rewards[:: len(self.step_rewards) // 500 + 1]))
        if len(gains := entries.times[(rewards > 0) & (ages > 0)]):
            self.gains, self.last_gain = self.gains + len(gains), int(gains.max())
        larger = np.append(self.largest_rewards, rewards[np.abs(rewards) > abs(self.largest_rewards[0])])
        self.largest_rewards = larger[np.argsort(np.abs(larger))[-3:]]

    def _classify(self, lasts: Floats, returns: Floats, lengths: Ints) -> Ints:
        own_usual = (returns - lasts) / np.maximum(lengths - 1, 1)
        is_reward = lasts > _STANDS_OUT * np.maximum(own_usual, max(self.usual_reward, 0))
        is_penalty = lasts < _STANDS_OUT * np.minimum(own_usual, min(self.usual_reward, 0))
        return np.where(is_reward, REWARD, np.where(is_penalty, PENALTY, PLAIN))

    def _keep(self, episodes: Episodes, is_latest: Bools) -> None:
        newest, old = take(episodes, is_latest), self._latest
        stays = ~np.isin(old.agents, newest.agents)
        # Ids that have ended and not come back are mostly those of destroyed agents.
        patience = np.where(
            old.endings == OPEN, _FORGOTTEN_AFTER, 2 * _MOST_REWARDS + 10 * len(newest.agents)
        )
        merged = join([take(old, stays & (newest.latest.max() - old.latest < patience)), newest])
        self._latest = take(merged, np.argsort(merged.agents))
        self.longest = max(self.longest, int(episodes.lengths.max()))

        # An agent that is destroyed before its first decision has had no episode.
        rows = np.flatnonzero((episodes.endings != OPEN) & (episodes.lengths + episodes.previous_endings > 0))
        ended = take(episodes, rows[np.argsort(episodes.latest[rows])])
        self.recent = extend(self.recent, ended, _MOST_EPISODES)
        if len(self.early.agents) < _MOST_EPISODES and (is_early := ended.began < EARLY_STEPS).any():
            self.early = join([self.early, take(ended, is_early)])
        self.ending_counts += np.bincount(ended.endings[ended.lengths > 0], minlength=PLAIN + 1)
        after = np.where(ended.previous_endings == OPEN, 0, 1 + (ended.previous_lengths <= 1))
        self.successions += np.bincount(2 * after + (ended.lengths <= 1), minlength=6).reshape(3, 2)

    def abandon(self, agents: Agents) -> None:
        """Forget the latest episodes of some agents."""
        ids = self._latest.agents
        gone = np.isin(ids, list(agents)) if isinstance(agents, frozenset) else ids >> SOURCE_SHIFT == agents
        self._latest = take(self._latest, ~gone)
