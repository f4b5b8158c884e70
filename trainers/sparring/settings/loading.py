"""From a file, flags and overrides to checked settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from sparring.settings.behavior import NetworkSettings
from sparring.settings.document import SettingsError, Table, fault, fold, place_of, read_document
from sparring.settings.flat_format import convert_flat, is_flat
from sparring.settings.overrides import BEHAVIOR_PATHS, RUN_PATHS, apply_assignment, apply_override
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
    for assignment in assignments:
        document = apply_assignment(document, assignment, reading.notices)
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


def _doubts(settings: RunSettings) -> list[str]:
    """Find settings that are valid alone, and will not do what they seem to."""
    doubts = []
    for name, behavior in settings.behavior_blocks().items():
        hyperparameters, extrinsic = behavior.hyperparameters, behavior.reward_signals.get("extrinsic")
        if hyperparameters.batch_size > hyperparameters.buffer_size:
            doubts.append(f"{name}: batch_size is above buffer_size, so each update is at most one batch.")
        if behavior.trainer_type != "sac" and hyperparameters.buffer_size >= behavior.max_steps:
            doubts.append(f"{name}: max_steps is not above buffer_size, so the run ends before it can learn.")
        if extrinsic and extrinsic.network_settings.model_dump() != NetworkSettings().model_dump():
            doubts.append(f"{name}: network_settings has no effect below extrinsic, which has no network.")
    for parameter, lessons in (settings.environment_parameters or {}).items():
        for lesson in lessons.curriculum[:-1]:
            criteria = lesson.completion_criteria
            if criteria and settings.behaviors and settings.find_behavior(criteria.behavior) is None:
                doubts.append(
                    f"The curriculum of {parameter} waits on the behavior '{criteria.behavior}', which the "
                    f"config does not have. {suggest(criteria.behavior, settings.behaviors)}"
                )
    return doubts
