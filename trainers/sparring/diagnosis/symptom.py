"""What a check reports, and the small picture of its evidence."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparring_bridge.arrays import Array
from sparring_bridge.core.survey import Finding, Level

MOST_POINTS = 100
Numbers = Sequence[float] | Array


@dataclass(frozen=True)
class Picture:
    """A chart as plain data. `marked` are the indexes into `x` to look at."""

    kind: Literal["lines", "bars"]
    title: str
    x_label: str
    y_label: str
    x: list[float | None] | list[str]
    series: dict[str, list[float | None]]
    marked: list[int]


@dataclass(frozen=True)
class Symptom:
    """A finding before it has a behavior's name."""

    code: str
    level: Level
    problem: str
    fix: str
    picture: Picture | None = None
    columns: frozenset[int] = frozenset()
    """The observations that it is about, as columns of `Features`."""
    is_total: bool = False
    """Whether it leaves no play at all, as when every action is dead or every episode ends at once."""

    def of(self, behavior: str) -> Finding:
        """Return what the user is told."""
        return Finding(self.code, self.level, behavior, self.problem, self.fix)


def level_of(is_sure: object) -> Level:
    """A sign that a sound game can show too, or that the trainer copes with, is only a note."""
    return "warning" if is_sure else "note"


def _plain(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values]


def bars(
    title: str,
    axes: tuple[str, str],
    labels: Sequence[object],
    series: Mapping[str, Numbers],
    marked: Iterable[int] = (),
) -> Picture:
    """Return a bar chart. Of too many bars, it keeps those around the first marked one."""
    marks = sorted(map(int, marked))
    start = max(0, min(marks[0] - 10 if marks else 0, len(labels) - MOST_POINTS))
    kept = slice(start, start + MOST_POINTS)
    shown = {name: _plain(values[kept]) for name, values in series.items()}
    marks = [each - start for each in marks if each < kept.stop]
    return Picture("bars", title, *axes, [str(each) for each in labels[kept]], shown, marks)


def lines(title: str, axes: tuple[str, str], x: Numbers, series: Mapping[str, Numbers]) -> Picture:
    """Return a line chart, thinned evenly if it has too many points."""
    kept = np.linspace(0, len(x) - 1, min(len(x), MOST_POINTS)).round().astype(np.int64)
    shown = {name: _plain(np.asarray(values, np.float64)[kept]) for name, values in series.items()}
    return Picture("lines", title, *axes, _plain(np.asarray(x, np.float64)[kept]), shown, [])


def number(value: float) -> str:
    """Write three digits, and no exponent for everyday sizes."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def listed(words: Sequence[object], most: int = 6) -> str:
    """Write `a, b and c`."""
    shown = [*map(str, words[:most]), *[f"{len(words) - most:,} more"] * (len(words) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def sentence(text: str) -> str:
    """Begin with a capital letter."""
    return text[:1].upper() + text[1:]
