"""The small chart of a finding's evidence."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sparring_bridge.arrays import Array
from sparring_bridge.core.findings import Picture

_MOST_POINTS = 100
Numbers = Sequence[float] | Array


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
    start = max(0, min(marks[0] - 10 if marks else 0, len(labels) - _MOST_POINTS))
    kept = slice(start, start + _MOST_POINTS)
    shown = {name: _plain(values[kept]) for name, values in series.items()}
    marks = [each - start for each in marks if each < kept.stop]
    return Picture("bars", title, *axes, [str(each) for each in labels[kept]], shown, marks)


def lines(title: str, axes: tuple[str, str], x: Numbers, series: Mapping[str, Numbers]) -> Picture:
    """Return a line chart, thinned evenly if it has too many points."""
    kept = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(np.int64)
    shown = {name: _plain(np.asarray(values, np.float64)[kept]) for name, values in series.items()}
    return Picture("lines", title, *axes, _plain(np.asarray(x, np.float64)[kept]), shown, [])
