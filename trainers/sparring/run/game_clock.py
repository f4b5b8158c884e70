"""How long Unity takes for a step, which is time that a learner can use for nothing."""

from __future__ import annotations

import statistics
import time
from collections import deque

_MEASURING_INTERVAL = 32  # messages
_MEASUREMENTS = 5
_USABLE_SHARE = 0.9


class GameClock:
    """Now and then no learner works between two messages, so that the whole wait can be measured."""

    def __init__(self) -> None:
        self.spare_seconds = 0.0
        """Between sending actions and getting the next message."""
        self.deadline = 0.0
        """On `time.perf_counter`: when that message is due."""
        self._messages, self._waited = 0, 0.0
        self._waits: deque[float] = deque(maxlen=_MEASUREMENTS)

    @property
    def is_measuring(self) -> bool:
        """Whether the learners must leave this wait alone."""
        return self._messages % _MEASURING_INTERVAL == 0

    def add_wait(self, seconds: float) -> None:
        """Count time that was spent waiting for the game."""
        self._waited += seconds

    def begin_step(self) -> None:
        """Note that a message has been answered."""
        if self.is_measuring and self._messages:  # the first wait is for the game to start
            self._waits.append(self._waited)
            self.spare_seconds = _USABLE_SHARE * statistics.median_low(self._waits)
        self._messages, self._waited = self._messages + 1, 0.0
        self.deadline = time.perf_counter() + self.spare_seconds
