"""What the user sees while a run goes on: a live table on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import contextlib
import datetime
import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

log = logging.getLogger(__name__)

PHASES = ("game", "act", "record", "update", "save")
_RATE_SECONDS = 30.0
_TERMINAL_LINE_SECONDS = 15.0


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


class Standing(NamedTuple):
    """One behavior, now."""

    step: int
    max_steps: int | None
    decisions: int
    mean_return: float | None
    best_return: float | None
    random_return: float | None = None
    figures: Sequence[str] = ()
    """How its episodes went in the last summary period, and the game's own stats."""


class Progress:
    """Shows standings. Rates are over the last half minute in which the game ran."""

    def __init__(self, stopwatch: Stopwatch, console: Console | None = None) -> None:
        self._stopwatch = stopwatch
        self._console = console or Console(stderr=True)
        self._live: Live | None = None
        self._history: deque[tuple[float, dict[str, int]]] = deque([(0.0, {})])
        self._last_lines: dict[str, float] = {}

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Keep the table below whatever is logged meanwhile."""
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
            self._live.start()
        try:
            yield
        finally:
            live, self._live = self._live, None
            if live:
                with contextlib.suppress(OSError):  # the terminal may have been closed
                    live.stop()

    def _pace(self, name: str, standing: Standing) -> tuple[str, str]:
        """Return steps per second and the time left, as text."""
        then, decisions = self._history[0]
        rate = (standing.decisions - decisions.get(name, 0)) / max(self._stopwatch.total - then, 1e-9)
        if standing.max_steps is None or rate == 0:
            return f"{rate:,.0f}", "-"
        seconds = min(max(0, standing.max_steps - standing.step) / rate, 1e10)
        return f"{rate:,.0f}", str(datetime.timedelta(seconds=round(seconds)))

    def refresh(self, standings: Mapping[str, Standing], lessons: Sequence[str], waiting_for: str) -> None:
        """Take the latest numbers, and draw them if there is a terminal."""
        now = self._stopwatch.total
        if now > self._history[-1][0]:
            self._history.append((now, {name: standing.decisions for name, standing in standings.items()}))
        while len(self._history) > 2 and self._history[1][0] < now - _RATE_SECONDS:
            self._history.popleft()
        if self._live is None:
            return
        table = Table(box=None, pad_edge=False, header_style="dim")
        table.add_column("behavior", no_wrap=True)
        for heading in ("", "steps", "steps/s", "random", "return", "best", "left"):
            table.add_column(heading, justify="right", no_wrap=True)
        for name, standing in standings.items():
            rate, left = self._pace(name, standing)
            bar = ProgressBar(standing.max_steps, standing.step, width=12) if standing.max_steps else ""
            scores = map(_score, (standing.random_return, standing.mean_return, standing.best_return))
            table.add_row(Text(name, "bold"), bar, _steps(standing), rate, *scores, left)
        notes = [
            Text(f"{name}: {' | '.join(each.figures)}") for name, each in standings.items() if each.figures
        ]
        notes += [Text(f"lesson: {lesson}") for lesson in lessons]
        notes += [Text(f"time: {self._stopwatch}", "dim")] if standings else []
        notes += [Text(f"Waiting for {waiting_for}. Ctrl-C stops.", "yellow")] if waiting_for else []
        with contextlib.suppress(OSError):
            self._live.update(Group(*([table] if standings else []), *notes), refresh=True)

    def report(
        self, name: str, standing: Standing, episodes: int, lessons: Sequence[str], more: Sequence[str] = ()
    ) -> None:
        """Log one summary period. Below a live table, a line now and then is enough."""
        now = self._stopwatch.total
        if self._live and now - self._last_lines.get(name, 0.0) < _TERMINAL_LINE_SECONDS:
            return
        self._last_lines[name] = now
        rate, left = self._pace(name, standing)
        score = f"return {_score(standing.mean_return)} ({episodes} episodes)"
        if standing.mean_return is None:
            score = "no return until the longer episodes have ended" if episodes else "no episode ended"
        parts = [f"{name}: step {_steps(standing)}", score, *more]
        parts += [f"random play {_score(standing.random_return)}"] * (standing.random_return is not None)
        parts += standing.figures
        if not self._live:
            parts += [f"best {_score(standing.best_return)}"] * (standing.best_return is not None)
            parts += [f"{rate} steps/s", *([f"{left} left"] if standing.max_steps else [])]
            parts += [*(f"lesson {lesson}" for lesson in lessons), str(self._stopwatch)]
        log.info("%s", " | ".join(parts))


def _steps(standing: Standing) -> str:
    return f"{standing.step:,}" + (f"/{standing.max_steps:,}" if standing.max_steps else "")


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
