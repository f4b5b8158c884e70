"""Warnings about settings that are valid, but will not do what they seem to."""

from __future__ import annotations

from collections.abc import Iterator

from sparring.settings.behavior import BehaviorSettings, NetworkSettings, RewardSignal
from sparring.settings.hyperparameters import AutoSettings, BatchSettings, QLearningSettings
from sparring.settings.run import RunSettings
from sparring_bridge.errors import suggest

_PPO_BUFFER_SIZE = 20_480  # the largest that configs for ppo commonly have


def _sizes_at_odds(behavior: BehaviorSettings) -> Iterator[str]:
    own = behavior.hyperparameters
    if isinstance(own, BatchSettings) and not own.replays:
        if own.batch_size > own.buffer_size:
            yield "batch_size is above buffer_size, so each update is at most one batch."
        if own.buffer_size >= behavior.max_steps:
            yield "max_steps is not above buffer_size, so the run ends before it can learn."
    if isinstance(own, AutoSettings) and own.buffer_size and own.buffer_size <= _PPO_BUFFER_SIZE:
        yield (
            f"buffer_size is {own.buffer_size:,}, so auto remembers only that many steps. "
            "If that size is meant for ppo, set trainer_type to ppo. Otherwise it is best left out."
        )
    if getattr(own, "buffer_init_steps", 0) >= behavior.max_steps:
        yield "max_steps is not above buffer_init_steps, so the run ends before it can learn."
    if isinstance(own, QLearningSettings) and own.n_step > behavior.time_horizon:
        yield "n_step is above time_horizon, which is then the most rewards in a target."


def _without_effect(behavior: BehaviorSettings, device: str | None) -> Iterator[str]:
    own, kind = behavior.hyperparameters, behavior.trainer_type
    extrinsic = behavior.reward_signals.get("extrinsic", RewardSignal())
    if extrinsic.network_settings.model_dump() != NetworkSettings().model_dump():
        yield "network_settings has no effect below extrinsic, which has no network."
    for name, signal in behavior.reward_signals.items():
        for key in ("memory", "deterministic") if name != "extrinsic" else ():
            if getattr(signal.network_settings, key):
                yield f"{key} has no effect on the network of {name}, as in ML-Agents."
    needs_torch = () if own.uses_torch else ("vis_encode_type", "encoder")
    for section in filter(
        None, [behavior, behavior.network_settings, extrinsic, behavior.behavioral_cloning]
    ):
        for key, field in type(section).model_fields.items():
            if (own.has_no_use_for(key) or key in needs_torch) and getattr(section, key) != field.default:
                yield f"{key} has no effect on {kind}."
    if behavior.network_settings.deterministic and not own.is_stochastic:
        yield f"deterministic has no effect on {kind}, whose model always takes its best action."
    if not getattr(own, "takes_device", own.uses_torch) and (device or "cpu").lower() != "cpu":
        yield f"--torch-device has no effect on {getattr(own, 'model', kind)}, which runs on the CPU."


def doubts(settings: RunSettings) -> list[str]:
    """Return a warning for each."""
    found = [
        f"{name}: {doubt}"
        for name, behavior in settings.behavior_blocks().items()
        for doubt in (*_sizes_at_odds(behavior), *_without_effect(behavior, settings.torch_settings.device))
    ]
    for parameter, lessons in (settings.environment_parameters or {}).items():
        for lesson in lessons.curriculum[:-1]:
            criteria = lesson.completion_criteria
            if criteria and settings.behaviors and settings.find_behavior(criteria.behavior) is None:
                found.append(
                    f"The curriculum of {parameter} waits on the behavior '{criteria.behavior}', which the "
                    f"config does not have. {suggest(criteria.behavior, settings.behaviors)}"
                )
    return found
