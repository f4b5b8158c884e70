"""The least and the greatest value that each slot of each sensor has held."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring_bridge import BehaviorSpec, SensorKind
from sparring_bridge.arrays import Floats

WILD_RATIO = 200.0
"""A value is a glitch if it is so many times larger than 1, and than its slot's usual size."""
_NARROW, _LEAST_VALUES = 64, 20


class Ranges:
    """Sees every entry, since one sighting is enough to show that a slot or a tag works."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._sensors = spec.sensors
        self.lows = [np.full(sensor.shape, np.inf, np.float32) for sensor in spec.sensors]
        self.highs = [np.full(sensor.shape, -np.inf, np.float32) for sensor in spec.sensors]
        self.usual = [np.zeros(sensor.shape, np.float32) for sensor in spec.sensors]
        """For a vector's slot that has held a large value: its median size when it is not 0."""
        self.has_contrast = [False] * len(spec.sensors)
        """For an image: whether any channel of any frame has had two different pixels."""
        self._is_settled = [sensor.size == 0 for sensor in spec.sensors]

    def add(self, observations: Sequence[Floats]) -> None:
        """Take [N, *shape] for each sensor."""
        for index, values in enumerate(observations):
            if self._is_settled[index] or not len(values):
                continue
            low, high = self.lows[index], self.highs[index]
            if low.size <= _NARROW:  # NumPy is slow to reduce many short rows
                values = np.asfortranarray(values)
            np.minimum(low, values.min(axis=0), out=low)
            np.maximum(high, values.max(axis=0), out=high)
            if self._sensors[index].kind is SensorKind.IMAGE:
                self.has_contrast[index] |= bool((values != values[:, :, :1, :1]).any())
                self._is_settled[index] = self.has_contrast[index] and self.has_changed(index)
            elif self._sensors[index].kind is SensorKind.VECTOR:
                usual = self.usual[index]
                for slot in np.flatnonzero(np.maximum(high, -low) > WILD_RATIO * np.maximum(usual, 1)):
                    if len(sizes := np.abs(values[values[:, slot] != 0, slot])) >= _LEAST_VALUES:
                        usual[slot] = max(usual[slot], np.median(sizes))

    def newest(self, sensor: int, slots: int) -> tuple[Floats, Floats]:
        """Return the lows and the highs of a vector's last slots, which are its newest frame."""
        return self.lows[sensor][-slots:], self.highs[sensor][-slots:]

    def has_changed(self, sensor: int) -> bool:
        """Whether any slot of a sensor has held two values."""
        return bool((self.lows[sensor] < self.highs[sensor]).any())
