"""Following ragged agents through their episodes, with arrays."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparring_bridge import Steps
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_bridge.core.steps import Agents, is_among


class Episodes(NamedTuple):
    """E episodes that have ended."""

    returns: Floats  # [E]
    group_returns: Floats  # [E]
    lengths: Ints  # [E], in decisions
    serials: Ints  # [E], counting episodes in the order in which they began
    rows: Ints  # [E], of their last entries
    outlived: Bools  # [E]; others of its group play on
    agents: Ints  # [E]
    groups: Ints  # [E]; 0 is no group
    last_rewards: Floats  # [E], own plus group
    interrupted: Bools  # [E]; a time limit ended it


def split_repeated_agents(steps: Steps) -> Iterator[tuple[Steps, Array | slice]]:
    """Split entries so that no agent is twice in one part, keeping each agent's order.

    Each part comes with the rows, among the message's decisions, that answer it.
    """
    ids = steps.ids.tolist()
    if len(set(ids)) == len(ids):
        yield steps, slice(None)
        return
    order, turns = np.argsort(steps.ids, kind="stable"), np.empty(len(ids), np.int64)
    in_order = steps.ids[order]
    turns[order] = np.arange(len(ids)) - np.searchsorted(in_order, in_order)
    asking_turns = turns[~steps.done]
    for turn in range(turns.max() + 1):
        yield steps.take((turns == turn).nonzero()[0]), (asking_turns == turn).nonzero()[0]


def zero_padded(values: Array, *sizes: int) -> Array:
    """Return a zero-padded copy whose first axes have these sizes."""
    larger = np.zeros((*sizes, *values.shape[len(sizes) :]), values.dtype)
    larger[tuple(map(slice, values.shape))] = values
    return larger


class EpisodeTracker:
    """Gives each open episode a slot, and adds up its rewards. Slots are reused, so memory stays flat."""

    def __init__(self) -> None:
        self.begun = 0
        """How many episodes have had a first decision."""
        self.log: list[Any] | None = None
        """If it is given a list, each `enter` adds three items to it: the entries' agents [N], their places
        in their episodes from 0 [N], and the `Episodes` that they ended, or None. The giver empties it."""
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self._returns, self._group_returns = np.zeros(0), np.zeros(0)
        self._entries, self._serials, self._groups = np.zeros((3, 0), np.int64)

    @property
    def capacity(self) -> int:
        """All slots are below this."""
        return len(self._entries)

    @property
    def open_count(self) -> int:
        """How many episodes are open."""
        return len(self._slots)

    def enter(self, steps: Steps) -> tuple[Ints, Episodes | None]:
        """Take one of `split_repeated_agents`. Return each entry's slot, and the episodes that ended."""
        known = map(self._slots.get, steps.ids.tolist(), itertools.repeat(-1))
        slots = np.fromiter(known, np.int64, steps.size)
        is_new = slots < 0
        if has_new := np.count_nonzero(is_new):
            newcomers = slots[is_new] = self._admit(steps.ids[is_new].tolist(), steps.done[is_new])
        self._returns[slots] += steps.rewards
        self._group_returns[slots] += steps.group_rewards
        if has_new:  # a first entry can carry a reward, which no action of ours earned
            self._returns[newcomers] = self._group_returns[newcomers] = self._entries[newcomers] = 0
        ages = self._entries[slots]
        self._entries[slots] = ages + 1
        if np.count_nonzero(steps.done):
            ended = self._end(steps, slots)
        else:
            self._groups[slots], ended = steps.group_ids, None
        if self.log is not None:
            self.log += steps.ids, ages, ended
        return slots, ended

    def _end(self, steps: Steps, slots: Ints) -> Episodes | None:
        self._free += [self._slots.pop(agent) for agent in steps.ids[steps.done].tolist()]
        self._groups[slots[steps.done]] = 0
        rows = (steps.done & (self._entries[slots] > 1)).nonzero()[0]  # one can end without having asked
        ended, groups = slots[rows], steps.group_ids[rows]
        # An agent that begins beside an ending belongs to its group's next episode.
        outlived = (groups != 0) & np.isin(groups, self._groups) if np.count_nonzero(groups) else groups != 0
        self._groups[slots] = steps.group_ids * ~steps.done
        if not len(ended):
            return None
        return Episodes(
            returns=self._returns[ended],
            group_returns=self._group_returns[ended],
            lengths=self._entries[ended] - 1,
            serials=self._serials[ended],
            rows=rows,
            outlived=outlived,
            agents=steps.ids[rows],
            groups=groups,
            last_rewards=steps.rewards[rows] + steps.group_rewards[rows],
            interrupted=steps.interrupted[rows],
        )

    def add(self, steps: Steps) -> list[Episodes]:
        """Take a message's entries. Return the episodes that ended."""
        return [ended for part, _ in split_repeated_agents(steps) if (ended := self.enter(part)[1])]

    @property
    def open_lengths(self) -> Ints:
        """How many decisions each open episode has had."""
        return self._entries[list(self._slots.values())]

    @property
    def oldest_open(self) -> int:
        """The serial of the first episode that has yet to end."""
        return int(self._serials[list(self._slots.values())].min(initial=self.begun))

    def member_of(self, groups: Ints) -> Ints:
        """Return, for each group, the slot of one member who plays on."""
        return (self._groups == groups[:, None]).argmax(axis=1)

    def serials_of(self, slots: Ints) -> Ints:
        """Return the serials of the episodes in these slots."""
        return self._serials[slots]

    def open_serials(self, agents: Agents) -> list[int]:
        """Return the serials of some agents' open episodes."""
        return [int(self._serials[slot]) for agent, slot in self._slots.items() if is_among(agent, agents)]

    def returns_so_far(self, serial: int) -> tuple[float, float]:
        """Return an open episode's own return and its group's."""
        slot = next(slot for slot in self._slots.values() if self._serials[slot] == serial)
        return float(self._returns[slot]), float(self._group_returns[slot])

    def _admit(self, newcomers: list[int], done: Bools) -> Ints:
        if (lacking := len(newcomers) - len(self._free)) > 0:
            capacity = self.capacity + max(lacking, self.capacity // 2)
            self._free += range(capacity - 1, self.capacity - 1, -1)
            tables = self._returns, self._group_returns, self._entries, self._serials, self._groups
            self._returns, self._group_returns, self._entries, self._serials, self._groups = (
                zero_padded(table, capacity) for table in tables
            )
        taken = [self._free.pop() for _ in newcomers]
        self._slots.update(zip(newcomers, taken, strict=True))
        slots = np.array(taken, np.int64)
        beginning = slots[~done]
        self._serials[beginning] = self.begun + np.arange(len(beginning))
        self.begun += len(beginning)
        return slots

    def abandon(self, agents: Agents) -> tuple[Ints, Ints]:
        """Drop the open episodes of some agents. Return their slots and their serials."""
        slots = [self._slots.pop(agent) for agent in list(self._slots) if is_among(agent, agents)]
        self._free += slots
        self._groups[slots] = 0
        return np.array(slots, np.int64), self._serials[slots]
