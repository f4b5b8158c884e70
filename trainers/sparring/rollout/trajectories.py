"""Turning messages, each with any subset of the agents, into whole trajectories."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sparring.rollout.episodes import Episodes, EpisodeTracker, split_repeated_agents, zero_padded
from sparring.rollout.features import join_actions
from sparring.rollout.groupmates import Groupmates, GroupmateTracker
from sparring.rollout.observations import Observations, ObservationStore
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_bridge.core.steps import Agents

_FIRST_LENGTH = 8  # of the tables; they double up to the horizon
_NOT_STORED = -1


@dataclass(frozen=True)
class Trajectories:
    """T trajectories of N steps in all, end to end. A step is a decision and the reward that followed it."""

    observations: Observations  # [N]
    action_masks: Bools  # [N, choices]; True where a choice was allowed
    outputs: dict[str, Array]  # each [N, ...], from the policy's `Decision`
    rewards: Floats  # [N]
    group_rewards: Floats  # [N]
    ids: Ints  # [N]
    lengths: Ints  # [T]
    terminated: Bools  # [T]; False if a time limit or the horizon cut it short
    final_observations: Observations  # [T]: where each trajectory led
    final_action_masks: Bools  # [T, choices]
    outlived: Bools | None = None  # [T]; it terminated, and others of its group play on
    survivor_observations: Observations | None = None  # [T]: a survivor's if `outlived`, else the final one
    groupmates: Groupmates | None = None  # [N, ...]
    final_groupmates: Groupmates | None = None  # [T, ...]

    @property
    def size(self) -> int:
        """The number of steps."""
        return len(self.rewards)

    def shifted(self, values: Array, final_values: Array) -> Array:
        """From each step's values [N, ...] and the final ones [T, ...], return each next step's."""
        following = np.roll(values, -1, axis=0)
        following[np.cumsum(self.lengths) - 1] = final_values
        return following

    @property
    def all_observations(self) -> Observations:
        """[N + T]: those of the steps, and then the final ones."""
        return Observations.concatenate([self.observations, self.final_observations])

    @staticmethod
    def concatenate(parts: Sequence[Trajectories]) -> Trajectories:
        """Put trajectories end to end."""
        names = [field.name for field in fields(Trajectories)]
        return Trajectories(**{name: _concatenate([getattr(part, name) for part in parts]) for name in names})


def _concatenate(parts: list[Any]) -> Any:
    first = parts[0]
    if isinstance(first, dict):
        return {name: _concatenate([part[name] for part in parts]) for name in first}
    if isinstance(first, Groupmates):
        return Groupmates.concatenate(parts)
    if isinstance(first, Observations):
        return Observations.concatenate(parts)
    return None if first is None else np.concatenate(parts)


class TrajectoryBuffer:
    """Holds one behavior's open trajectories as [slot, time] tables, and hands them over when they close.

    A trajectory closes at its episode's end, or after `horizon` steps.
    """

    def __init__(
        self,
        spec: BehaviorSpec,
        horizon: int,
        *,
        with_groupmates: bool = False,
        with_terminal: bool = True,
        with_survivors: bool = False,
    ) -> None:
        """Without `with_terminal`, a terminated trajectory's final observation is that of its last step.

        Most learners give the end of an episode the value 0 whatever it looks like, so need not store it.
        `with_survivors` fills in `Trajectories.outlived`.
        """
        self.tracker = EpisodeTracker()
        self._spec, self._horizon, self._with_terminal = spec, horizon, with_terminal
        self._with_survivors, self._store = with_survivors, ObservationStore(spec)
        self._groupmates = GroupmateTracker(spec.actions) if with_groupmates else None
        self._counts, self._length = np.zeros(0, np.int64), 0  # entries held by slot, and room for each
        self._entries: dict[str, Array] = {}  # what the game sent, with a reward at the entry that brought it
        self._outputs: dict[str, Array] = {}  # what the policy answered

    def add(
        self, steps: Steps, actions: Actions, outputs: Mapping[str, Array]
    ) -> tuple[list[Trajectories], list[Episodes]]:
        """Take a message's entries, and the policy's answer to those that asked. Return what they finish."""
        pages = self._store.pages
        columns: dict[str, Array] = {"observation_rows": self._store_observations(steps)}
        if self._groupmates:
            joined = join_actions(actions, self._spec.actions)
            found = self._groupmates.add(steps, columns["observation_rows"], joined)
            columns |= {f"groupmate_{name}": values for name, values in found._asdict().items()}
        trajectories, episodes = [], []
        # The columns ride in place of the stored observations, so that they are split with their entries.
        for part, answers in split_repeated_agents(steps._replace(observations=tuple(columns.values()))):
            slots, ended = self.tracker.enter(part)
            entries: dict[str, Array] = dict(zip(columns, part.observations, strict=True))
            entries.update(action_masks=part.allowed, rewards=part.rewards, group_rewards=part.group_rewards)
            times = self._write(part, slots, entries, {name: v[answers] for name, v in outputs.items()})
            episodes += [ended] if ended else []
            if np.count_nonzero(closing := (part.done & (times > 0)) | (times == self._horizon)):
                outlived = np.zeros(part.size, np.bool_)
                if ended and self._with_survivors:
                    outlived[ended.rows] = ended.outlived & ~part.interrupted[ended.rows]
                last = part.take(closing)
                trajectories.append(self._close(last, slots[closing], times[closing], outlived[closing]))
        if self._store.pages is not pages:
            self._release_pages()
        return trajectories, episodes

    def abandon(self, agents: Agents) -> None:
        """Drop the open trajectories of these agents."""
        self._counts[self.tracker.abandon(agents)[0]] = 0
        if self._groupmates:
            self._groupmates.abandon(agents)

    def _store_observations(self, steps: Steps) -> Ints:
        if self._with_terminal or not np.count_nonzero(steps.done):
            return self._store.append(steps.observations)
        rows, needed = np.full(steps.size, _NOT_STORED), ~steps.done | steps.interrupted
        rows[needed] = self._store.append([values[needed] for values in steps.observations])
        return rows

    def _write(self, steps: Steps, slots: Ints, entries: dict[str, Array], outputs: dict[str, Array]) -> Ints:
        """Return the time at which each entry was written."""
        if self.tracker.capacity > len(self._counts):
            self._resize(self._length)
        times = self._counts[slots]
        if times.max() >= self._length:
            self._resize(min(max(2 * self._length, _FIRST_LENGTH), self._horizon + 1))
        asking = ~steps.done
        self._counts[slots] = (times + 1) * asking
        for tables, columns, places in (
            (self._entries, entries, (slots, times)),
            (self._outputs, outputs, (slots[asking], times[asking])),
        ):
            for name, values in columns.items():
                if name not in tables:
                    tables[name] = np.zeros(
                        (len(self._counts), self._length, *values.shape[1:]), values.dtype
                    )
                elif tables[name].shape[2:] != values.shape[1:]:  # a group is larger than any before
                    tables[name] = zero_padded(tables[name], len(self._counts), self._length, values.shape[1])
                tables[name][places] = values
        return times

    def _resize(self, length: int) -> None:
        self._counts, self._length = zero_padded(self._counts, self.tracker.capacity), length
        for tables in self._entries, self._outputs:
            tables.update(
                {name: zero_padded(each, len(self._counts), length) for name, each in tables.items()}
            )

    def _close(self, last: Steps, slots: Ints, lengths: Ints, outlived: Bools) -> Trajectories:
        """Hand over T trajectories. `last` holds the entries that closed them."""
        tables, pages = self._entries, self._store.pages
        row_slots = np.repeat(slots, lengths)
        times = np.arange(len(row_slots)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        steps, following, final = (row_slots, times), (row_slots, times + 1), (slots, lengths)
        rows = tables["observation_rows"]
        final_rows = np.where(rows[final] == _NOT_STORED, rows[slots, lengths - 1], rows[final])
        survivor_rows = final_rows.copy()
        if np.count_nonzero(outlived):
            survivors = self.tracker.member_of(last.group_ids[outlived])
            survivor_rows[outlived] = rows[survivors, self._counts[survivors] - 1]
        trajectories = Trajectories(
            observations=Observations(pages, rows[steps]),
            action_masks=tables["action_masks"][steps],
            outputs={name: table[steps] for name, table in self._outputs.items()},
            rewards=tables["rewards"][following],
            group_rewards=tables["group_rewards"][following],
            ids=np.repeat(last.ids, lengths),
            lengths=lengths,
            terminated=last.done & ~last.interrupted,
            final_observations=Observations(pages, final_rows),
            final_action_masks=last.allowed,
            outlived=outlived if self._with_survivors else None,
            survivor_observations=Observations(pages, survivor_rows) if self._with_survivors else None,
            groupmates=self._groupmates_at(steps),
            final_groupmates=self._groupmates_at(final),
        )
        if len(going_on := slots[~last.done]):  # the entry that closed a trajectory also begins the next
            for table in (*tables.values(), *self._outputs.values()):
                table[going_on, 0] = table[going_on, self._horizon]
            self._counts[going_on] = 1
        return trajectories

    def _groupmates_at(self, places: tuple[Ints, Ints] | Bools) -> Groupmates | None:
        if self._groupmates is None:
            return None
        return Groupmates._make(self._entries[f"groupmate_{name}"][places] for name in Groupmates._fields)

    def _release_pages(self) -> None:
        is_open = np.arange(self._length) < self._counts[:, None]
        rows = [self._entries["observation_rows"][is_open]]
        if self._groupmates and (others := self._groupmates_at(is_open)):
            rows += [others.rows[others.present], self._groupmates.rows_in_use]
        self._store.keep_only(np.concatenate(rows))
