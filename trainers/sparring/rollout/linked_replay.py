"""A replay buffer in which each step knows its agent's previous and next one."""

from __future__ import annotations

import numpy as np

from sparring.rollout.observations import Observations
from sparring.rollout.replay_buffer import NEXT_ROWS, ROWS, ReplayBuffer, ReplaySample
from sparring_bridge.arrays import Array, Bools, Ints

_MOST_OPEN_ENDS = 2**17


class LinkedReplayBuffer(ReplayBuffer):
    """Steps go by their serials, which count all that were ever added.

    The columns `ahead` and `behind` say how many serials away a step's neighbours are, or 0 for none, and
    `age` counts the steps of its episode before it.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self.total = 0
        self._open_ends: dict[int, int] = {}  # a trajectory's last serial, by the observation that it led to

    @property
    def oldest(self) -> int:
        """The lowest serial that it holds."""
        return self.total - self.size

    def at(self, name: str, serials: Ints) -> Array:
        """Return one column of some steps."""
        return self._columns[name].take(serials % self._capacity, axis=0)

    def observations(self, serials: Ints) -> Observations:
        """Return what the agents saw before some steps."""
        return Observations(self._pages, self.at(ROWS, serials))

    def next_observations(self, serials: Ints) -> Observations:
        """Return what they saw afterwards."""
        return Observations(self._pages, self.at(NEXT_ROWS, serials))

    def add_trajectories(self, steps: ReplaySample, lengths: Ints, may_go_on: Bools) -> None:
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

    def add(self, steps: ReplaySample) -> None:
        """Add steps that have the three columns."""
        count = len(steps.observations)
        self._next = (self.total + max(0, count - self._capacity)) % self._capacity
        super().add(steps)
        self.total += count

    def take(self, places: Ints) -> ReplaySample:
        """Return steps by their serials."""
        return super().take(places % self._capacity)

    def paths(self, serials: Ints, length: int) -> tuple[Ints, Bools]:
        """Return [B, length]: each step and its successors, and which exist. The last one is repeated."""
        path, exists = [serials], [np.ones(len(serials), np.bool_)]
        for _ in range(length - 1):
            ahead = self.at("ahead", path[-1])
            path.append(path[-1] + ahead)
            exists.append(ahead > 0)
        return np.stack(path, axis=1), np.stack(exists, axis=1)

    def rewind(self, serials: Ints, counts: Ints) -> Ints:
        """Return the steps that came so many before these, or else the earliest that it has."""
        for done in range(counts.max(initial=0)):
            earlier = serials - self.at("behind", serials)
            serials = np.where((done < counts) & (earlier >= self.oldest), earlier, serials)
        return serials

    def newest_state(self, count: int) -> dict[str, Array]:
        """Return what `load_state` takes, for the latest steps."""
        return self.state_of(self.take(np.arange(max(self.oldest, self.total - count), self.total)))
