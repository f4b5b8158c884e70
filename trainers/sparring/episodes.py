"""Following ragged agents through their episodes, with arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparring_bridge import Steps
from sparring_bridge.arrays import Array, Floats, Ints
from sparring_bridge.steps import SOURCE_SHIFT


class Episodes(NamedTuple):
    """E episodes that have ended."""

    returns: Floats  # [E]
    group_returns: Floats  # [E]
    lengths: Ints  # [E], in decisions
    serials: Ints  # [E], counting episodes in the order in which they began


def rounds(steps: Steps) -> Iterator[tuple[Steps, Array | slice]]:
    """Split entries so that no agent is twice in one part, keeping each agent's order.

    Each part comes with the rows, among the message's decisions, that answer it.
    """
    ids = steps.ids.tolist()
    if len(set(ids)) == len(ids):
        yield steps, slice(None)
        return
    seen: Counter[int] = Counter()
    turns = np.empty(len(ids), np.int64)
    for row, agent in enumerate(ids):
        turns[row] = seen[agent]
        seen[agent] += 1
    for turn in range(max(seen.values())):
        yield steps.take(turns == turn), (turns == turn)[~steps.done]


def grown(values: Array, *sizes: int) -> Array:
    """Return a zero-padded copy whose first axes have these sizes."""
    larger = np.zeros((*sizes, *values.shape[len(sizes) :]), values.dtype)
    larger[tuple(map(slice, values.shape))] = values
    return larger


class Roster:
    """Gives each open episode a slot, and adds up its rewards. Slots are reused, so memory stays flat."""

    def __init__(self) -> None:
        self.begun = 0
        """How many episodes have had a first decision."""
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self._returns, self._group_returns = np.zeros(0), np.zeros(0)
        self._entries, self._serials = np.zeros(0, np.int64), np.zeros(0, np.int64)

    @property
    def capacity(self) -> int:
        """All slots are below this."""
        return len(self._entries)

    def enter(self, steps: Steps) -> tuple[Ints, Episodes | None]:
        """Take one of `rounds`. Return each entry's slot, and the episodes that ended."""
        ids = steps.ids.tolist()
        try:
            slots = np.array([self._slots[agent] for agent in ids], np.int64)
            self._returns[slots] += steps.rewards
            self._group_returns[slots] += steps.group_rewards
        except KeyError:
            slots = self._admit(ids, steps)
        self._entries[slots] += 1
        if not np.count_nonzero(steps.done):
            return slots, None
        self._free += [self._slots.pop(agent) for agent in steps.ids[steps.done].tolist()]
        ended = slots[steps.done]
        ended = ended[self._entries[ended] > 1]  # an agent can end an episode without ever having asked
        episodes = (
            self._returns[ended],
            self._group_returns[ended],
            self._entries[ended] - 1,
            self._serials[ended],
        )
        return slots, Episodes(*episodes) if len(ended) else None

    def _admit(self, ids: list[int], steps: Steps) -> Ints:
        is_new = np.array([agent not in self._slots for agent in ids])
        newcomers = steps.ids[is_new].tolist()
        if (lacking := len(newcomers) - len(self._free)) > 0:
            capacity = self.capacity + max(lacking, self.capacity // 2)
            self._free += range(capacity - 1, self.capacity - 1, -1)
            self._returns, self._group_returns = (
                grown(self._returns, capacity),
                grown(self._group_returns, capacity),
            )
            self._entries, self._serials = grown(self._entries, capacity), grown(self._serials, capacity)
        self._slots.update({agent: self._free.pop() for agent in newcomers})
        slots = np.array([self._slots[agent] for agent in ids], np.int64)
        # A first entry can carry a reward, which no action of ours earned.
        self._returns[slots] = np.where(is_new, 0, self._returns[slots] + steps.rewards)
        self._group_returns[slots] = np.where(is_new, 0, self._group_returns[slots] + steps.group_rewards)
        self._entries[slots[is_new]] = 0
        beginning = slots[is_new & ~steps.done]
        self._serials[beginning] = self.begun + np.arange(len(beginning))
        self.begun += len(beginning)
        return slots

    def abandon(self, source: int) -> tuple[Ints, Ints]:
        """Drop the open episodes of one environment. Return their slots and their serials."""
        slots = [self._slots.pop(agent) for agent in list(self._slots) if agent >> SOURCE_SHIFT == source]
        self._free += slots
        return np.array(slots, np.int64), self._serials[slots]
