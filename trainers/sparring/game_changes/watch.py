"""Following one behavior from break to break. A break is a resume, a new Play or a new lesson."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np

from sparring.game_changes.comparison import (
    changed_amount,
    changed_outcome,
    changed_return,
    changed_time_limit,
)
from sparring.game_changes.outcomes import Evidence
from sparring.game_changes.record import Record, Recorder
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array
from sparring_bridge.core.steps import Agents

_LEAST_BATCH, _MOST_BATCH, _LEAST_MESSAGES = 512, 4096, 8
_DENSE_ENTRIES, _BATCHES_PER_SAMPLE = 50_000, 16  # after so many entries, it records one batch in so many
_ENOUGH_ENTRIES, _ENOUGH_EPISODES = 4000, 32


def _sizes(record: Record | None) -> Array:
    """Return how many of a record's transitions go on, terminate and are interrupted."""
    return np.bincount(record.transitions["ending"] if record else np.zeros(0, np.int64), minlength=3)


class ChangeWatch:
    """Compares the first steps of each kind after a break with the last ones before it.

    Much the same policy played those, so that learning is not taken for a change.
    """

    def __init__(self, spec: BehaviorSpec, *, has_opponents: bool = False) -> None:
        """`has_opponents` is for self-play, which swaps them at any time."""
        self._spec, self.has_opponents, self._recorder = spec, has_opponents, Recorder(spec)
        self._compare_with(None, [], is_same_policy=True)

    def _compare_with(self, before: Record | None, returns: list[float], *, is_same_policy: bool) -> None:
        self._before, self._returns_before = before, returns
        self._first: Record | None = None
        self._latest: Record | None = None
        self._returns: deque[float] = deque(maxlen=_ENOUGH_EPISODES)
        self._is_steady = is_same_policy and not self.has_opponents
        self._recorder.clock = self._clock_at_break = before.clock if before else 0
        self._first_episode, self._sizes_compared = self._recorder.episodes, _sizes(None)
        self._batch, self._batches = _LEAST_BATCH, 0
        self._new_entries = self._new_messages = 0
        self._collapse: str | None = None

    @property
    def _entries(self) -> int:
        return self._recorder.clock - self._clock_at_break

    @property
    def is_undecided(self) -> bool:
        """Whether too little has been played since the break for most changes to show."""
        if self._before is None:
            return False
        has_episodes = _sizes(self._latest)[1:].sum() >= min(_sizes(self._before)[1:].sum(), _ENOUGH_EPISODES)
        return self._entries < min(self._before.clock, _ENOUGH_ENTRIES if has_episodes else _DENSE_ENTRIES)

    def add(self, steps: Steps, actions: Actions) -> bool:
        """Take a message's entries and their answer. Return whether it is time to `compare`."""
        self._recorder.add(steps, actions)
        self._new_entries += len(steps.ids)  # counted here, since a save empties the recorder
        self._new_messages += 1
        if self._new_entries < self._batch or self._new_messages < _LEAST_MESSAGES:
            return False
        self._batches, self._new_entries, self._new_messages = self._batches + 1, 0, 0
        return self._record_or_skip()

    def add_returns(self, returns: Iterable[float]) -> None:
        """Take the returns of episodes that began since the break, in the order in which they began."""
        is_early = len(self._returns) < _ENOUGH_EPISODES
        self._returns.extend(returns)
        if is_early and self._is_steady and not self._collapse:
            self._collapse = changed_return(self._returns_before, self._returns)

    def abandon(self, agents: Agents) -> None:
        """Forget the open episodes of some agents."""
        self._record_or_skip()
        self._recorder.abandon(agents)

    def _record_or_skip(self) -> bool:
        if is_wanted := self._entries < _DENSE_ENTRIES or self._batches % _BATCHES_PER_SAMPLE == 0:
            self._record()
        elif self._recorder.waiting_entries:
            self._recorder.skip()
        return is_wanted

    def _record(self) -> None:
        if not self._recorder.waiting_entries:
            return
        new = self._recorder.take()
        self._batch = min(max(_LEAST_BATCH, self._entries // 2), _MOST_BATCH)
        if _sizes(self._before)[1:].any():  # a game may read a lesson's values only as an episode begins
            transitions, payments = (each[each["episode"] >= self._first_episode] for each in new[:2])
            new = Record(transitions, payments, new.clock)
        self._latest = new.after(self._latest)
        self._first = self._before and new.after(self._first, keep_first=True)

    def compare(self) -> str | None:
        """Return what differs since the break, if anything surely does. It is said only once."""
        self._record()
        old, new, sizes = self._before, self._first, _sizes(self._first)
        if old is None or new is None:
            return None
        change = changed_time_limit(old, new) or changed_amount(old, new, is_steady=self._is_steady)
        if not change and (sizes > 1.4 * self._sizes_compared + 8).any():
            evidence: Evidence = "exact" if self.has_opponents else "noisy" if self._is_steady else "clear"
            change, self._sizes_compared = changed_outcome(old, new, self._spec, evidence), sizes
        if change := change or self._collapse:
            self._before, self._first, self._returns_before = None, None, []
        return change

    def _reference(self) -> tuple[Record | None, list[float]]:
        """Return what to compare with after the next break.

        A Play too brief to show a change must not pass its steps off as those of the old game.
        """
        self._record()
        old, new = self._before, self._latest
        if new is None or self.is_undecided:
            return old, self._returns_before
        return new.after(old and old._replace(transitions=old.transitions[:0])), list(self._returns)

    def note_break(self, *, is_same_policy: bool = True) -> None:
        """Compare what comes next with what came so far. A policy that explores anew is not the same."""
        self._compare_with(*self._reference(), is_same_policy=is_same_policy)

    def state(self) -> dict[str, Array]:
        """Return what `load_state` takes, or nothing if nothing has been played."""
        record, returns = self._reference()
        counts = {"returns": np.array(returns), "episodes": np.array([self._recorder.episodes])}
        return record.state() | counts if record else {}

    def load_state(self, state: Mapping[str, Array], *, is_same_policy: bool = True) -> None:
        """Compare what comes next with what `state` returned."""
        self._recorder.episodes = int(state["episodes"][0])
        self._compare_with(Record.from_state(state), state["returns"].tolist(), is_same_policy=is_same_policy)
