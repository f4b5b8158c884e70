"""What can be said of any scene: its description, what would hinder learning, and a config to start with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import yaml

from sparring_bridge import SensorKind
from sparring_bridge.core.survey import Finding, SceneStats, name_slots

_HUGE = 100.0


def describe_scene(seen: SceneStats) -> dict[str, Any]:
    """Return one behavior's sensors, actions and episodes, for `check --json`."""
    sensors = [
        {"name": sensor.name, "kind": sensor.kind.value, "shape": list(sensor.shape), "range": spread.span()}
        for sensor, spread in zip(seen.spec.sensors, seen.sensors, strict=True)
    ]
    return {
        "sensors": sensors,
        "continuous_actions": seen.spec.actions.continuous,
        "discrete_branches": list(seen.spec.actions.branches),
        "teams": sorted(seen.teams),
        "agents": seen.agents,
        "decisions": seen.decisions,
        "episodes": seen.episodes,
        "mean_length": seen.mean_length,
        "reward_range": seen.rewards.span(),
        "group_reward_range": seen.group_rewards.span(),
    }


def _likely_mistakes(seen: SceneStats) -> Iterator[tuple[str, str]]:
    for index, (sensor, spread) in enumerate(zip(seen.spec.sensors, seen.sensors, strict=True)):
        constant = spread.low == spread.high
        # Pixels, padding rows and the tags of single rays are often still.
        is_plain = sensor.kind is SensorKind.VECTOR and "ray" not in sensor.name.lower()
        if constant.any() if is_plain else sensor.size and constant.all():
            fix = "Check that it is set. Unity pads with zeros if Space Size is above what the script adds."
            yield f"{name_slots(constant)} of sensor {index}, {sensor}, never changed.", fix
        if span := spread.span(huge := np.maximum(-spread.low, spread.high) > _HUGE):
            problem = (
                f"{name_slots(huge)} of sensor {index}, {sensor}, ran from {span[0]:.4g} to {span[1]:.4g}."
            )
            yield problem, "Scale them to about [-1, 1] in the script, or train with auto, which scales them."
    if not seen.is_rewarded:
        fix = (
            "Call AddReward. If a reward is only rare, add smaller ones on the way to it, or easier lessons."
        )
        yield f"random play earned no reward in {seen.decisions:,} decisions.", fix
    if (span := seen.rewards.span()) and max(map(abs, span)) > _HUGE:
        yield f"a decision's rewards ran from {span[0]:.4g} to {span[1]:.4g}.", "Scale them to about [-1, 1]."
    if not seen.episodes:
        fix = "Call EndEpisode, or set the agent's Max Step. Until one ends, no return is shown."
        yield f"no episode ended within {seen.longest:,} decisions.", fix


def likely_mistakes(seen: SceneStats) -> list[Finding]:
    """Return a warning for each thing that would hinder learning."""
    return [Finding("warning", seen.name, *each) for each in _likely_mistakes(seen)]


def starter_config(scene_stats: Mapping[str, SceneStats]) -> bytes:
    """Return a config file for these behaviors."""
    behaviors = {name: {"trainer_type": "auto"} for name in scene_stats}
    body = yaml.safe_dump({"behaviors": behaviors}, sort_keys=False, allow_unicode=True, encoding="utf-8")
    return b"# auto needs no settings. 'sparring config' lists those that you can add.\n" + body
