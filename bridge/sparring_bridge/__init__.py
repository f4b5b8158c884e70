"""Everything that crosses between Python and Unity ML-Agents. Never imports torch."""

from sparring_bridge.arousal.agent import HandEmpathyAgent
from sparring_bridge.arousal.response import GameResponse
from sparring_bridge.environment import Environment, Tick
from sparring_bridge.errors import SparringError
from sparring_bridge.specs import ActionSpec, BehaviorKey, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.steps import Actions, Steps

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
]
