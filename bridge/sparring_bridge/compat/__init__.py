"""The modules of `mlagents_envs`: a script ports by writing `sparring_bridge.compat` in its place.

The names can also be imported from here.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sparring_bridge.compat.base_env import (
    ActionSpec,
    ActionTuple,
    AgentId,
    BaseEnv,
    BehaviorMapping,
    BehaviorName,
    BehaviorSpec,
    DecisionStep,
    DecisionSteps,
    DimensionProperty,
    GroupId,
    ObservationSpec,
    ObservationType,
    TerminalStep,
    TerminalSteps,
)
from sparring_bridge.compat.environment import UnityEnvironment
from sparring_bridge.compat.exception import (
    UnityActionException,
    UnityCommunicationException,
    UnityCommunicatorStoppedException,
    UnityEnvironmentException,
    UnityException,
    UnityObservationException,
    UnityPolicyException,
    UnitySideChannelException,
    UnityTimeOutException,
    UnityWorkerInUseException,
)
from sparring_bridge.compat.side_channel import IncomingMessage, OutgoingMessage, SideChannel
from sparring_bridge.compat.side_channel.engine_configuration_channel import (
    EngineConfig,
    EngineConfigurationChannel,
)
from sparring_bridge.compat.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from sparring_bridge.compat.side_channel.float_properties_channel import FloatPropertiesChannel
from sparring_bridge.compat.side_channel.raw_bytes_channel import RawBytesChannel
from sparring_bridge.compat.side_channel.stats_side_channel import StatsAggregationMethod, StatsSideChannel

if TYPE_CHECKING:
    from sparring_bridge.compat.envs.unity_gym_env import UnityGymException as UnityGymException
    from sparring_bridge.compat.envs.unity_gym_env import UnityToGymWrapper as UnityToGymWrapper

__all__ = [
    "ActionSpec",
    "ActionTuple",
    "AgentId",
    "BaseEnv",
    "BehaviorMapping",
    "BehaviorName",
    "BehaviorSpec",
    "DecisionStep",
    "DecisionSteps",
    "DimensionProperty",
    "EngineConfig",
    "EngineConfigurationChannel",
    "EnvironmentParametersChannel",
    "FloatPropertiesChannel",
    "GroupId",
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
    "UnityCommunicationException",
    "UnityCommunicatorStoppedException",
    "UnityEnvironment",
    "UnityEnvironmentException",
    "UnityException",
    "UnityObservationException",
    "UnityPolicyException",
    "UnitySideChannelException",
    "UnityTimeOutException",
    "UnityWorkerInUseException",
]


def __getattr__(name: str) -> Any:
    """Import Gymnasium, which is an extra, only for the names that need it."""
    if name not in ("UnityGymException", "UnityToGymWrapper"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.envs.unity_gym_env"), name)
