"""Telling a tracker's jitter from a hand's movement."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

_SAMPLES = 25  # half a second
_IGNORED = 0.002  # radians of jitter, about 1 mm at arm's length, which motion capture has too
_DEAD_ZONE = 6  # times the jitter beyond that
_UNKNOWN = (math.nan,) * 3


class JitterFilter:
    """Keeps a dead zone around one hand's direction, as wide as the tracker is unsteady.

    Jitter reverses the acceleration from one 50 Hz sample to the next, which no shaking under 12.5 Hz does.
    For white noise of deviation s on the direction's two axes, successive accelerations have a mean dot
    product of -8 s². The median is taken, so that one knock does not count. A steady tracker gets no zone.
    """

    def __init__(self) -> None:
        self._variances = deque([0.0] * _SAMPLES, _SAMPLES)
        self._step: Sequence[float] = _UNKNOWN
        self._acceleration: Sequence[float] = _UNKNOWN
        self._lag = [0.0] * 3  # from the zone's centre to the direction

    def movement(self, step: Sequence[float]) -> float:
        """Take the direction's change [3] since the last sample. Return how far the zone moves, or NaN."""
        acceleration = [now - before for now, before in zip(step, self._step, strict=True)]
        variance = -sum(a * b for a, b in zip(acceleration, self._acceleration, strict=True)) / 8
        self._step, self._acceleration = step, acceleration
        if not math.isnan(variance):
            self._variances.append(max(variance, 0))
        radius = _DEAD_ZONE * max(math.sqrt(sorted(self._variances)[_SAMPLES // 2]) - _IGNORED, 0)

        offset = [lag + change for lag, change in zip(self._lag, step, strict=True)]
        distance = math.hypot(*offset)
        if math.isnan(distance):
            return math.nan
        self._lag = [each * radius / distance for each in offset] if distance > radius else offset
        return max(distance - radius, 0)
