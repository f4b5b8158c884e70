"""Following who is in each group, as its members ask, die and join."""

from __future__ import annotations

import numpy as np

from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents, zero_padded
from sparring.rollout.features import join_actions, join_sensors
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats, Ints


class Groups:
    """Keeps each agent's latest observation and action, so that members need not decide together."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._spec, self._tracker = spec, EpisodeTracker()
        self._inputs = sum(sensor.size for sensor in spec.sensors)
        self._latest = np.zeros(
            (0, self._inputs + spec.actions.continuous + spec.actions.choices + 1), np.float32
        )
        self._groups = np.zeros(0, np.int64)  # by slot; 0 is none, or a slot that is free
        self._owed = np.zeros(0, np.float32)  # what its mates have earned since its last entry
        self._most_mates = 0

    def witness(self, steps: Steps, actions: Actions) -> Steps:
        """Return a message's entries with two more sensors.

        The first is [N, most mates, inputs + actions + 1]: each mate, ending in 1, or else zeros.
        The second is [N, 2]: the mates' own rewards, and 1 if any of them plays on.
        """
        rows = np.zeros((steps.size, self._latest.shape[1]), np.float32)
        rows[:, : self._inputs], rows[:, -1] = join_sensors(steps.observations), 1
        rows[~steps.done, self._inputs : -1] = join_actions(actions, self._spec.actions)
        numbers: Array = np.arange(steps.size)
        numbered = steps._replace(observations=(rows, numbers))
        slots, news = np.zeros(steps.size, np.int64), np.zeros((steps.size, 2), np.float32)
        sights = []
        for part, _ in split_repeated_agents(numbered):
            places: Array = part.observations[1]
            slots[places], news[places], last_sights = self._enter(part)
            sights.append((places[part.done], last_sights))
        # Those who ask see the group as the whole message leaves it.
        sights.append((~steps.done, self._seen(*self._mates_of(slots[~steps.done]))))
        mates = np.zeros((steps.size, self._most_mates, rows.shape[1]), np.float32)
        for places, seen in sights:
            mates[places, : seen.shape[1]] = seen
        return steps._replace(observations=(*steps.observations, mates, news))

    def _enter(self, steps: Steps) -> tuple[Ints, Array, Floats]:
        """Return one round's slots and news, and the mates of those who end, as they were at the end."""
        slots, _ = self._tracker.enter(steps)
        if (capacity := self._tracker.capacity) > len(self._groups):
            self._latest, self._groups, self._owed = (
                zero_padded(t, capacity) for t in (self._latest, self._groups, self._owed)
            )
        self._latest[slots] = steps.observations[0]
        # Newcomers join only afterwards: beside an ending, one belongs to the group's next episode.
        mates, is_mate = self._mates_of(slots)
        np.add.at(self._owed, mates[is_mate], np.broadcast_to(steps.rewards[:, None], mates.shape)[is_mate])
        self._groups[slots[steps.done]] = 0
        news = np.column_stack([self._owed[slots], (is_mate & (self._groups[mates] != 0)).any(axis=1)])
        self._owed[slots], self._groups[slots] = 0, steps.group_ids * ~steps.done
        return slots, news, self._seen(mates[steps.done], is_mate[steps.done])

    def _seen(self, mates: Ints, is_mate: Bools) -> Floats:
        return self._latest[mates] * is_mate[..., None]

    def _mates_of(self, slots: Ints) -> tuple[Ints, Bools]:
        """Return [N, most mates] slots, and which of them are mates."""
        order = np.argsort(self._groups, kind="stable")
        groups, in_order = self._groups[slots], self._groups[order]
        firsts = np.searchsorted(in_order, groups)
        counts = (np.searchsorted(in_order, groups, side="right") - firsts - 1) * (groups != 0)
        self._most_mates = max(self._most_mates, int(counts.max(initial=0)))
        places = firsts[:, None] + np.arange(self._most_mates)
        places += places >= np.argsort(order)[slots, None]  # past the agent itself
        return order.take(places, mode="clip"), np.arange(self._most_mates) < counts[:, None]

    def abandon(self, source: int) -> None:
        """Forget the agents of one environment."""
        slots = self._tracker.abandon(source)[0]
        self._groups[slots], self._owed[slots] = 0, 0
