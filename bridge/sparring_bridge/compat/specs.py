"""Specs and actions, in the shapes of `mlagents_envs.base_env`."""

from __future__ import annotations

from enum import Enum, IntFlag
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Array
from sparring_bridge.core import specs
from sparring_bridge.wire.encoding import dimension_properties


class ActionTuple:
    """Continuous [agents, size] and discrete [agents, branches] actions. A kind left out has no columns."""

    def __init__(self, continuous: Array | None = None, discrete: Array | None = None) -> None:
        self.continuous, self.discrete = np.zeros((0, 0), np.float32), np.zeros((0, 0), np.int32)
        if continuous is not None:
            self.add_continuous(continuous)
        if discrete is not None:
            self.add_discrete(discrete)

    def add_continuous(self, continuous: Array) -> None:
        """Set the continuous actions."""
        self.continuous = np.asarray(continuous, np.float32)
        if not self.discrete.size:
            self.discrete = np.zeros((len(continuous), 0), np.int32)

    def add_discrete(self, discrete: Array) -> None:
        """Set the discrete actions."""
        self.discrete = np.asarray(discrete, np.int32)
        if not self.continuous.size:
            self.continuous = np.zeros((len(discrete), 0), np.float32)


class ActionSpec(NamedTuple):
    """A count of continuous actions and the size of each branch."""

    continuous_size: int
    discrete_branches: tuple[int, ...]

    @property
    def discrete_size(self) -> int:
        """The number of branches."""
        return len(self.discrete_branches)

    def is_discrete(self) -> bool:
        """Whether it has only branches."""
        return self.discrete_size > 0 == self.continuous_size

    def is_continuous(self) -> bool:
        """Whether it has only continuous actions."""
        return self.continuous_size > 0 == self.discrete_size

    def empty_action(self, n_agents: int) -> ActionTuple:
        """Return zeros."""
        return ActionTuple(
            np.zeros((n_agents, self.continuous_size)), np.zeros((n_agents, self.discrete_size))
        )

    def random_action(self, n_agents: int) -> ActionTuple:
        """Draw evenly, from NumPy's global generator, which is the one that such scripts seed."""
        shares = np.random.random((n_agents, self.discrete_size))
        return ActionTuple(
            np.random.uniform(-1, 1, (n_agents, self.continuous_size)), shares * self.discrete_branches
        )

    @staticmethod
    def create_continuous(continuous_size: int) -> ActionSpec:
        """Return one with no branches."""
        return ActionSpec(continuous_size, ())

    @staticmethod
    def create_discrete(discrete_branches: tuple[int, ...]) -> ActionSpec:
        """Return one with only branches."""
        return ActionSpec(0, discrete_branches)

    @staticmethod
    def create_hybrid(continuous_size: int, discrete_branches: tuple[int, ...]) -> ActionSpec:
        """Return one with both."""
        return ActionSpec(continuous_size, discrete_branches)


class DimensionProperty(IntFlag):
    """What an observation's axis is like."""

    UNSPECIFIED = 0
    NONE = 1
    TRANSLATIONAL_EQUIVARIANCE = 2
    VARIABLE_SIZE = 4


class ObservationType(Enum):
    """Whether a sensor is a goal."""

    DEFAULT = 0
    GOAL_SIGNAL = 1


class ObservationSpec(NamedTuple):
    """One sensor."""

    shape: tuple[int, ...]
    dimension_property: tuple[DimensionProperty, ...]
    observation_type: ObservationType
    name: str


class BehaviorSpec(NamedTuple):
    """A behavior's sensors and actions."""

    observation_specs: list[ObservationSpec]
    action_spec: ActionSpec


def official_spec(spec: specs.BehaviorSpec) -> BehaviorSpec:
    """Return a Sparring `BehaviorSpec` in the form of `mlagents_envs`."""
    sensors = [
        ObservationSpec(
            s.shape,
            tuple(map(DimensionProperty, dimension_properties(s))),
            ObservationType(int(s.is_goal)),
            s.name,
        )
        for s in spec.sensors
    ]
    return BehaviorSpec(sensors, ActionSpec(spec.actions.continuous, spec.actions.branches))


def own_spec(spec: BehaviorSpec) -> specs.BehaviorSpec:
    """Return a spec of `mlagents_envs`, or of this module, in Sparring's form."""

    def kind_of(sensor: ObservationSpec) -> specs.SensorKind:
        if DimensionProperty.VARIABLE_SIZE in sensor.dimension_property and len(sensor.shape) == 2:
            return specs.SensorKind.ENTITIES
        return {1: specs.SensorKind.VECTOR, 3: specs.SensorKind.IMAGE}.get(
            len(sensor.shape), specs.SensorKind.OTHER
        )

    sensors = (
        specs.SensorSpec(each.name, tuple(each.shape), kind_of(each), bool(each.observation_type.value))
        for each in spec.observation_specs
    )
    actions = specs.ActionSpec(
        int(spec.action_spec.continuous_size), tuple(map(int, spec.action_spec.discrete_branches))
    )
    return specs.BehaviorSpec(tuple(sensors), actions)
