"""From ragged entries to whole trajectories, as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.rollout.episodes import Episodes, EpisodeTracker, split_repeated_agents, zero_padded
from sparring.rollout.groupmates import Groups
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_bridge.core.steps import describe_agent
from sparring_bridge.errors import NonFiniteError

_FIRST_DEPTH = 8


class Trajectories(NamedTuple):
    """T trajectories of N steps in all, end to end. A step is a decision and the reward that followed it."""

    observations: tuple[Floats, ...]  # per sensor, [N, *shape]
    final_observations: tuple[Floats, ...]  # per sensor, [T, *shape]: where each trajectory led
    record: dict[str, Array]  # each [N, ...], from the policy's `Decision`
    allowed: Bools  # [N, choices]
    ids: Ints  # [N]
    group_ids: Ints  # [N]
    versions: Ints  # [N], of the policy that acted
    rewards: Floats  # [N]
    group_rewards: Floats  # [N]
    final_allowed: Bools  # [T, choices]
    lengths: Ints  # [T]
    terminated: Bools  # [T]; False if a time limit or the horizon cut it

    @property
    def size(self) -> int:
        """The number of steps."""
        return len(self.rewards)

    def following(self, values: Array, final_values: Array) -> Array:
        """From each step's values [N, ...] and each trajectory's last [T, ...], return the next step's."""
        following = np.roll(values, -1, axis=0)
        following[np.cumsum(self.lengths) - 1] = final_values
        return following

    def of_sensors(self, count: int) -> Trajectories:
        """Leave out the sensors that a learner added."""
        return self._replace(
            observations=self.observations[:count], final_observations=self.final_observations[:count]
        )

    def overflow(self, spec: BehaviorSpec) -> NonFiniteError:
        """Return a failed update's error, which names the usual causes: a large observation or reward."""
        peaks = [np.abs(values).reshape(self.size, -1).max(axis=1, initial=0) for values in self.observations]
        sensor, row = np.unravel_index(np.argmax(peaks), (len(peaks), self.size))
        paid = np.abs(self.rewards).argmax()
        observer = describe_agent(int(self.ids[row]))
        return NonFiniteError(
            "an update made the networks NaN or infinite "
            f"(the largest observation was {peaks[sensor][row]:.3g}, from {observer} "
            f"at sensor {sensor}, {spec.sensors[sensor]}; the largest reward was {self.rewards[paid]:.3g}, "
            f"to {describe_agent(int(self.ids[paid]))})"
        )

    @staticmethod
    def join(parts: Sequence[Trajectories]) -> Trajectories:
        """Put trajectories end to end."""
        observations, final_observations, records, *columns = zip(*parts, strict=True)
        return Trajectories(
            tuple(map(_join_padded, zip(*observations, strict=True))),
            tuple(map(_join_padded, zip(*final_observations, strict=True))),
            {name: np.concatenate([record[name] for record in records]) for name in records[0]},
            *map(np.concatenate, columns),
        )


def _join_padded(parts: Sequence[Floats]) -> Floats:
    """A sensor that a learner added can grow as the run goes on."""
    width = max(each.shape[1] for each in parts)
    return np.concatenate(
        [each if each.shape[1] == width else zero_padded(each, len(each), width) for each in parts]
    )


