"""Where a run's time goes."""

from __future__ import annotations

import time

PHASES = ("game", "act", "record", "update", "save")


class Stopwatch:
    """Splits the time since the first step among `PHASES`."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self._last = time.perf_counter()

    def lap(self, phase: str | None) -> float:
        """Charge the time since the last lap to a phase, or to none. Return that time."""
        before, self._last = self._last, time.perf_counter()
        if phase:
            self.seconds[phase] += self._last - before
        return self._last - before

    @property
    def total(self) -> float:
        """All the seconds charged."""
        return sum(self.seconds.values())

    def __str__(self) -> str:
        return ", ".join(f"{phase} {spent / (self.total or 1):.0%}" for phase, spent in self.seconds.items())
