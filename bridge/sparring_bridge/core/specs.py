"""What a behavior observes and how it acts."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from sparring_bridge.errors import ProtocolError


class BehaviorKey(NamedTuple):
    """One team's share of a behavior. Settings and model files go by the name alone."""

    name: str
    team: int = 0

    @classmethod
    def parse(cls, text: str) -> BehaviorKey:
        """Read `Name?team=N`. Unity does not escape the name, so only the last marker counts."""
        name, marker, team = text.rpartition("?team=")
        if not marker:
            return cls(text)
        try:
            return cls(name, int(team))
        except ValueError:
            raise ProtocolError(f"the behavior key {text!r} does not end in a team number") from None

    def __str__(self) -> str:
        return f"{self.name}?team={self.team}"


class SensorKind(str, Enum):
    """How a sensor's values are arranged."""

    VECTOR = "vector"  # [values]; rays and stacked vectors too
    IMAGE = "image"  # [channels, height, width], whatever order the Unity package sends
    ENTITIES = "variable-length"  # [most entities, features], padded with zero rows
    OTHER = "custom"


@dataclass(frozen=True)
class SensorSpec:
    """One sensor. Packages before 1.9 send no name."""

    name: str
    shape: tuple[int, ...]
    kind: SensorKind = SensorKind.VECTOR
    is_goal: bool = False

    @property
    def size(self) -> int:
        """The number of floats in one observation."""
        return math.prod(self.shape)

    def __str__(self) -> str:
        words = [self.kind.value, "goal"] if self.is_goal else [self.kind.value]
        return f"'{self.name or 'unnamed'}' ({' '.join(words)}, {' x '.join(map(str, self.shape))})"


@dataclass(frozen=True)
class ActionSpec:
    """A count of continuous actions and the size of each discrete branch."""

    continuous: int = 0
    branches: tuple[int, ...] = ()

    @property
    def choices(self) -> int:
        """The width of an action mask: all branches side by side."""
        return sum(self.branches)

    @property
    def branch_slices(self) -> list[slice]:
        """Each branch's columns in an action mask."""
        edges = itertools.accumulate(self.branches, initial=0)
        return [slice(start, stop) for start, stop in itertools.pairwise(edges)]

    def __str__(self) -> str:
        parts = [f"{self.continuous} continuous"] if self.continuous else []
        if self.branches:
            parts.append(f"discrete branches {list(self.branches)}")
        return " and ".join(parts) or "none"


@dataclass(frozen=True)
class BehaviorSpec:
    """A behavior's sensors, in wire order, and its actions."""

    sensors: tuple[SensorSpec, ...]
    actions: ActionSpec

    def changes_since(self, before: BehaviorSpec) -> list[str]:
        """List what keeps a network made for `before` from serving this spec."""
        changes = []
        # A renamed sensor is harmless, but one that moved feeds the wrong inputs even at equal size.
        old_names = {sensor.name for sensor in before.sensors} - {""}
        for index, (old, new) in enumerate(itertools.zip_longest(before.sensors, self.sensors)):
            if old is None:
                changes.append(f"sensor {index}, {new}, is new")
            elif new is None:
                changes.append(f"sensor {index}, {old}, is gone")
            elif (old.shape, old.kind, old.is_goal) != (new.shape, new.kind, new.is_goal) or (
                new.name != old.name and new.name in old_names
            ):
                changes.append(f"sensor {index} was {old} and is now {new}")
        if self.actions != before.actions:
            changes.append(f"the actions were {before.actions} and are now {self.actions}")
        return changes
