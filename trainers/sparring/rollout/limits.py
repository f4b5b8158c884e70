"""Telling a wild number from a large one: by what the game has sent before, and by whether it recurs."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

from sparring_bridge.arrays import Bools, Floats

ORDINARY = 90.0
"""Values up to this size are accepted without a closer look."""
RATIO = 100.0
"""A value is wild if it is so many times larger than `ORDINARY`, and than any that its slot has held."""
INFINITE = 1e18
"""Counts as infinite, since sums of squares overflow a float32 from about here."""

_DELAY = 20  # messages before a value raises its limit, so that an explosion cannot raise it step by step
_SMALL_ARRAY = 4096
_SAME_EVENT = 20  # messages
_EPISODES_REMEMBERED = 300


class Limits:
    """How large each slot of a sensor, a reward or a stat may be."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        """`shape` is one entry's. All pixels of an image share a limit, and all entities one per feature."""
        self._slots = shape[-1] if len(shape) in (1, 2) else 1
        self.start(ORDINARY, 0)

    def start(self, size: float, now: int) -> None:
        """Take every slot to be of this size, until its own values are known. `now` counts messages."""
        self._peaks = np.full(self._slots, ORDINARY)
        self._trusted = self._pending = np.maximum(self._peaks, size)
        self._trust(self._trusted)
        self._next_raise = now + _DELAY

    def _trust(self, sizes: Floats) -> None:
        self._trusted, self._limits = sizes, np.minimum(RATIO * sizes, INFINITE)

    def check(self, values: Floats, now: int) -> bool:
        """Return whether all of [N, *shape] is within the limits, and if so learn from it."""
        # NaN fails each comparison. One dot product clears most messages, and two reductions most others.
        if values.size <= _SMALL_ARRAY and np.vdot(values, values) <= ORDINARY**2:
            return True
        if values.max() <= ORDINARY and values.min() >= -ORDINARY:
            return True
        if now >= self._next_raise:
            self._trust(self._peaks if now >= self._next_raise + _DELAY else self._pending)
            self._pending, self._next_raise = self._peaks, now + _DELAY
        sizes = self._sizes(values)
        if is_within := bool((sizes < self._limits).all()):
            self._peaks = np.maximum(self._peaks, sizes)
        return is_within

    def _sizes(self, values: Floats) -> Floats:
        return np.abs(values).reshape(-1, self._slots).max(axis=0)

    def exceeded(self, values: Floats) -> Bools:
        """Return which of the values are wild, infinite or NaN."""
        return ~(np.abs(values).reshape(-1, self._slots) < self._limits).reshape(values.shape)

    def accept(self, values: Floats) -> None:
        """Raise the limits at once, for wild values that have proved to be part of the game."""
        sizes = self._sizes(values)
        self._peaks, self._pending = np.maximum(self._peaks, sizes), np.maximum(self._pending, sizes)
        self._trust(np.maximum(self._trusted, sizes))

    def reject(self, values: Floats) -> None:
        """Forget the growth that led up to these wild values."""
        is_sound = self._sizes(values) < self._limits
        self._peaks = np.where(is_sound, self._peaks, np.minimum(self._peaks, self._trusted))
        self._pending = np.where(is_sound, self._pending, self._trusted)


def typical_size(values: Floats) -> float:
    """Return the largest value of the median entry of [N, *shape]. NaN counts as infinite."""
    sizes = np.sort(np.abs(values).reshape(len(values), -1).max(axis=1, initial=0))
    return float(np.nan_to_num(sizes[(len(sizes) - 1) // 2], nan=np.inf))


@dataclass
class _Event:
    source: int
    size: float
    message: int
    episode: int
    agents: int = 0


class Recurrence:
    """Counts the separate occasions on which one environment sent bad values of about one size."""

    def __init__(self, *, forgets: bool) -> None:
        """If it `forgets`, an occasion no longer counts after some hundred sound episodes for each agent."""
        self._forgets = forgets
        self._events: deque[_Event] = deque(maxlen=256)

    def add(self, source: int, size: float, message: int, episode: int) -> int:
        """Note a bad value, at these counts of messages and sound episodes. Return the occasions so far."""
        span = _EPISODES_REMEMBERED * len({source, *(event.source for event in self._events)})
        alike = [
            event
            for event in self._events
            if event.source == source
            and size / 10 <= event.size <= size * 10
            and not (self._forgets and episode - event.episode > span * event.agents)
        ]
        if not alike or message - alike[-1].message >= _SAME_EVENT:
            alike.append(_Event(source, size, message, episode))
            self._events.append(alike[-1])
        alike[-1].agents += 1
        return len(alike)
