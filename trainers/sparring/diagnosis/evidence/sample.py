"""Unbroken stretches of some agents' play."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.tables import by_agent, join, take
from sparring_bridge.arrays import Bools, Floats, Ints

_MOST_VALUES = 2**20
_LEAST_ROWS, _FIRST_ROWS, _MOST_ROWS = 512, 2048, 8192
_ROWS_PER_AGENT = 16
_DENSE_STEPS = 100_000
_LEAST_PAUSE, _MOST_PAUSE = 100_000, 1_000_000


class Sample(NamedTuple):
    """N entries, by agent and then in the order in which they happened."""

    agents: Ints
    ages: Ints  # the place in its episode, from 0
    rewards: Floats  # for the action of the row before
    endings: Ints  # OPEN unless the entry ends its episode
    messages: Ints  # counted from the start of the run
    groups: Ints
    features: Floats  # [N, width]
    continuous: Floats  # [N, actions]; zeros where the episode has ended
    discrete: Ints  # [N, branches]
    allowed: Bools  # [N, choices]

    @property
    def follows(self) -> Bools:
        """Marks the rows that continue the episode of the row before."""
        is_same_agent = self.agents[1:] == self.agents[:-1]
        return np.append(False, is_same_agent & (self.ages[1:] == self.ages[:-1] + 1))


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
        """Whether it wants the entries that come after so many decisions."""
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
        parts, self._parts, self.rows, self._wanted = self._parts, [], 0, self._capacity
        if (age := time - self._began_at) > _DENSE_STEPS:
            self._resumes_at = time + int(np.clip(age // 2, _LEAST_PAUSE, _MOST_PAUSE))
        whole = join(parts)
        return take(whole, by_agent(whole.agents)) if len(parts) > 1 else whole
