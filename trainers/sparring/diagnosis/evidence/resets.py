"""What agents observed and earned on both sides of the moment between two episodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN, PLAIN, REWARD, TIME_LIMIT, Entries
from sparring.diagnosis.evidence.tables import by_agent, extend, join, take
from sparring_bridge.arrays import Bools, Floats, Ints

FORCED = -1
"""In place of an ending: `check` reset the scene in mid-episode."""
_MOST_VALUES, _MOST_RESETS, _MOST_OPENINGS = 2**17, 256, 2000


class Resets(NamedTuple):
    """R ends of an episode. Observations are [R, width]."""

    agents: Ints
    start: Floats  # of the episode that ended
    before: Floats  # at its last decision
    end: Floats
    restart: Floats  # the first of the next episode


class Openings(NamedTuple):
    """How E episodes began."""

    previous_endings: Ints  # of the same agent's episode before it; OPEN if there was none
    unearned: Floats  # the reward on its first entry, which no action of this episode earned
    first_rewards: Floats  # of its first action, unless that ended it


class _Rows(NamedTuple):
    agents: Ints
    ages: Ints
    rewards: Floats
    endings: Ints
    features: Floats
    is_new: Bools


class ResetLog:
    """Keeps the latest resets for each kind of ending, since a game may reset after some and not others."""

    def __init__(self, width: int) -> None:
        self.by_ending: dict[int, Resets] = {}
        """After the `TIME_LIMIT`, a `REWARD`, or `PLAIN` for any other end. `OPEN` holds single steps."""
        self.early = self.recent = Openings(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
        self.successions = np.zeros((3, 2), np.int64)
        """Episodes after none, a longer one and one of a single step, by whether they had a single step."""
        self._most = int(np.clip(_MOST_VALUES // max(width, 1), 64, _MOST_RESETS))
        self._carried: _Rows | None = None  # each agent's latest start, and its last two entries

    def add(self, entries: Entries, features_of: Callable[[Ints], Floats], *, is_early: bool) -> None:
        """Take the next entries. Only a few rows' features are asked for."""
        closes = (entries.endings != OPEN) | np.append(entries.agents[1:] != entries.agents[:-1], True)
        wanted = np.flatnonzero((entries.ages <= 1) | closes | np.append(closes[1:], False))
        rows = _Rows(*take(entries, wanted), features_of(wanted), np.ones(len(wanted), np.bool_))
        if self._carried:
            rows = join([self._carried, rows])
            rows = take(rows, by_agent(rows.agents))
        starts = np.maximum.accumulate(np.where(rows.ages == 0, np.arange(len(rows.ages)), 0))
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
        has_opened = (rows.ages == 1) | ((rows.ages == 0) & (rows.endings != OPEN))
        self._add_openings(rows, np.flatnonzero(has_opened & has_start & rows.is_new), is_last)
        self.early = self.recent if is_early else self.early

        is_kept = is_last | np.append(is_last[1:], False)
        is_kept[starts[is_last]] = True
        kept = np.flatnonzero(is_kept)
        if len(kept) > 8 * self._most:  # agents have come and gone
            kept = kept[np.isin(rows.agents[kept], entries.agents)]
        self._carried = take(rows, kept)._replace(is_new=np.zeros(len(kept), np.bool_))

    def _add_openings(self, rows: _Rows, firsts: Ints, is_last: Bools) -> None:
        """`firsts` are the rows with the result of an episode's first action, or an end before any."""
        starts = firsts - rows.ages[firsts]
        previous = rows.endings[starts - 1] * ~is_last[starts - 1]
        is_single = rows.endings[firsts] != OPEN
        new = Openings(previous, rows.rewards[starts], rows.rewards[firsts] * ~is_single)
        self.recent = extend(self.recent, new, _MOST_OPENINGS)
        after = np.where(previous == OPEN, 0, 1 + (rows.ages[starts - 1] <= 1))
        self.successions += np.bincount(2 * after + is_single, minlength=6).reshape(3, 2)

    def keep(self, ending: int, resets: Resets) -> None:
        """Add resets that followed one kind of ending."""
        self.by_ending[ending] = extend(self.by_ending.get(ending), resets, self._most)

    def count(self, ending: int) -> int:
        """Return how many resets are known that followed one kind of ending."""
        return len(self.by_ending[ending].agents) if ending in self.by_ending else 0
