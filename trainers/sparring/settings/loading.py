"""From a file, flags and overrides to checked settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from sparring.settings.behavior import BehaviorSettings, NetworkSettings, RewardSignal
from sparring.settings.document import SettingsError, Table, fault, fold, place_of, read_document
from sparring.settings.flat_format import convert_flat, is_flat
from sparring.settings.hyperparameters import BatchSettings
from sparring.settings.overrides import BEHAVIOR_PATHS, RUN_PATHS, apply_assignments, apply_override
from sparring.settings.run import RunSettings
from sparring.settings.section import Reading
from sparring_bridge.errors import nearest, suggest

_HOMES = {
    **{key: f"below {path[-1]}" if path else "at the top level" for key, path in RUN_PATHS.items()},
    **{
        key: f"below {path[-1]}" if path else "directly below a behavior"
        for key, path in BEHAVIOR_PATHS.items()
    },
}


def load_settings(
    path: Path | None, assignments: Sequence[str] = (), flags: Mapping[str, Any] | None = None
) -> tuple[RunSettings, list[str]]:
    """Return the settings, and notices for the user. Flags, by setting name, win over all else."""
    reading = Reading(homes=_HOMES)
    document = _read(path, reading.notices) if path else Table(default_settings={})
    document = apply_assignments(document, assignments, reading.notices)
    for name, value in (flags or {}).items():
        document = apply_override(document, [name], value, place_of(value))
    try:
        settings = RunSettings.model_validate(document, context=reading)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ": ".join(map(str, first["loc"]))
        raise SettingsError(f"{place_of(first['input']) or path}: {key}: {first['msg']}.") from None
    return settings, list(dict.fromkeys([*reading.notices, *_doubts(settings)]))


def _read(path: Path, notices: list[str]) -> Table:
    document = read_document(path, notices)
    if not isinstance(document, Table):
        raise SettingsError(f"{path} holds no settings. A config begins with the line 'behaviors:'.")
    for key in [key for key in document if fold(key) == "sweep"]:
        notices.append(f"{path}: its sweep block is for 'sparring sweep', and has no effect here.")
        del document[key]
    if is_flat(document):
        notices.append(
            f"{path} is in the old flat format, and was converted. 'sparring config' prints it in today's."
        )
        return convert_flat(document, notices)
    for key, block in document.items():
        looks_like_behavior = isinstance(block, dict) and "trainer_type" in map(fold, block)
        if looks_like_behavior and not nearest(key, RunSettings.model_fields):
            raise fault(
                key, f"the behavior '{key}' stands at the top level. Indent it below a line 'behaviors:'."
            )
    return document


def _behavior_doubts(behavior: BehaviorSettings, device: str | None) -> Iterator[str]:
    own, kind = behavior.hyperparameters, behavior.trainer_type
    if isinstance(own, BatchSettings) and not own.replays:
        if own.batch_size > own.buffer_size:
            yield "batch_size is above buffer_size, so each update is at most one batch."
        if own.buffer_size >= behavior.max_steps:
            yield "max_steps is not above buffer_size, so the run ends before it can learn."
    extrinsic = behavior.reward_signals.get("extrinsic", RewardSignal())
    if extrinsic.network_settings.model_dump() != NetworkSettings().model_dump():
        yield "network_settings has no effect below extrinsic, which has no network."
    for name, signal in behavior.reward_signals.items():
        if name != "extrinsic" and signal.network_settings.memory:
            yield f"memory has no effect on the network of {name}, as in ML-Agents."
    for section in behavior, behavior.network_settings, extrinsic:
        for key, field in type(section).model_fields.items():
            if own.has_no_use_for(key) and getattr(section, key) != field.default:
                yield f"{key} has no effect on {kind}."
    if not own.uses_torch and (device or "cpu").lower() != "cpu":
        yield f"the torch device has no effect on {kind}, which runs on the CPU."
    if getattr(own, "n_step", 1) > behavior.time_horizon:
        yield "n_step is above time_horizon, which is then the most rewards in a target."


def _doubts(settings: RunSettings) -> list[str]:
    """Find settings that are valid alone, and will not do what they seem to."""
    doubts = [
        f"{name}: {doubt}"
        for name, behavior in settings.behavior_blocks().items()
        for doubt in _behavior_doubts(behavior, settings.torch_settings.device)
    ]
    for parameter, lessons in (settings.environment_parameters or {}).items():
        for lesson in lessons.curriculum[:-1]:
            criteria = lesson.completion_criteria
            if criteria and settings.behaviors and settings.find_behavior(criteria.behavior) is None:
                doubts.append(
                    f"The curriculum of {parameter} waits on the behavior '{criteria.behavior}', which the "
                    f"config does not have. {suggest(criteria.behavior, settings.behaviors)}"
                )
    return doubts
