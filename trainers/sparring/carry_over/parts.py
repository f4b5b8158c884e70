"""A behavior's sensors and actions as one kind of thing: a named row of values."""

from __future__ import annotations

import re
from typing import NamedTuple

from sparring_bridge import BehaviorSpec, SensorKind, SensorSpec

CONTINUOUS, BRANCH = "continuous", "branch"
_STACKED, _SIZED = re.compile(r"StackingSensor_size(\d+)_(.*)"), re.compile(r"(?<=^VectorSensor)_size\d+$")
_UNNAMED = re.compile(r"(obs|visual_observation)_\d+|vector_observation|")  # a model's inputs; old packages


class Part(NamedTuple):
    """A sensor, the continuous actions, or a branch."""

    kind: str
    number: int
    """Its place among the sensors, or among the branches."""
    name: str
    """Without the sizes that Unity writes into a sensor's name. Empty if it is not known."""
    size: int
    """Its values, an image's channels, the values of one entity, or a branch's choices."""
    stacks: int | None = 1
    """None if it is not known."""
    sides: tuple[int, ...] = ()
    """An image's height and width."""

    @property
    def is_sensor(self) -> bool:
        """False for actions."""
        return self.kind not in (CONTINUOUS, BRANCH)

    @property
    def word(self) -> str:
        """What `--moved` calls it."""
        return self.name or str(self.number)

    def __str__(self) -> str:
        if self.is_sensor:
            return f"sensor '{self.name}'" if self.name else f"sensor {self.number}"
        return "the continuous actions" if self.kind == CONTINUOUS else f"branch {self.number}"


def _sensor_part(number: int, sensor: SensorSpec) -> Part:
    name, stacks = sensor.name, None if _UNNAMED.fullmatch(sensor.name) else 1
    if stacked := _STACKED.fullmatch(name):
        name, stacks = stacked[2], int(stacked[1])
    name, kind = _SIZED.sub("", name) if stacks else "", sensor.kind.value
    if sensor.kind is SensorKind.ENTITIES:
        return Part(kind, number, name, sensor.shape[1])
    return Part(kind, number, name, sensor.shape[0], stacks, sensor.shape[1:])


def parts_of(spec: BehaviorSpec) -> list[Part]:
    """Return the sensors, any continuous actions, and the branches."""
    actions = spec.actions
    return [
        *(_sensor_part(*each) for each in enumerate(spec.sensors)),
        *[Part(CONTINUOUS, 0, CONTINUOUS, actions.continuous)] * bool(actions.continuous),
        *(Part(BRANCH, n, f"{BRANCH}{n}", size) for n, size in enumerate(actions.branches)),
    ]
