"""The replay buffer of the off-policy learners."""

from __future__ import annotations

import math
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
_SHRINK = 0.98  # each try at fitting a limit keeps a little less than would just fit


class ReplaySample(NamedTuple):
    """B stored steps."""

    observations: Observations
    next_observations: Observations
    columns: dict[str, Array]  # each [B, ...]: whatever else the learner stores


class ReplayBuffer:
    """A ring of the latest steps. Each has an id, which counts all that were added before it.

    An observation is stored once, in a page. The columns whose names end in `ROWS` refer to those.
    """

    def __init__(self, capacity: int, most_bytes: float = math.inf) -> None:
        """It holds fewer steps than `capacity` if they turn out to take more than `most_bytes`."""
        self.size = self.total = 0
        self._capacity, self._most_bytes = capacity, most_bytes
        self._columns: dict[str, Array] = {}
        self._pages: dict[int, Page] = {}

    @property
    def oldest(self) -> int:
        """The lowest id that it holds."""
        return self.total - self.size

    def newest(self, count: int) -> Ints:
        """Return the ids of up to so many of the latest steps, oldest first."""
        return np.arange(max(self.oldest, self.total - count), self.total)

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        parts = [part for page in self._pages.values() for part in page]
        return sum(each.nbytes for each in (*self._columns.values(), *parts))

    def add(self, steps: ReplaySample) -> None:
        """Add steps, in place of the oldest."""
        own, following, columns = steps
        self._write({**columns, ROWS: own.rows, NEXT_ROWS: following.rows}, {**own.pages, **following.pages})

    def _write(self, columns: Mapping[str, Array], pages: Mapping[int, Page]) -> None:
        count = len(columns[ROWS])
        self.total, self.size = self.total + count, min(self.size + count, self._capacity)
        places = self.newest(count) % self._capacity
        for name, values in columns.items():
            column = self._columns.get(name, values[:0])
            if len(column) < min(self.total, self._capacity):  # memory is taken as it fills
                column = self._columns[name] = zero_padded(column, min(4 * self.total, self._capacity))
            column[places] = values[-len(places) :]
        if pages.keys() - self._pages.keys():
            self._pages |= pages
            self._release_pages()
        while self.nbytes > self._most_bytes and self.size > count:
            self.size = max(count, int(_SHRINK * self.size))
            self._release_pages()

    def _referred_to(self, ids: Ints) -> dict[str, Observations]:
        return {name: self.observations(ids, name) for name in self._columns if name.endswith(ROWS)}

    def _release_pages(self) -> None:
        held = self._referred_to(self.newest(self.size))
        self._pages = Observations.concatenate(list(held.values())).pages_in_use()

    def at(self, name: str, ids: Ints) -> Array:
        """Return one column of some steps."""
        return self._columns[name].take(ids % self._capacity, axis=0)

    def observations(self, ids: Ints, name: str = ROWS) -> Observations:
        """Return what the agents saw before some steps, or what another column refers to."""
        return Observations(self._pages, self.at(name, ids))

    def take(self, ids: Ints) -> ReplaySample:
        """Return some steps."""
        columns = {name: self.at(name, ids) for name in self._columns if not name.endswith(ROWS)}
        return ReplaySample(self.observations(ids), self.observations(ids, NEXT_ROWS), columns)

    def sample(self, count: int, rng: np.random.Generator) -> ReplaySample:
        """Draw steps evenly, with repeats."""
        return self.take(rng.integers(self.oldest, self.total, count))

    def state(self, most_bytes: float = math.inf) -> dict[str, Array]:
        """Return the columns of the newest steps that fit, and under `pages.` their observations.

        It is empty if there is no such step.
        """
        count = self.size if self.nbytes <= most_bytes else math.ceil(self.size * most_bytes / self.nbytes)
        while count:
            ids = self.newest(count)
            held = self._referred_to(ids)
            pages, rows = Observations.concatenate(list(held.values())).compacted()
            state = self.take(ids).columns | dict(zip(held, np.split(rows, len(held)), strict=True))
            state |= {f"pages.{n}.{i}": part for n, page in enumerate(pages) for i, part in enumerate(page)}
            if (size := sum(each.nbytes for each in state.values())) <= most_bytes:
                return state
            count = int(_SHRINK * count * most_bytes / size)
        return {}

    def load_state(self, state: Mapping[str, Array], spec: BehaviorSpec) -> None:
        """Add the steps that `state` returned."""
        pages: dict[int, Page] = defaultdict(list)
        for number, index in sorted(tuple(map(int, key.split(".")[1:])) for key in state if "." in key):
            pages[number].append(state[f"pages.{number}.{index}"])
        store = ObservationStore(spec)
        saved = (Observations({0: page}, np.arange(len(page[0]))) for page in pages.values())
        rows = np.concatenate(
            [store.append(split_sensors(part.features(), spec)) for page in saved for part in page.chunks()]
        )
        columns = {
            name: rows[v] if name.endswith(ROWS) else v for name, v in state.items() if "." not in name
        }
        self._write(columns, store.pages)
