"""The geometry of a chart of lines or bars. The page's template writes it as SVG.

It is drawn here and not by matplotlib, which would add seconds to the end of every run.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Floats

WIDTH, HEIGHT = 440, 230
LEFT, RIGHT, TOP, BOTTOM = 52, 420, 10, 192
DASHED = 10
"""Added to a look, it gives the same colour with dashes."""
_MOST_POINTS = 300
_MOST_TICKS = 5
_LETTER_WIDTH, _LONGEST_LABEL = 7, 22


class Series(NamedTuple):
    """N points, of a run or of a group's mean."""

    look: int
    """Which colour and dashes it gets."""
    xs: Floats  # [N]
    ys: Floats  # [N]
    name: str = ""
    margins: Floats | None = None  # [N]: a band reaches this far above and below
    is_faint: bool = False


class Line(NamedTuple):
    """A series, in the picture's units."""

    look: int
    name: str
    points: str
    end: tuple[float, float]
    last_value: str
    band: str
    is_faint: bool


class Box(NamedTuple):
    """A rectangle, in the picture's units."""

    x: float
    y: float
    width: float
    height: float
    look: int = 0
    name: str = ""


class Chart(NamedTuple):
    """A chart, ready for the template. Each tick and level is a position in the picture and its label."""

    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: Sequence[Line] = ()
    bars: Sequence[Box] = ()
    marks: Sequence[Box] = ()
    """The stretches to look at."""
    levels: Sequence[tuple[float, str]] = ()
    legend: Sequence[tuple[int, str]] = ()
    y_title: str = ""
    hint: str = ""


def brief(value: float, digits: int = 4) -> str:
    """Write a number in a few characters, as 2.5M or 0.003."""
    value = float(f"{value:.{digits}g}")
    for size, letter in (1e9, "G"), (1e6, "M"), (1e4, "k"):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if letter == 'k' else size):g}{letter}"
    return f"{value + 0:g}"


def round_ticks(low: float, high: float, least_step: float = 0) -> Floats:
    """Return evenly spaced round numbers, from at most `low` to at least `high`."""
    if high - low <= 1e-3 * max(abs(low), abs(high)):  # any finer, and the labels would all read alike
        low, high = low - 0.05 * abs(low), high + (0.05 * abs(high) or 1)
    rough = max((high - low) / _MOST_TICKS, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))
    return step * np.arange(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)


def _thinned(series: Series, *, stairs: bool) -> Series:
    xs, ys, margins = series.xs, series.ys, series.margins
    if stairs:  # only the changes matter, and a mean of two lessons is none
        kept = np.unique([0, *np.flatnonzero(np.diff(ys)) + 1, len(ys) - 1])[-_MOST_POINTS:]
        return series._replace(xs=np.repeat(xs[kept], 2)[1:], ys=np.repeat(ys[kept], 2)[:-1], margins=None)
    if len(xs) <= _MOST_POINTS:
        return series
    edges = np.linspace(0, len(xs), _MOST_POINTS + 1).astype(int)

    def means(values: Floats) -> Floats:
        return np.add.reduceat(values, edges[:-1]) / np.diff(edges)

    return series._replace(xs=means(xs), ys=means(ys), margins=None if margins is None else means(margins))


def _place(values: Floats | Sequence[float], ticks: Floats, ends: tuple[int, int]) -> list[float]:
    """Return positions in the picture. What lies beyond the ticks is put on the edge."""
    return np.interp(values, ticks[[0, -1]], ends).round(1).tolist()


def _labelled(ticks: Floats, ends: tuple[int, int]) -> list[tuple[float, str]]:
    return list(zip(_place(ticks, ticks, ends), map(brief, ticks), strict=True))


def _joined(xs: Sequence[float], ys: Sequence[float]) -> str:
    return " ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True))


