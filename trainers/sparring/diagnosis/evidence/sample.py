"""Unbroken stretches of some agents' play."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN
from sparring.diagnosis.evidence.tables import join, take
from sparring_bridge.arrays import Bools, Floats, Ints

_MOST_VALUES = 2**21
_LEAST_ROWS, _FIRST_ROWS, _MOST_ROWS = 512, 2048, 8192
_ROWS_PER_AGENT = 16
_DENSE_STEPS = 100_000
_LEAST_PAUSE, _MOST_PAUSE = 100_000, 1_000_000


class Sample(NamedTuple):
    """N entries, by agent and then in the order in which they happened."""

    agents: Ints
    ages: Ints  # the place in its episode, from 0
    messages: Ints  # counted from the start of the run
    groups: Ints
    endings: Ints  # OPEN unless the entry ends its episode
    rewards: Floats  # for the action of the row before
    features: Floats  # [N, width]
    continuous: Floats  # [N, actions]; zeros where the episode has ended
    discrete: Ints  # [N, branches]
    allowed: Bools  # [N, choices]

    @property
    def follows(self) -> Bools:
        """Marks the rows that continue the episode of the row before."""
        return np.append(False, self._is_same_agent & (self.ages[1:] == self.ages[:-1] + 1))

    @property
    def restarts(self) -> Bools:
        """Marks the rows that begin an episode, right after the same agent's last one."""
        return np.append(False, self._is_same_agent & (self.endings[:-1] != OPEN) & (self.ages[1:] == 0))

    @property
    def _is_same_agent(self) -> Bools:
        return self.agents[1:] == self.agents[:-1]


class Sampler:
    """Takes one sample after another at first, and later one now and then."""

    def __init__(self, width: int) -> None:
        self._capacity = int(np.clip(_MOST_VALUES // max(width, 1), _LEAST_ROWS, _MOST_ROWS))
        self.most_agents = self._capacity // _ROWS_PER_AGENT
        self._parts: list[Sample] = []
        self.rows = self._resumes_at = self._began_at = 0
        self._wanted = min(_FIRST_ROWS, self._capacity)

    def restart(self, time: int) -> None:
        """Sample densely again, since the game may have been changed."""
        self._resumes_at = self._began_at = time

    def is_taking(self, time: int) -> bool:
        """Whether it wants the entries that come after so many."""
        return time >= self._resumes_at

    def add(self, part: Sample) -> None:
        """Take the next entries."""
        self._parts.append(part)
        self.rows += len(part.agents)

    @property
    def is_full(self) -> bool:
        """Whether it is time to `pop`."""
        return self.rows >= self._wanted

    def pop(self, time: int) -> Sample:
        """Return the sample, and plan the next."""
        whole = join(self._parts)
        self._parts, self.rows, self._wanted = [], 0, self._capacity
        if (age := time - self._began_at) > _DENSE_STEPS:
            self._resumes_at = time + int(np.clip(age // 2, _LEAST_PAUSE, _MOST_PAUSE))
        return take(whole, np.argsort(whole.agents, kind="stable"))
