"""Deciding that a behavior with no `max_steps` has stopped improving."""

from __future__ import annotations

import statistics
from collections import deque

CHECK_INTERVAL = 10_000
_CHECKS_AVERAGED = 4
_LEAST_GAIN = 0.01  # as a share of all that the score has gained
_LEAST_PATIENCE, _SEARCHING_PATIENCE = 150_000, 1_000_000
_PATIENCE_SHARE = 1 / 3


class Plateau:
    """Reached when the score has set no record for a third of the run, and for at least 150,000 steps."""

    def __init__(self, step: int) -> None:
        self.is_reached = False
        self.record_step = self.last_check = step
        self._context: object = None
        self._scores: deque[float] = deque(maxlen=_CHECKS_AVERAGED)
        self._lowest = self._record = 0.0

    def add(
        self, step: int, score: float, context: object, *, lag: float = 0, is_searching: bool = False
    ) -> None:
        """Take the score at a step. Scores of another `context`, such as a lesson, are not compared with it.

        `lag` is how many steps old the score is. A learner that `is_searching` for a reward gets longer.
        """
        self.last_check = step
        if is_new := context != self._context or not self._scores:
            self._context = context
            self._scores.clear()
        self._scores.append(score)
        mean = statistics.fmean(self._scores)
        self._lowest = mean if is_new else min(self._lowest, mean)
        if is_new or mean > self._record + _LEAST_GAIN * (self._record - self._lowest):
            self._record, self.record_step = mean, step
        least = _SEARCHING_PATIENCE if is_searching else _LEAST_PATIENCE
        self.is_reached = step - self.record_step >= max(least, _PATIENCE_SHARE * step, 4 * lag)
