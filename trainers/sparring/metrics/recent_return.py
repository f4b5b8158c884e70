"""The mean return of a behavior's latest episodes.

The first episodes to end are the short ones, and in most games those are all wins or all losses. So episodes
count in the order in which they began: each waits until all that began before it have ended.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sparring.rollout.episodes import Episodes, EpisodeTracker
from sparring.rollout.limits import ORDINARY
from sparring_bridge.core.steps import Agents

MOST_EPISODES = 100
FEWEST_EPISODES = 10
_EPISODES_OF_ANY_AGE = 20
_OVERDUE_DECISIONS = 1000
_FREAK_RATIO = 20


class Episode(NamedTuple):
    """One episode that counts."""

    own: float
    group: float | None
    """None if the agent left before its group's episode was over."""
    first_step: int = 0
    last_step: int = 0
    """The behavior's steps when it began and ended."""

    @property
    def total(self) -> float:
        """The own return plus the group's."""
        return self.own + (self.group or 0)


class Estimate(NamedTuple):
    """Means over the recent episodes."""

    own: float
    group: float = 0.0
    step: float = 0.0
    """Halfway through the episodes."""
    episodes: int = MOST_EPISODES
    variance: float = 0.0
    """Of one episode's `total`."""

    @property
    def total(self) -> float:
        """The own return plus the group's."""
        return self.own + self.group


class RecentReturn:
    """Follows the episodes of a tracker. Episodes are known by their serials."""

    def __init__(self, tracker: EpisodeTracker, summary_freq: int) -> None:
        self._tracker, self._summary_freq = tracker, summary_freq
        self._longest = self._episodes = self._freaks_end = 0
        self._largest = self._freak_size = 0.0
        self._is_thinned = False
        self.restart()

    def restart(self) -> None:
        """Count only episodes that begin from now on."""
        self._recent: deque[Episode] = deque(maxlen=MOST_EPISODES)
        self._estimate: Estimate | None = None
        self._skip_open_episodes()

    def _skip_open_episodes(self) -> None:
        self._next = self._begun = self._tracker.begun
        self._beginnings: deque[tuple[int, int]] = deque()  # serials below the first began by this step
        self._waiting: dict[int, tuple[float, float | None, int] | None] = {}  # None if it was dropped

    def abandon(self, agents: Agents) -> None:
        """Leave out these agents' open episodes. Call it before the tracker forgets them."""
        serials = self._tracker.open_serials(agents)
        if isinstance(agents, frozenset):
            self._waiting |= {serial: None for serial in serials if serial >= self._next}
        elif serials:  # a reset cuts off the long episodes, so the short ones beside them must go too
            self._skip_open_episodes()

    def add(self, ended: Sequence[Episodes], step: int, left_out: Collection[int] = ()) -> list[Episode]:
        """Take the ended episodes, except the serials `left_out`. Return those whose turn has come."""
        if self._tracker.begun > self._begun:
            self._begun = self._tracker.begun
            self._beginnings.append((self._begun, step))
        for part in ended:
            self._longest = max(self._longest, *part.lengths.tolist())
            columns = part.serials, part.returns, part.group_returns, part.outlived
            for serial, own, group, is_outlived in zip(*(each.tolist() for each in columns), strict=True):
                if serial >= self._next:
                    self._waiting[serial] = own, None if is_outlived else group, step
        if left_out:
            self._is_thinned = True
            self._waiting |= {serial: None for serial in left_out if serial >= self._next}
        counted = []
        while self._waiting:
            while self._beginnings[0][0] <= self._next:
                self._beginnings.popleft()
            began = self._beginnings[0][1]
            if self._next in self._waiting:
                result = self._waiting.pop(self._next)
            elif step - began > self._tracker.open_count * max(_OVERDUE_DECISIONS, 3 * self._longest):
                result = *self._tracker.returns_so_far(self._next), step  # it may never end
            else:
                break
            self._next += 1
            if result and not self._is_freak(abs(result[0] + (result[1] or 0))):
                counted.append(Episode(result[0], result[1], began, result[2]))
        if counted:
            self._recent.extend(counted)
            self._estimate = None
        return counted

    def _is_freak(self, size: float) -> bool:
        """Whether a return dwarfs all before it. It may be a glitch, so only later episodes like it count."""
        self._episodes += 1
        if self._next > self._freaks_end:
            self._largest, self._freak_size = max(self._largest, self._freak_size), 0.0
        if size <= max(ORDINARY, _FREAK_RATIO * self._largest) or self._episodes <= FEWEST_EPISODES:
            self._largest = max(self._largest, size)
            return False
        if not self._freak_size:
            self._freaks_end = self._tracker.begun  # the episodes now open may have had the same glitch
        self._freak_size = max(self._freak_size, size)
        return True

    @property
    def estimate(self) -> Estimate | None:
        """None until there is one. A handful of episodes will do only if no others are waiting."""
        if not self._recent or (len(self._recent) < FEWEST_EPISODES and self._waiting):
            return None
        self._estimate = self._estimate or self._compute()
        return self._estimate

    def _compute(self) -> Estimate:
        table = np.array(self._recent, np.float64)  # [E, 4]; None becomes NaN
        # Where episodes are long, a hundred of them would reach back to a much earlier policy.
        newest = table[-1, 2]
        count = np.count_nonzero(table[:, 2] >= newest - max(self._summary_freq, newest / 10))
        # Where most are left out, even twenty would.
        least = FEWEST_EPISODES if self._is_thinned else max(_EPISODES_OF_ANY_AGE, self._tracker.open_count)
        own, groups, *steps = table[-max(int(count), least) :].T
        is_known = ~np.isnan(groups)
        group = float(groups[is_known].mean()) if is_known.any() else 0.0
        variance = float(np.var(own + np.where(is_known, groups, group)))
        return Estimate(float(own.mean()), group, float(np.mean(steps)), len(own), variance)
