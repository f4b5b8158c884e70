"""A replay buffer in which each step knows its agent's previous and next one."""

from __future__ import annotations

import math

import numpy as np

from sparring.rollout.replay_buffer import ReplayBuffer, ReplaySample
from sparring_bridge.arrays import Bools, Ints

_MOST_OPEN_ENDS = 2**17


class LinkedReplayBuffer(ReplayBuffer):
    """The columns `ahead` and `behind` say how many ids away a step's neighbours are, or 0 for none.

    `age` counts the steps of its episode before it.
    """

    def __init__(self, capacity: int, most_bytes: float = math.inf) -> None:
        super().__init__(capacity, most_bytes)
        self._open_ends: dict[int, int] = {}  # a trajectory's last id, by the observation that it led to

    def add_linked(self, steps: ReplaySample, lengths: Ints, may_go_on: Bools) -> None:
        """Add T trajectories that lie end to end. One that `may_go_on` [T] is joined to its sequel."""
        ends, count = np.cumsum(lengths), int(lengths.sum())
        starts, (ahead, behind) = ends - lengths, np.ones((2, count), np.int32)
        ahead[ends - 1] = behind[starts] = 0
        ages = (np.arange(count) - np.repeat(starts, lengths)).astype(np.int32)
        firsts, finals = steps.observations.rows[starts], steps.next_observations.rows[ends - 1]
        columns = starts, ends, firsts, finals, may_go_on
        for start, end, first, final, is_open in zip(*(each.tolist() for each in columns), strict=True):
            if (before := self._open_ends.pop(first, -1)) >= self.oldest:
                behind[start] = self.total + start - before
                if before >= self.total:
                    ahead[before - self.total], age = behind[start], ages[before - self.total]
                else:
                    place = before % self._capacity
                    self._columns["ahead"][place], age = behind[start], self._columns["age"][place]
                ages[start:end] += age + 1
            if is_open:
                self._open_ends[final] = self.total + end - 1
        if len(self._open_ends) > _MOST_OPEN_ENDS:  # episodes that a time limit ended have no sequel
            self._open_ends = dict(list(self._open_ends.items())[_MOST_OPEN_ENDS // 2 :])
        self.add(steps._replace(columns={**steps.columns, "ahead": ahead, "behind": behind, "age": ages}))

    def paths(self, ids: Ints, length: int) -> tuple[Ints, Bools]:
        """Return [B, length]: each step and its successors, and which exist. The last one is repeated."""
        path, exists = [ids], [np.ones(len(ids), np.bool_)]
        for _ in range(length - 1):
            ahead = self.at("ahead", path[-1])
            path.append(path[-1] + ahead)
            exists.append(ahead > 0)
        return np.stack(path, axis=1), np.stack(exists, axis=1)

    def previous(self, ids: Ints) -> tuple[Ints, Bools]:
        """Return the step before each in its episode, and whether it holds one."""
        earlier = ids - self.at("behind", ids)
        return earlier, (earlier < ids) & (earlier >= self.oldest)

    def rewind(self, ids: Ints, counts: Ints) -> Ints:
        """Return the steps that came so many before these, or else the earliest that it has."""
        for done in range(counts.max(initial=0)):
            earlier, exists = self.previous(ids)
            ids = np.where((done < counts) & exists, earlier, ids)
        return ids
