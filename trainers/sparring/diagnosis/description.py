"""What `check` can say of any scene: its description, and a config to start with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from sparring_bridge.core.survey import SceneStats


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


def starter_config(scene_stats: Mapping[str, SceneStats]) -> bytes:
    """Return a config file for these behaviors."""
    behaviors = {name: {"trainer_type": "auto"} for name in scene_stats}
    body = yaml.safe_dump({"behaviors": behaviors}, sort_keys=False, allow_unicode=True, encoding="utf-8")
    return b"# auto needs no settings. 'sparring config' lists those that you can add.\n" + body
