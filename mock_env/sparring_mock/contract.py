"""A game's contract: what its Behavior Parameters and sensors are set to in Unity."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec


class Bounds(NamedTuple):
    """What a value can be."""

    low: float
    high: float
    is_whole: bool = False


FLAG, SHARE, SIGNED = Bounds(0, 1, is_whole=True), Bounds(0, 1), Bounds(-1, 1)


@dataclass(frozen=True)
class Sensor:
    """One sensor component."""

    name: str
    frame_shape: tuple[int, ...]
    """Before stacking; images are (C, H, W)."""
    kind: SensorKind = SensorKind.VECTOR
    stack: int = 1
    png: bool = False
    is_goal: bool = False
    bounds: tuple[Bounds, ...] = ()
    """Of its values in order, repeated as far as needed. Without any, values are not checked."""
    setup: str = ""
    """Where and how it is set up in Unity, for `sparring check` to say, if not by its shape alone."""
    rename: str = ""
    """What to do about a wrong name, if not to set its Sensor Name."""
    other_names: tuple[str, ...] = ()
    """What other teams of the behavior call it."""

    @property
    def spec(self) -> SensorSpec:
        """The sensor as a trainer sees it. Frames stack along the first axis, oldest first."""
        name = self.name if self.stack == 1 else f"StackingSensor_size{self.stack}_{self.name}"
        shape = (self.stack * self.frame_shape[0], *self.frame_shape[1:])
        return SensorSpec(name, shape, self.kind, self.is_goal)


@dataclass(frozen=True)
class Contract:
    """One behavior."""

    behavior: str
    sensors: tuple[Sensor, ...]
    """In Unity's order: by name as a dictionary sorts, after stacking has renamed them."""
    actions: ActionSpec
    decision_period: int = 1
    max_step: int = 0
    """Physics steps after which an episode is interrupted; 0 is never."""
    rewards: Bounds | None = None
    """Of what one decision earns."""

    @property
    def spec(self) -> BehaviorSpec:
        """The behavior as a trainer sees it."""
        return BehaviorSpec(tuple(sensor.spec for sensor in self.sensors), self.actions)
