"""A measure over the steps of a run, and whether it is rising."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from sparring_bridge.arrays import Floats

LEAST_POINTS, _MOST_POINTS = 6, 100
_RECENT_SHARE = 0.4  # of the curve, through which the line is fitted
_LEAST_GAIN = 0.02  # of all that was gained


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
        return self.gain > max(
            2.5 * self.error, _LEAST_GAIN * (self.best - self.first), 1e-4 * abs(self.last)
        )


@dataclass
class Curve:
    """Means in bins of steps. The bins widen as the run goes on, so that there are never many."""

    width: PositiveInt = 256
    bins: dict[int, tuple[float, float, float]] = field(default_factory=dict)
    """Each has the sum of its steps, the sum of its values, and their count."""

    def add(self, step: float, total: float, count: float = 1) -> None:
        """Take the sum of `count` values."""
        index = int(step) // self.width
        steps, values, counted = self.bins.get(index, (0.0, 0.0, 0.0))
        self.bins[index] = steps + step * count, values + total, counted + count
        if len(self.bins) > _MOST_POINTS:
            bins, self.bins, self.width = self.bins, {}, 2 * self.width
            for steps, values, counted in bins.values():
                self.add(steps / counted, values, counted)

    def drop_after(self, step: float) -> None:
        """Forget the bins that begin after a step."""
        self.bins = {index: sums for index, sums in self.bins.items() if index * self.width <= step}

    def points(self) -> tuple[Floats, Floats]:
        """Return each bin's mean step and mean value."""
        steps, values, counts = np.array([self.bins[each] for each in sorted(self.bins)]).reshape(-1, 3).T
        return (steps / counts).round(), values / counts

    def trend(self) -> Trend | None:
        """Return None while there are too few points."""
        steps, values = self.points()
        if len(steps) < LEAST_POINTS:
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
