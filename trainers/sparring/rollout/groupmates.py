"""Following who is in each agent's group, as its members ask for decisions, die and join."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents, zero_padded
from sparring_bridge import ActionSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_bridge.core.steps import Agents


class Groupmates(NamedTuple):
    """For each of N entries, the other agents of its group, padded with zeros to M of them."""

    rows: Ints  # [N, M], of each one's latest observation in the `ObservationStore`
    actions: Floats  # [N, M, continuous + choices], its latest, from `join_actions`
    present: Bools  # [N, M]
    rewards: Floats  # [N], their own rewards since the agent's previous entry, summed
    any_alive: Bools  # [N]; at least one of them plays on

    @staticmethod
    def concatenate(parts: Sequence[Groupmates]) -> Groupmates:
        """Put entries end to end, padded to the largest group."""
        most = max(part.present.shape[1] for part in parts)
        return Groupmates._make(
            np.concatenate([zero_padded(each, len(each), most) if each.ndim > 1 else each for each in column])
            for column in zip(*parts, strict=True)
        )


class GroupmateTracker:
    """Keeps each agent's latest observation and action, so that members need not decide together."""

    def __init__(self, actions: ActionSpec) -> None:
        self._tracker = EpisodeTracker()
        # These are indexed by the tracker's slot.
        self._rows = np.zeros(0, np.int64)
        self._actions = np.zeros((0, actions.continuous + actions.choices), np.float32)
        self._groups = np.zeros(0, np.int64)  # 0 is no group, or a free slot
        self._rewards = np.zeros(0, np.float32)
        self._most = 0  # the M of `Groupmates`

    @property
    def rows_in_use(self) -> Ints:
        """The observations that it may still hand out."""
        return self._rows[self._groups != 0]

    def add(self, steps: Steps, rows: Ints, actions: Floats) -> Groupmates:
        """Take a message's N entries, their observations' rows [N], and the actions of those that asked."""
        all_actions = np.zeros((steps.size, actions.shape[1]), np.float32)
        all_actions[~steps.done] = actions
        slots, rewards = np.zeros(steps.size, np.int64), np.zeros(steps.size, np.float32)
        any_alive, seen = np.zeros(steps.size, np.bool_), []
        numbers: Array = np.arange(steps.size)
        for part, _ in split_repeated_agents(steps._replace(observations=(numbers,))):
            entries: Array = part.observations[0]  # where the part's entries lie in the message
            slots[entries] = own = self._tracker.enter(part)[0]
            self._make_room()
            self._rows[own], self._actions[own] = rows[entries], all_actions[entries]
            # Newcomers join only afterwards: one that begins beside an ending belongs to the next episode.
            others, present = self._find(own)
            np.add.at(self._rewards, others[present], part.rewards[present.nonzero()[0]])
            self._groups[own[part.done]] = 0
            rewards[entries] = self._rewards[own]
            any_alive[entries] = (present & (self._groups[others] != 0)).any(axis=1)
            self._rewards[own], self._groups[own] = 0, part.group_ids * ~part.done
            # Those who end see the group as it was then.
            seen.append((entries[part.done], self._latest(others[part.done], present[part.done])))
        # Those who ask see the group as the whole message leaves it.
        seen.append((~steps.done, self._latest(*self._find(slots[~steps.done]))))
        columns = [zero_padded(column[:0], steps.size, self._most) for column in seen[-1][1]]
        for entries, values in seen:
            for column, each in zip(columns, values, strict=True):
                column[entries, : each.shape[1]] = each
        return Groupmates._make([*columns, rewards, any_alive])

    def _make_room(self) -> None:
        if (capacity := self._tracker.capacity) > len(self._groups):
            self._rows, self._actions, self._groups, self._rewards = (
                zero_padded(each, capacity)
                for each in (self._rows, self._actions, self._groups, self._rewards)
            )

    def _latest(self, others: Ints, present: Bools) -> tuple[Ints, Floats, Bools]:
        return self._rows[others] * present, self._actions[others] * present[..., None], present

    def _find(self, slots: Ints) -> tuple[Ints, Bools]:
        """Return the slots [N, M] of each agent's groupmates, and which of them are no padding."""
        order = np.argsort(self._groups, kind="stable")
        groups, in_order = self._groups[slots], self._groups[order]
        firsts = np.searchsorted(in_order, groups)
        counts = (np.searchsorted(in_order, groups, side="right") - firsts - 1) * (groups != 0)
        self._most = max(self._most, int(counts.max(initial=0)))
        places = firsts[:, None] + np.arange(self._most)
        places += places >= np.argsort(order)[slots, None]  # skips the agent itself
        return order.take(places, mode="clip"), np.arange(self._most) < counts[:, None]

    def abandon(self, agents: Agents) -> None:
        """Forget these agents."""
        slots = self._tracker.abandon(agents)[0]
        self._groups[slots], self._rewards[slots] = 0, 0
