"""What agents observed on both sides of the moment between two episodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN, PLAIN, REWARD, TIME_LIMIT
from sparring.diagnosis.evidence.tables import extend, join, take
from sparring_bridge.arrays import Floats, Ints

FORCED = -1
"""In place of an ending: `check` reset the scene in mid-episode."""
_MOST_VALUES, _MOST_RESETS = 2**17, 256


class Resets(NamedTuple):
    """R ends of an episode. Observations are [R, width]."""

    agents: Ints
    start: Floats  # of the episode that ended
    before: Floats  # at its last decision
    end: Floats
    restart: Floats  # the first of the next episode


class _Rows(NamedTuple):
    agents: Ints
    ages: Ints
    endings: Ints
    features: Floats


class ResetLog:
    """Keeps the latest resets for each kind of ending, since a game may reset after some and not others."""

    def __init__(self, width: int) -> None:
        self.by_ending: dict[int, Resets] = {}
        """After the `TIME_LIMIT`, a `REWARD`, or `PLAIN` for any other end. `OPEN` holds single steps."""
        self._most = int(np.clip(_MOST_VALUES // max(width, 1), 64, _MOST_RESETS))
        self._carried: _Rows | None = None  # each agent's latest start, and its last two entries

    def add(self, agents: Ints, ages: Ints, endings: Ints, features_of: Callable[[Ints], Floats]) -> None:
        """Take entries that lie by agent and then by time. Only a few rows' features are asked for."""
        closes = (endings != OPEN) | np.append(agents[1:] != agents[:-1], True)
        wanted = np.flatnonzero((ages == 0) | closes | np.append(closes[1:], False))
        rows = _Rows(agents[wanted], ages[wanted], endings[wanted], features_of(wanted))
        if self._carried:
            rows = join([self._carried, rows])
            rows = take(rows, np.argsort(rows.agents, kind="stable"))
        places = np.arange(len(rows.agents))
        starts = np.maximum.accumulate(np.where(rows.ages == 0, places, 0))
        has_start = (rows.ages[starts] == 0) & (rows.agents[starts] == rows.agents)
        is_last = np.append(rows.agents[1:] != rows.agents[:-1], True)
        ends = np.flatnonzero((rows.endings != OPEN) & has_start & ~is_last & (rows.ages > 0))
        ends = ends[(rows.ages[ends + 1] == 0) & (rows.ages[ends - 1] == rows.ages[ends] - 1)]
        kinds = np.where(np.isin(rows.endings[ends], (TIME_LIMIT, REWARD)), rows.endings[ends], PLAIN)
        kinds[rows.ages[ends] == 1] = OPEN
        for kind in set(kinds.tolist()):
            own = ends[kinds == kind][: self._most]
            seen = (rows.features[each] for each in (starts[own], own - 1, own, own + 1))
            self.keep(kind, Resets(rows.agents[own], *seen))

        is_kept = is_last | np.append(is_last[1:], False)
        is_kept[starts[is_last]] = True
        kept = np.flatnonzero(is_kept)
        if len(kept) > 8 * self._most:  # agents have come and gone
            kept = kept[np.isin(rows.agents[kept], agents)]
        self._carried = take(rows, kept)

    def keep(self, ending: int, resets: Resets) -> None:
        """Add resets that followed one kind of ending."""
        self.by_ending[ending] = extend(self.by_ending.get(ending), resets, self._most)
