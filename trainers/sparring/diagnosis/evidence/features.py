"""All of a behavior's sensors as one row of numbers, and what each column of it is."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from sparring_bridge import BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.core.survey import name_slots

_GRID, _MOST_CHANNELS = 4, 24
_LEAST_PAIRS = 50
_SCRIPT_SENSOR = "VectorSensor_size"  # Unity's own name for what CollectObservations fills


def _width(sensor: SensorSpec) -> int:
    if sensor.kind is not SensorKind.IMAGE:
        return sensor.size
    channels, height, width = sensor.shape
    return min(channels, _MOST_CHANNELS) * min(height, _GRID) * min(width, _GRID)


def _coarse(images: Floats) -> Floats:
    """Return the means of a few blocks of each image of [N, C, H, W]."""
    images = images[:, -_MOST_CHANNELS:]
    for axis in 2, 3:
        size = images.shape[axis]
        edges = np.arange(min(size, _GRID)) * size // min(size, _GRID)
        images = np.add.reduceat(images, edges, axis=axis) * np.float32(len(edges) / size)
    return images


def _frames(values: Floats, follows: Bools) -> int:
    """Return how many frames [N, size] stacks: each then reappears one place on in the next row."""
    size, has_changed = values.shape[1], np.append(False, (values[1:] != values[:-1]).any(axis=1))
    if len(rows := np.flatnonzero(follows & has_changed)) < 1 or np.count_nonzero(follows) < _LEAST_PAIRS:
        return 1
    rows = rows[:: len(rows) // 500 + 1]
    now, before = values[rows], values[rows - 1]
    widths = (width for width in range(1, size // 2 + 1) if size % width == 0)
    # A one-hot that only moves down shifts as a stack does, but nothing ever enters it.
    return next((size // w for w in widths if (now[:, :-w] == before[:, w:]).all() and now[:, -w:].any()), 1)


def _is_ray_layout(rays: Floats, sensor: SensorSpec) -> bool:
    """Whether [N, rays, tags + 2] holds, for each ray, at most one tag or a miss, and then the distance."""
    flags, misses, fractions = rays[..., :-1], rays[..., -2], rays[..., -1]
    for rows in slice(8), slice(None):  # the first few rule out most layouts
        if not (((flags[rows] == 0) | (flags[rows] == 1)).all() and flags[rows].sum(axis=2).max() <= 1):
            return False
    if fractions.min() < 0 or fractions.max() > 1 or (fractions[misses == 1] != 1).any():
        return False
    if (fractions[misses == 0] == 1).sum() > 0.01 * fractions.size:
        return False
    # Many a short vector would pass for a single ray that has seen nothing.
    if rays.shape[1] == 1 and "ray" not in sensor.name.lower():
        return bool(misses.any() and ((fractions > 0) & (fractions < 1)).any())
    return bool(fractions.any())


def ray_size(frames: Floats, sensor: SensorSpec) -> int:
    """Return how many values one ray has in a sensor's newest frames [N, size], or 0 if it casts none."""
    if _SCRIPT_SENSOR in sensor.name:
        return 0
    # Unity's fans have an odd number of rays. A stack whose frames never change is not seen as one.
    size, parities = frames.shape[1], (1, 0) if (frames == frames[0]).all() else (1,)
    sizes = (n for odd in parities for n in range(2, size + 1) if size % n == 0 and size // n % 2 == odd)
    return next((n for n in sizes if _is_ray_layout(frames.reshape(len(frames), -1, n), sensor)), 0)


class Features:
    """Images are made coarse. Stacks and rays are told from the data, since old packages send no names."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._sensors = spec.sensors
        edges = list(itertools.accumulate(map(_width, spec.sensors), initial=0))
        self.width = edges[-1]
        self._columns = [np.arange(*ends) for ends in itertools.pairwise(edges)]
        self.frames = [1] * len(spec.sensors)
        self.ray_sizes: dict[int, int] = {}
        """For each ray sensor, by its index: the values of one ray."""
        self._ruled_out: set[int] = set()

    def of(self, observations: Sequence[Floats], rows: Ints) -> Floats:
        """Return [len(rows), width]."""
        parts = []
        for sensor, values, columns in zip(self._sensors, observations, self._columns, strict=True):
            chosen = values.take(rows, axis=0)
            parts.append(
                (_coarse(chosen) if sensor.kind is SensorKind.IMAGE else chosen).reshape(
                    len(rows), len(columns)
                )
            )
        return parts[0] if len(parts) == 1 else np.hstack([np.zeros((len(rows), 0), np.float32), *parts])

    def learn_layout(self, features: Floats, follows: Bools) -> None:
        """Find stacks and rays in [N, width]. `follows` marks the rows that continue the row before."""
        for index in self.sensors_of(SensorKind.VECTOR):
            sensor, values = self._sensors[index], features[:, self._columns[index]]
            if self.frames[index] == 1:
                self.frames[index] = _frames(values, follows)
            if index in self._ruled_out:
                continue
            frame = features[:: len(features) // 500 + 1, self.newest(index)]
            if size := ray_size(frame, sensor):
                self.ray_sizes[index] = size
            elif self.ray_sizes.pop(index, 0):
                self._ruled_out.add(index)

    def sensors_of(self, kind: SensorKind) -> list[int]:
        """Return the indexes of the sensors of one kind that have any values."""
        return [index for index, each in enumerate(self._sensors) if each.kind is kind and each.size]

    @property
    def plain_sensors(self) -> list[int]:
        """The vector sensors that are not rays, so that a script has filled each value."""
        return [index for index in self.sensors_of(SensorKind.VECTOR) if index not in self.ray_sizes]

    def newest(self, sensor: int) -> Ints:
        """Return the columns of a sensor's newest frame."""
        columns = self._columns[sensor]
        return columns[len(columns) - len(columns) // self.frames[sensor] :]

    def columns(self, sensors: Iterable[int] | None = None) -> Ints:
        """Return the newest frames' columns of some sensors, or of all."""
        chosen = range(len(self._sensors)) if sensors is None else sensors
        return np.concatenate([np.zeros(0, np.int64), *map(self.newest, chosen)])

    def name_sensor(self, index: int) -> str:
        """Name a sensor as the user knows it."""
        name = self._sensors[index].name
        return f"sensor '{name}'" if name else f"sensor {index}"

    def name(self, columns: Ints) -> str:
        """Name columns of newest frames, as in `values 0 to 2 of sensor 'Eyes'`. Values count from 0."""
        names = []
        for index, sensor in enumerate(self._sensors):
            if (chosen := np.isin(self.newest(index), columns)).any():
                slots = "the pixels" if sensor.kind is SensorKind.IMAGE else name_slots(chosen)
                names.append(f"{slots} of {self.name_sensor(index)}")
        return " and ".join(names)

    def sensor_of(self, column: int) -> int:
        """Return the index of the sensor that a column belongs to."""
        return next(index for index, own in enumerate(self._columns) if len(own) and column <= own[-1])