def draw(
    title: str,
    x_title: str,
    series: Sequence[Series],
    *,
    stairs: bool = False,
    from_zero: bool = False,
    levels: Mapping[str, float] | None = None,
    marked: Sequence[tuple[float, float]] = (),
) -> Chart:
    """Fit the series into one picture. Long ones are averaged down.

    `levels` are heights to rule a line at, by label. `marked` are stretches of x to shade.
    """
    thin, levels = [_thinned(each, stairs=stairs) for each in series], levels or {}
    xs = np.concatenate([each.xs for each in thin])
    ys = np.concatenate([*(each.ys for each in thin), [*levels.values(), *[0] * from_zero]])
    low, high, reach = ys.min(), ys.max(), np.ptp(ys) / 8
    floor = max(low - reach, 0) if low >= 0 else low - reach
    for each in thin:
        if each.margins is not None:  # the band of two or three runs can be so wide as to flatten the lines
            low = min(low, max((each.ys - each.margins).min(), floor))
            high = max(high, min((each.ys + each.margins).max(), ys.max() + reach))
    x_ticks, y_ticks = round_ticks(min(0, xs.min()), xs.max()), round_ticks(low, high, int(stairs))
    across, down = (x_ticks, (LEFT, RIGHT)), (y_ticks, (BOTTOM, TOP))
    lines = []
    for each, whole in zip(thin, series, strict=True):
        x, y, band = _place(each.xs, *across), _place(each.ys, *down), ""
        if each.margins is not None:
            outline = np.append(each.ys + each.margins, (each.ys - each.margins)[::-1])
            band = _joined(x + x[::-1], _place(outline, *down))
        lines.append(
            Line(
                each.look, each.name, _joined(x, y), (x[-1], y[-1]), brief(whole.ys[-1]), band, each.is_faint
            )
        )
    stretches = (_place(stretch, *across) for stretch in marked)
    marks = [Box(left, TOP, max(round(right - left, 1), 3), BOTTOM - TOP) for left, right in stretches]
    ruled = list(zip(_place([*levels.values()], *down), levels, strict=True))
    return Chart(title, x_title, _labelled(*across), _labelled(*down), lines, marks=marks, levels=ruled)


def draw_bars(
    title: str, x_title: str, labels: Sequence[str], series: Mapping[str, Floats], marked: Collection[int]
) -> Chart:
    """Draw a bar of each series at each label. NaN gets none. `marked` are the labels to shade."""
    table = np.array(list(series.values()))  # [series, labels]
    ticks = round_ticks(np.nanmin(table, initial=0), np.nanmax(table, initial=0))
    down, pitch = (ticks, (BOTTOM, TOP)), (RIGHT - LEFT) / len(labels)
    width, ground = min(0.8 * pitch / len(series), 60), _place([0], *down)[0]
    middles = LEFT + pitch * (np.arange(len(labels)) + 0.5)
    bars = []
    for look, (name, values) in enumerate(series.items()):
        for index in np.flatnonzero(~np.isnan(values)).tolist():
            x, y = middles[index] + width * (look - len(series) / 2), _place([values[index]], *down)[0]
            words = f"{labels[index]}, {name}: {brief(values[index])}"
            height = max(round(abs(y - ground), 1), 1.5)  # a bar of zero is often the very point
            bars.append(Box(round(x, 1), min(y, ground), round(width, 2), height, look, words))
    marks = [Box(round(LEFT + pitch * i, 1), TOP, round(max(pitch, 3), 1), BOTTOM - TOP) for i in marked]
    x_ticks = _labels_that_fit(middles.round(1).tolist(), labels, marked)
    return Chart(title, x_title, x_ticks, _labelled(*down), bars=bars, marks=marks)


def _labels_that_fit(
    places: Sequence[float], labels: Sequence[str], marked: Collection[int]
) -> list[tuple[float, str]]:
    """Give room to the marked labels first."""
    shown: list[tuple[float, str]] = []
    for index in (*marked, *range(len(labels))):
        label = labels[index]
        label = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
        place = min(places[index], WIDTH - _LETTER_WIDTH * len(label) / 2)
        if all(abs(place - at) > _LETTER_WIDTH * (len(label + other) + 2) / 2 for at, other in shown):
            shown.append((place, label))
    return shown
