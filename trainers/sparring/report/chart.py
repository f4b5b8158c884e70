"""The geometry of a line chart. The page's template writes it as SVG.

It is drawn here and not by matplotlib, which would add seconds to the end of every run.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Floats

WIDTH, HEIGHT = 440, 230
LEFT, RIGHT, TOP, BOTTOM = 52, 420, 10, 192
_MOST_POINTS = 300
_MOST_TICKS = 5


class Series(NamedTuple):
    """One run's N points."""

    run: int
    xs: Floats  # [N]
    ys: Floats  # [N]


class Line(NamedTuple):
    """A series, in the picture's units."""

    run: int
    points: str
    end: tuple[float, float]
    last_value: str


class Chart(NamedTuple):
    """A chart, ready for the template. Each tick is a position in the picture and its label."""

    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]


def brief(value: float, digits: int = 4) -> str:
    """Write a number in a few characters, as 2.5M or 0.003."""
    for size, letter in (1e9, "G"), (1e6, "M"), (1e4, "k"):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if letter == 'k' else size):.{digits}g}{letter}"
    return f"{value + 0:.{digits}g}"


def round_ticks(low: float, high: float, least_step: float = 0) -> Floats:
    """Return evenly spaced round numbers, from at most `low` to at least `high`."""
    if high - low <= 1e-3 * max(abs(low), abs(high)):  # any finer, and the labels would all read alike
        low, high = low - 0.05 * abs(low), high + (0.05 * abs(high) or 1)
    rough = max((high - low) / _MOST_TICKS, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))
    return step * np.arange(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)


def _thinned(series: Series, *, stairs: bool) -> Series:
    run, xs, ys = series
    if stairs:  # only the changes matter, and a mean of two lessons is none
        kept = np.unique([0, *np.flatnonzero(np.diff(ys)) + 1, len(ys) - 1])[-_MOST_POINTS:]
        return Series(run, np.repeat(xs[kept], 2)[1:], np.repeat(ys[kept], 2)[:-1])
    if len(xs) <= _MOST_POINTS:
        return series
    return Series(
        run, *(np.array([part.mean() for part in np.array_split(v, _MOST_POINTS)]) for v in (xs, ys))
    )


def draw(
    title: str, x_title: str, series: Sequence[Series], *, stairs: bool = False, from_zero: bool = False
) -> Chart:
    """Fit the series into one picture. Long ones are averaged down."""
    thin = [_thinned(each, stairs=stairs) for each in series]
    xs, ys = (np.concatenate(values) for values in list(zip(*thin, strict=True))[1:])
    x_ticks = round_ticks(0, xs.max())
    y_ticks = round_ticks(min(0, ys.min()) if from_zero else ys.min(), ys.max(), least_step=int(stairs))

    def across(values: Floats) -> list[float]:
        return np.interp(values, x_ticks[[0, -1]], (LEFT, RIGHT)).round(1).tolist()

    def down(values: Floats) -> list[float]:
        return np.interp(values, y_ticks[[0, -1]], (BOTTOM, TOP)).round(1).tolist()

    lines = []
    for each, whole in zip(thin, series, strict=True):
        points = list(zip(across(each.xs), down(each.ys), strict=True))
        lines.append(Line(each.run, " ".join(f"{x},{y}" for x, y in points), points[-1], brief(whole.ys[-1])))
    x_labels = list(zip(across(x_ticks), map(brief, x_ticks), strict=True))
    return Chart(title, x_title, x_labels, list(zip(down(y_ticks), map(brief, y_ticks), strict=True)), lines)
