"""Refusing settings and sensors that a trainer type does not support."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from sparring.settings.behavior import BehaviorSettings
from sparring.settings.document import SettingsError
from sparring_bridge import BehaviorSpec, SensorKind, SensorSpec


class UnsuitedError(SettingsError):
    """A trainer type, or its settings, cannot serve a behavior. The message says why, and what can."""


@contextlib.contextmanager
def naming(behavior: str, settings: BehaviorSettings) -> Iterator[None]:
    """Say, of an `UnsuitedError` raised meanwhile, which trainer type and which behavior it is about."""
    try:
        yield
    except UnsuitedError as error:
        raise SettingsError(
            f"trainer_type {settings.trainer_type} cannot train '{behavior}': {error}"
        ) from None


def unsupported_settings(settings: BehaviorSettings) -> list[str]:
    """Name each setting that would otherwise be ignored."""
    own = settings.hyperparameters
    asked = {
        "memory": settings.network_settings.memory and not own.takes_memory,
        **{f"the reward signal {name}": name != "extrinsic" for name in settings.reward_signals},
        "self_play": settings.self_play,
        "behavioral_cloning": settings.behavioral_cloning,
        "threaded: true": settings.threaded,
    }
    return [] if own.is_extensible else [name for name, is_asked in asked.items() if is_asked]


def why_empty(sensor: SensorSpec) -> str:
    """Say, of a sensor that sends no values, what to change in Unity."""
    advice = {
        SensorKind.IMAGE: "A Grid Sensor has a channel for each of its Detectable Tags, so add at least one",
        SensorKind.ENTITIES: "Set its Observable Size and its Max Num Observables above 0",
    }.get(sensor.kind, "Set its Observation Size above 0")
    return f"The sensor {sensor} sends no values. {advice}, or remove the sensor."


def require_supported(name: str, settings: BehaviorSettings, spec: BehaviorSpec | None = None) -> None:
    """Refuse a behavior by what it asks for. Its sensors are known only once the game has shown them."""
    missing = unsupported_settings(settings)
    for sensor in spec.sensors if spec else ():
        if sensor.kind is SensorKind.OTHER or (sensor.is_goal and sensor.kind is SensorKind.ENTITIES):
            raise SettingsError(
                f"'{name}' has the sensor {sensor}, which no trainer of ML-Agents takes either. "
                "Make it a vector, an image, or a variable-length list that is not a goal."
            )
        if not sensor.size and sensor.kind is not SensorKind.VECTOR:  # an empty vector does no harm
            raise SettingsError(f"'{name}' cannot be trained. {why_empty(sensor)}")
        if settings.hyperparameters.uses_torch:
            continue
        if sensor.kind is not SensorKind.VECTOR:
            missing.append(f"the sensor {sensor}")
        elif sensor.is_goal and settings.network_settings.goal_conditioning_type == "hyper":
            missing.append(
                f"hyper conditioning on the sensor {sensor} (add --set goal_conditioning_type=none)"
            )
    if missing:
        raise SettingsError(
            f"For '{name}', trainer_type {settings.trainer_type} does not support:\n"
            + "".join(f"  - {what}\n" for what in missing)
            + "Remove these, or use auto, ppo, sac or poca."
        )
    if spec and not any(sensor.size for sensor in spec.sensors):
        raise SettingsError(
            f"'{name}' observes nothing. Give it a sensor, or a Vector Observation Space Size."
        )
    if spec and not (spec.actions.continuous or spec.actions.branches):
        raise SettingsError(f"'{name}' has no actions. Set them in its Behavior Parameters.")
