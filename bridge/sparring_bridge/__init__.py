"""Everything that crosses between Python and Unity ML-Agents. Never imports torch."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from sparring_bridge.core.environment import Environment, Tick
from sparring_bridge.core.specs import ActionSpec, BehaviorKey, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import SparringError

if TYPE_CHECKING:
    from sparring_bridge.arousal.agent import HandEmpathyAgent
    from sparring_bridge.arousal.response import GameResponse
    from sparring_bridge.compat import UnityEnvironment

__version__ = "0.3.0"  # both pyproject.toml files read it from here

# ONNX Runtime reports to Microsoft from the moment it is imported, unless this is set by then.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# These load ONNX Runtime or a server, which a mock player, one per build, should not pay for.
_ON_DEMAND = {
    "HandEmpathyAgent": "arousal.agent",
    "GameResponse": "arousal.response",
    "UnityEnvironment": "compat",
}

__all__ = [
    "ActionSpec",
    "Actions",
    "BehaviorKey",
    "BehaviorSpec",
    "Environment",
    "GameResponse",
    "HandEmpathyAgent",
    "SensorKind",
    "SensorSpec",
    "SparringError",
    "Steps",
    "Tick",
    "UnityEnvironment",
]


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"sparring_bridge.{_ON_DEMAND[name]}"), name)
