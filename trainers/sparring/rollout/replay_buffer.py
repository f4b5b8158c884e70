"""The replay buffer of the off-policy learners."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sparring.rollout.episodes import zero_padded
from sparring.rollout.features import split_sensors
from sparring.rollout.observations import Observations, ObservationStore, Page
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Ints

ROWS, NEXT_ROWS = "observation_rows", "next_observation_rows"


class ReplaySample(NamedTuple):
    """B stored steps."""

    observations: Observations
    next_observations: Observations
    columns: dict[str, Array]  # each [B, ...]: whatever else the learner stores


class ReplayBuffer:
    """A ring of the latest steps. A step's next observation is another's own, and is not stored twice."""

    def __init__(self, capacity: int) -> None:
        self.size = self._next = 0
        self._capacity = capacity
        self._columns: dict[str, Array] = {}
        self._pages: dict[int, Page] = {}

    def add(self, steps: ReplaySample) -> None:
        """Add steps, in place of the oldest."""
        columns = {**steps.columns, ROWS: steps.observations.rows, NEXT_ROWS: steps.next_observations.rows}
        count = min(len(steps.observations), self._capacity)
        places = (self._next + np.arange(count)) % self._capacity
        self._next, self.size = (self._next + count) % self._capacity, min(self.size + count, self._capacity)
        for name, values in columns.items():
            if len(column := self._columns.get(name, values[:0])) < self.size:  # memory is taken as it fills
                column = self._columns[name] = zero_padded(column, min(4 * self.size, self._capacity))
            column[places] = values[-count:]
        if (
            pages := {**steps.observations.pages, **steps.next_observations.pages}
        ).keys() - self._pages.keys():
            self._pages |= pages
            self._pages = self._all_observations().pages_in_use()

    def _all_observations(self) -> Observations:
        return Observations(self._pages, np.concatenate([self.column(ROWS), self.column(NEXT_ROWS)]))

    def sample(self, count: int, rng: np.random.Generator) -> ReplaySample:
        """Draw steps evenly, with repeats."""
        return self.take(rng.integers(self.size, size=count))

    def take(self, places: Ints) -> ReplaySample:
        """Return steps by their place in the ring."""
        columns = {name: column.take(places, axis=0, mode="wrap") for name, column in self._columns.items()}
        own, following = (Observations(self._pages, columns.pop(name)) for name in (ROWS, NEXT_ROWS))
        return ReplaySample(own, following, columns)

    def column(self, name: str) -> Array:
        """Return the filled part of one column."""
        return self._columns[name][: self.size]

    def state(self) -> dict[str, Array]:
        """Return the columns, oldest step first, and under `pages.` the observations that they refer to."""
        return self.state_of(self.take(np.arange(self._next - self.size, self._next)))

    @staticmethod
    def state_of(steps: ReplaySample) -> dict[str, Array]:
        """Return the same for any steps."""
        pages, rows = Observations.concatenate([steps.observations, steps.next_observations]).compacted()
        return {
            **steps.columns,
            **dict(zip((ROWS, NEXT_ROWS), np.split(rows, 2), strict=True)),
            **{f"pages.{n}.{index}": part for n, page in enumerate(pages) for index, part in enumerate(page)},
        }

    def load_state(self, state: Mapping[str, Array], spec: BehaviorSpec) -> None:
        """Add the steps that `state` returned."""
        pages: dict[int, Page] = defaultdict(list)
        for number, index in sorted(tuple(map(int, key.split(".")[1:])) for key in state if "." in key):
            pages[number].append(state[f"pages.{number}.{index}"])
        store = ObservationStore(spec)
        saved = (Observations({0: page}, np.arange(len(page[0]))) for page in pages.values())
        rows = [
            store.append(split_sensors(part.features(), spec)) for page in saved for part in page.chunks()
        ]
        stored = Observations(store.pages, np.concatenate(rows))
        columns = {name: values for name, values in state.items() if "." not in name}
        self.add(ReplaySample(stored[columns.pop(ROWS)], stored[columns.pop(NEXT_ROWS)], columns))
