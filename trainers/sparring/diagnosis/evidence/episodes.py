"""What is kept of the rewards, and of the episodes that the tracker has seen end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.tables import extend, join, take
from sparring.rollout.episodes import Episodes, EpisodeTracker
from sparring_bridge.arrays import Bools, Floats, Ints

OPEN, TIME_LIMIT, REWARD, PENALTY, PLAIN = range(5)
"""How an episode ended. A last reward counts only if it stands out from those of ordinary steps."""
EARLY_STEPS = 8192
"""Decisions in which no trainer has learned much."""
_STANDS_OUT = 1.5
_MOST_EPISODES, _MOST_REWARDS = 2000, 8192


class Entries(NamedTuple):
    """N entries, by agent and then in the order in which they happened."""

    agents: Ints
    ages: Ints  # the place in its episode, from 0
    rewards: Floats  # own plus group, for the action of the row before
    endings: Ints


class Results(NamedTuple):
    """E episodes, in the order in which they ended."""

    ids: Ints  # the tracker's, which count episodes as they begin
    lengths: Ints
    returns: Floats  # own plus group
    last_rewards: Floats
    endings: Ints
    has_gained: Bools  # whether any of its rewards was positive


class EpisodeLog:
    """Keeps the first episodes, the latest, and some rewards."""

    def __init__(self, tracker: EpisodeTracker, longest: int = 0) -> None:
        self.tracker, self.longest = tracker, longest
        """The most decisions that an episode is known to allow."""
        self.early = self.recent = Results._make(
            np.zeros(0, kind) for kind in (int, int, float, float, int, bool)
        )
        self.last_early_id = self.decisions = self.gains = 0
        self.ending_counts, self._counts_taken = np.zeros((2, PLAIN + 1), np.int64)
        self.step_rewards: Floats = np.zeros(0)
        self.is_first_step = np.zeros(0, np.bool_)
        """Recent rewards from within episodes, and which of those an episode's first action earned."""
        self.usual_reward = self._low = self._high = 0.0
        """The median of those. Nine in ten lie between the low and the high."""
        self.largest_rewards: Floats = np.zeros(3)
        """The three of greatest size so far, greatest last."""
        self.gaining: Ints = np.zeros(0, np.int64)
        """The agents whose open episode has earned a positive reward."""

    @property
    def ended(self) -> int:
        """How many episodes have ended."""
        return int(self.ending_counts.sum())

    def take_period(self) -> Ints:
        """Return how many episodes have had each ending since the last call."""
        before, self._counts_taken = self._counts_taken, self.ending_counts.copy()
        return self.ending_counts - before

    def add_rewards(self, rewards: Floats, ages: Ints, done: Bools, interrupted: Bools) -> Ints:
        """Take entries' columns [N]. Return the ending that each entry makes."""
        within = (ages > 0) & ~done
        self.step_rewards = np.append(self.step_rewards, rewards[within])[-_MOST_REWARDS:]
        self.is_first_step = np.append(self.is_first_step, ages[within] == 1)[-_MOST_REWARDS:]
        self.gains += int(np.count_nonzero((rewards > 0) & (ages > 0)))
        larger = np.append(self.largest_rewards, rewards[np.abs(rewards) > abs(self.largest_rewards[0])])
        self.largest_rewards = larger[np.argsort(np.abs(larger))[-3:]]
        if len(some := np.sort(self.step_rewards[:: len(self.step_rewards) // 500 + 1])):
            self._low, self.usual_reward, self._high = some[len(some) * np.array([1, 10, 19]) // 20].tolist()
        lasts, endings = (rewards * (ages > 0))[done], np.zeros(len(ages), np.int64)
        is_reward, is_penalty = (
            lasts > _STANDS_OUT * max(self._high, 0),
            lasts < _STANDS_OUT * min(self._low, 0),
        )
        endings[done] = np.select(
            [interrupted[done], is_reward, is_penalty], [TIME_LIMIT, REWARD, PENALTY], PLAIN
        )
        return endings

    def add_episodes(self, entries: Entries, ended: Sequence[Episodes]) -> None:
        """Take entries, and the episodes that they ended."""
        if self.decisions < EARLY_STEPS:
            self.last_early_id = self.tracker.begun - 1
        self.decisions += int(np.count_nonzero(entries.endings == OPEN))
        self.longest = max(self.longest, int(entries.ages.max()))
        has_gained = self._have_gained(entries)
        if not ended:
            return
        episodes = join(ended)
        # The entries lie by agent, and the episodes by time.
        ranks = np.argsort(np.argsort(episodes.agents, kind="stable"))
        endings = entries.endings[(entries.endings != OPEN) & (entries.ages > 0)][ranks]
        returns = episodes.returns + episodes.group_returns
        new = Results(
            episodes.serials, episodes.lengths, returns, episodes.last_rewards, endings, has_gained[ranks]
        )
        self.recent = extend(self.recent, new, _MOST_EPISODES)
        if len(self.early.ids) < _MOST_EPISODES:
            self.early = join([self.early, take(new, new.ids <= self.last_early_id)])
        self.ending_counts += np.bincount(endings, minlength=PLAIN + 1)
        if episodes.interrupted.any():  # Max Step may have been lowered
            self.longest = int(self.recent.lengths.max())

    def _have_gained(self, entries: Entries) -> Bools:
        """Return, for each entry that ends an episode, whether that earned any positive reward."""
        agents, ages, rewards, endings = entries
        starts = np.flatnonzero((ages == 0) | np.append(True, agents[1:] != agents[:-1]))
        lasts = np.append(starts[1:], len(ages)) - 1
        has_gained = np.logical_or.reduceat((rewards > 0) & (ages > 0), starts)
        has_gained |= (ages[starts] > 0) & np.isin(agents[starts], self.gaining)
        is_open, absent = endings[lasts] == OPEN, self.gaining[~np.isin(self.gaining, agents[starts])]
        self.gaining = np.append(absent[-_MOST_EPISODES:], agents[starts][has_gained & is_open])
        return has_gained[~is_open & (ages[lasts] > 0)]
