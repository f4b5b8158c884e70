"""Bringing the arrays of a checkpoint in an earlier format up to the current one."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

import numpy as np

from sparring_bridge.arrays import Array

# Patterns of array names in format 1, each with what format 2 has in its place.
_RENAMED: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^rivals\.": "opponents.",
    r"^learner\.aids\.cloning\.optimizer\.": "learner.cloning_optimizer.",
    r"^learner\.aids\.": "learner.reward_signals.",
    r"(?<!\.attention)\.value\.(weight|bias)$": r".value_heads.\1",
    r"\.(mlp|reader)\.layers\.(\d+)\.": lambda found: f".{found[1]}.layers.{2 * int(found[2])}.",
    r"\.hyper\.reader\.": ".hyper.goal_encoder.",
    r"\.hyper\.writer\.": ".hyper.weight_generator.",
    r"\.encoder\.own\.": ".encoder.self_embedding.",
    r"\.log_deviation$": ".log_std",
    r"\.actor\.spread\.": ".actor.log_std_head.",
    r"\.log_prices$": ".log_alpha",
    r"\.critics\.first\.": ".critics.q1.",
    r"\.critics\.second\.": ".critics.q2.",
    r"\.critic\.most_members$": ".critic.max_agents",
    r"\.critic\.seen\.": ".critic.obs_embedding.",
    r"\.critic\.seen_acting\.": ".critic.obs_action_embedding.",
    r"\.network\.foresight\.": ".network.forward_model.",
    r"\.network\.inverse\.": ".network.inverse_model.",
    r"\.network\.verdict\.": ".network.estimator.",
    r"\.network\.code_deviation$": ".network.code_std",
    r"\.network\.copy\.": ".network.predictor.",
}
_REPLAY_COLUMNS = {
    "1": "actions",
    "3": "terminated",
    "4": "rewards",
    "5": "action_masks",
    "6": "memory",
    "7": "sequence_sizes",
}


def migrate_arrays(
    arrays: Mapping[str, Array], format_version: int, *, has_self_play: bool = False
) -> dict[str, Array]:
    """Return the arrays of a checkpoint, or of a saved replay buffer, as the current format has them."""
    if format_version > 1:
        return dict(arrays) if format_version > 2 else _migrate_auto(dict(arrays), has_self_play)
    if arrays.keys() == {"0", "2", *_REPLAY_COLUMNS}:
        return _migrate_replay_buffer(arrays)
    return _split_optimizer({_renamed(name): values for name, values in arrays.items()})


def _migrate_auto(arrays: dict[str, Array], has_self_play: bool) -> dict[str, Array]:
    """In format 2, `auto` takes small entries of a Buffer Sensor for padding, as ML-Agents does.

    Its policies, and those of its opponents, keep all of their noise if the config has self_play, and
    otherwise a quarter, also of their continuous actions'.
    """
    if "policy.noise.correlation" in arrays:
        for name in list(arrays):
            if name.endswith("encoder.attention.query.weight"):
                arrays[name.removesuffix("attention.query.weight") + "padding"] = np.array([0.01], np.float32)
            elif name.endswith("noise.correlation"):
                noise = {"mixes": has_self_play, "is_smooth": False, "calm_share": 0.0}
                arrays |= {name.removesuffix("correlation") + key: np.array([v]) for key, v in noise.items()}
            elif name.endswith(".largest_scale"):
                del arrays[name]
        if "learner.rarity.rate" in arrays:
            arrays |= {f"learner.rarity.{key}": np.zeros(1, np.float32) for key in ("episodes", "wins")}
    return arrays


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name


def _split_optimizer(arrays: dict[str, Array]) -> dict[str, Array]:
    """Format 1 has one vector of moments for actor and critics: PPO's actor first, and SAC's last."""
    is_sac = "learner.critics.log_alpha" in arrays
    if not (is_sac or "learner.critic.value_heads.bias" in arrays):
        return arrays
    size = sum(values.size for name, values in arrays.items() if name.startswith("policy.actor."))
    actor, critic = (slice(-size, None), slice(-size)) if is_sac else (slice(size), slice(size, None))
    for key in [key for key in ("steps", "mean", "mean_square") if f"learner.optimizer.{key}" in arrays]:
        whole, cloning = arrays.pop(f"learner.optimizer.{key}"), f"learner.cloning_optimizer.{key}"
        for name, part in ("actor", actor), ("critic", critic):
            arrays[f"learner.{name}_optimizer.{key}"] = whole if key == "steps" else whole[part]
        if cloning in arrays and key != "steps":
            arrays[cloning] = arrays[cloning][actor]
    return arrays


def _migrate_replay_buffer(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Format 1 numbers its columns, and has each step's observation in "0" and its next one in "2"."""
    rows = np.arange(len(arrays["0"]))
    return {
        **{name: arrays[number] for number, name in _REPLAY_COLUMNS.items()},
        "observation_rows": rows,
        "next_observation_rows": len(rows) + rows,
        "pages.0.0": arrays["0"],
        "pages.1.0": arrays["2"],
    }
