"""The names of `mlagents_envs`, so that a script ports by changing its imports."""

from sparring_bridge.compat.channels import (
    EngineConfig,
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    FloatPropertiesChannel,
    RawBytesChannel,
    StatsAggregationMethod,
    StatsSideChannel,
)
from sparring_bridge.compat.environment import (
    BaseEnv,
    UnityActionException,
    UnityCommunicatorStoppedException,
    UnityEnvironment,
    UnityEnvironmentException,
    UnityException,
)
from sparring_bridge.compat.specs import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
)
from sparring_bridge.compat.steps import DecisionStep, DecisionSteps, TerminalStep, TerminalSteps
from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel

__all__ = [
    "ActionSpec",
    "ActionTuple",
    "BaseEnv",
    "BehaviorSpec",
    "DecisionStep",
    "DecisionSteps",
    "DimensionProperty",
    "EngineConfig",
    "EngineConfigurationChannel",
    "EnvironmentParametersChannel",
    "FloatPropertiesChannel",
    "IncomingMessage",
    "ObservationSpec",
    "ObservationType",
    "OutgoingMessage",
    "RawBytesChannel",
    "SideChannel",
    "StatsAggregationMethod",
    "StatsSideChannel",
    "TerminalStep",
    "TerminalSteps",
    "UnityActionException",
    "UnityCommunicatorStoppedException",
    "UnityEnvironment",
    "UnityEnvironmentException",
    "UnityException",
]
