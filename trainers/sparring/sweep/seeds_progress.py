"""What the user sees while several seeds train: a live table on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sparring.report.history import last_step
from sparring.report.runs import RunReader
from sparring.run.summary import RECENT_RETURN

log = logging.getLogger(__name__)

_READ_SECONDS, _LINE_SECONDS = 1.0, 15.0


def describe_standing(behaviors: Mapping[str, tuple[float, float | None]]) -> str:
    """Say how far one run has come, given each behavior's step and return."""
    parts = []
    for name, (step, score) in behaviors.items():
        label = f"{name} " if len(behaviors) > 1 else ""
        parts.append(f"{label}{step:,.0f} steps" + ("" if score is None else f", return {score:.3f}"))
    return "; ".join(parts)


def describe_result(result: Mapping[str, Any]) -> str:
    """Say the same of a run's result."""
    return describe_standing(
        {name: (b["steps"], b["recent_return"]) for name, b in result["behaviors"].items()}
    )


class SeedsProgress:
    """Follows the seeds by the summaries that they log."""

    def __init__(self, runs: Mapping[int, Path], finished: Mapping[int, Mapping[str, Any]]) -> None:
        self._readers = {seed: RunReader(path, path.name) for seed, path in runs.items()}
        self._states = {seed: "finished" if seed in finished else "waiting" for seed in runs}
        self._standings = {seed: describe_result(result) for seed, result in finished.items()}
        self._said: set[str] = set()
        self._live: Live | None = None
        self._next_read, self._next_line = 0.0, time.monotonic() + _LINE_SECONDS

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Keep the table below whatever is logged meanwhile. The result repeats it, so it then goes."""
        console = Console(stderr=True)
        if console.is_terminal and not console.is_dumb_terminal:
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # the terminal may have been closed
                if self._live:
                    self._live.stop()

    def pass_on(self, seed: int, warnings: Iterable[str]) -> None:
        """Repeat a seed's warnings, except those that another seed has given."""
        for warning in warnings:
            if warning not in self._said:
                self._said.add(warning)
                log.warning("Seed %d: %s", seed, warning)

    def end(self, seed: int, result: Mapping[str, Any]) -> None:
        """Note that a seed has ended in good order."""
        self._states[seed] = "finished" if result["finished"] else "stopped"
        self._standings[seed] = describe_result(result)
        if not self._live:
            log.info("Seed %d has %s: %s.", seed, self._states[seed], self._standings[seed])

    def fail(self, seed: int, error: str) -> None:
        """Note that it has not."""
        self._states[seed] = "failed"
        log.warning("Seed %d failed. %s", seed, error)

    def refresh(self, training: Collection[int], starting: Collection[int]) -> bool:
        """Read the latest summaries, if that is due, and show them. Return whether there was a new one."""
        if (now := time.monotonic()) < self._next_read:
            return False
        self._next_read, before = now + _READ_SECONDS, dict(self._standings)
        self._states |= dict.fromkeys(starting, "starting") | dict.fromkeys(training, "training")
        for seed in training:
            with contextlib.suppress(OSError):
                self._standings[seed] = describe_standing(
                    {
                        name: (
                            last_step(own),
                            own[RECENT_RETURN].values[-1] if RECENT_RETURN in own else None,
                        )
                        for name, own in self._readers[seed].histories().items()
                    }
                )
        if self._live:
            table = Table.grid(padding=(0, 2))
            for seed, state in self._states.items():
                cells = f"seed {seed}", state, Text(self._standings.get(seed, ""))
                table.add_row(*cells, style="dim" if state == "waiting" else "")
            with contextlib.suppress(OSError):
                self._live.update(table, refresh=True)
        elif now >= self._next_line:
            self._next_line = now + _LINE_SECONDS
            for seed in sorted(training):
                log.info("Seed %d: %s", seed, self._standings.get(seed) or "no summary yet")
        return before != self._standings