class TrajectoryBuffer:
    """Holds one behavior's open trajectories as [slot, time] tables, and hands them over when they close.

    One closes at its episode's end, or after `horizon` steps.
    """

    def __init__(self, spec: BehaviorSpec, horizon: int, *, with_groupmates: bool = False) -> None:
        self._groups = Groups(spec) if with_groupmates else None
        self.tracker = EpisodeTracker()
        self._horizon, self._own_sensors = horizon, len(spec.sensors)
        self._counts = np.zeros(0, np.int64)  # entries held, by slot
        self._depth = 0
        self._sensors = [np.zeros((0, 0, *sensor.shape), np.float32) for sensor in spec.sensors]
        self._columns = [
            np.zeros((0, 0, spec.actions.choices), np.bool_),  # allowed
            np.zeros((0, 0), np.int64),  # ids
            np.zeros((0, 0), np.int64),  # group ids
            np.zeros((0, 0), np.int64),  # versions
            np.zeros((0, 0), np.float32),  # rewards, at the entry that brought them
            np.zeros((0, 0), np.float32),  # group rewards
        ]
        self._record: dict[str, Array] = {}

    def add(
        self, steps: Steps, actions: Actions, record: Mapping[str, Array], version: int
    ) -> tuple[list[Trajectories], list[Episodes]]:
        """Take a message's entries, and the policy's record of those that asked. Return what they finish."""
        trajectories, episodes = [], []
        steps = self._groups.witness(steps, actions) if self._groups else steps
        for part, answers in split_repeated_agents(steps):
            slots, ended = self.tracker.enter(part)
            if ended:
                episodes.append(ended)
            if closed := self._write(part, slots, {name: v[answers] for name, v in record.items()}, version):
                trajectories.append(closed)
        return trajectories, episodes

    def abandon(self, source: int) -> None:
        """Drop the open trajectories of one environment."""
        self._counts[self.tracker.abandon(source)[0]] = 0
        if self._groups:
            self._groups.abandon(source)

    def _write(
        self, steps: Steps, slots: Ints, record: Mapping[str, Array], version: int
    ) -> Trajectories | None:
        if self.tracker.capacity > len(self._counts):
            self._resize(self._depth)
        times = self._counts[slots]
        latest = int(times.max())
        if latest >= self._depth:
            self._resize(min(max(2 * self._depth, _FIRST_DEPTH), self._horizon + 1))
        for index, values in enumerate(steps.observations[self._own_sensors :], self._own_sensors):
            shape = len(self._counts), self._depth, *values.shape[1:]
            if index == len(self._sensors):
                self._sensors.append(np.zeros(shape, np.float32))
            elif self._sensors[index].shape != shape:
                self._sensors[index] = zero_padded(self._sensors[index], *shape)
        columns: tuple[Any, ...] = (
            steps.allowed,
            steps.ids,
            steps.group_ids,
            version,
            steps.rewards,
            steps.group_rewards,
        )
        for table, values in zip(self._sensors + self._columns, steps.observations + columns, strict=True):
            table[slots, times] = values
        any_done = np.count_nonzero(steps.done)
        asking = (slots[~steps.done], times[~steps.done]) if any_done else (slots, times)
        for name, values in record.items():
            if name not in self._record:
                self._record[name] = np.zeros(
                    (len(self._counts), self._depth, *values.shape[1:]), values.dtype
                )
            self._record[name][asking] = values
        self._counts[slots] = times + 1
        return self._close(steps, slots, times) if any_done or latest == self._horizon else None

    def _resize(self, depth: int) -> None:
        capacity, self._depth = self.tracker.capacity, depth
        self._counts = zero_padded(self._counts, capacity)
        self._sensors = [zero_padded(table, capacity, depth) for table in self._sensors]
        self._columns = [zero_padded(table, capacity, depth) for table in self._columns]
        self._record = {name: zero_padded(table, capacity, depth) for name, table in self._record.items()}

    def _close(self, steps: Steps, slots: Ints, times: Ints) -> Trajectories | None:
        self._counts[slots[steps.done]] = 0
        closing = (steps.done & (times > 0)) | (times == self._horizon)
        if not np.count_nonzero(closing):
            return None
        closed, lengths = slots[closing], times[closing]
        row_slots = np.repeat(closed, lengths)
        row_times = np.arange(len(row_slots)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        experience = Trajectories(
            tuple(table[row_slots, row_times] for table in self._sensors),
            tuple(table[closed, lengths] for table in self._sensors),
            {name: table[row_slots, row_times] for name, table in self._record.items()},
            *(table[row_slots, row_times] for table in self._columns[:-2]),
            *(table[row_slots, row_times + 1] for table in self._columns[-2:]),
            steps.allowed[closing],  # type: ignore[call-arg]
            lengths,
            (steps.done & ~steps.interrupted)[closing],
        )
        going_on = slots[closing & ~steps.done]
        if len(going_on):  # the entry that closed a trajectory also begins the next
            for table in (*self._sensors, *self._columns, *self._record.values()):
                table[going_on, 0] = table[going_on, self._horizon]
            self._counts[going_on] = 1
        return experience
