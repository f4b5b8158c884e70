"""A measure over the steps of a run, and whether it is rising."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring.diagnosis.symptom import MOST_POINTS
from sparring_bridge.arrays import Floats

_FIRST_WIDTH = 256  # steps
_LEAST_POINTS, _RECENT_SHARE = 6, 0.4


class Trend(NamedTuple):
    """A straight line through the last part of a curve, beside how the curve began."""

    first: float
    last: float
    best: float
    span: float
    """How many steps the line covers."""
    gain: float
    """Its rise over that span."""
    error: float
    """The standard error of `gain`."""
    noise: float
    """That of one point."""

    @property
    def has_risen(self) -> bool:
        """Whether it now stands clearly above where it began."""
        return self.last - self.first > 3 * self.noise + 0.01 * abs(self.first)

    @property
    def is_rising(self) -> bool:
        """Whether the latest gain is beyond chance, and worth having beside all that was gained."""
        return self.gain > max(2.5 * self.error, 0.05 * (self.best - self.first), 1e-4 * abs(self.last))


class Curve:
    """Means in bins of steps. The bins widen as the run goes on, so that there are never many."""

    def __init__(self) -> None:
        self._width = _FIRST_WIDTH
        self._bins: dict[int, list[float]] = {}  # the sum of steps, the sum of values, and their count

    def add(self, step: float, total: float, count: float = 1) -> None:
        """Take the sum of `count` values."""
        sums = self._bins.setdefault(int(step) // self._width, [0.0, 0.0, 0.0])
        sums[0] += step * count
        sums[1] += total
        sums[2] += count
        if len(self._bins) > MOST_POINTS:
            bins, self._bins, self._width = self._bins, {}, 2 * self._width
            for steps, values, counted in bins.values():
                self.add(steps / counted, values, counted)

    def points(self) -> tuple[Floats, Floats]:
        """Return each bin's mean step and mean value."""
        steps, values, counts = np.array([self._bins[each] for each in sorted(self._bins)]).reshape(-1, 3).T
        return (steps / counts).round(), values / counts

    def trend(self) -> Trend | None:
        """Return None while there are too few points."""
        steps, values = self.points()
        if len(steps) < _LEAST_POINTS:
            return None
        back = (steps[-1] - steps) / np.ptp(steps)
        # Long episodes end in bursts, and a line through one burst says nothing of the trend.
        count = max(int((back <= _RECENT_SHARE).sum()), int((back < _RECENT_SHARE / 2).sum()) + 1, 4)
        x, y = steps[-count:] - steps[-count:].mean(), values[-count:] - values[-count:].mean()
        slope, span = x @ y / (x @ x), float(np.ptp(x))
        noise = float(np.sqrt(((y - slope * x) ** 2).sum() / (count - 2)))
        smooth = np.convolve(values, np.ones(few := max(len(values) // 10, 1)) / few, "valid")
        levels = float(smooth[0]), float(smooth[-1]), float(smooth.max())
        return Trend(
            *levels, span, float(slope * span), float(noise * span / np.sqrt(x @ x)), noise / few**0.5
        )
