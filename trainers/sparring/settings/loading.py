"""From a file, flags and overrides to checked settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from sparring.settings.document import (
    SettingsError,
    Table,
    fault,
    find,
    fold,
    located,
    place_of,
    read_document,
)
from sparring.settings.doubts import doubts
from sparring.settings.flat_format import convert_flat, is_flat
from sparring.settings.overrides import apply_assignments, apply_override
from sparring.settings.paths import RUN_PATHS, behavior_paths, switch_of
from sparring.settings.run import RunSettings
from sparring.settings.section import Reading
from sparring.settings.trainer_types import BUILT_IN_TYPES, TRAINER_TYPES
from sparring_bridge.errors import nearest, suggest

AUTO_CONFIG = Path(__file__).with_name("auto.yaml")
_REMOVED_TRAINERS = {"imitation", "online_bc", "offline_bc"}


def load_settings(
    path: Path | None, assignments: Sequence[str] = (), flags: Mapping[str, Any] | None = None
) -> tuple[RunSettings, list[str]]:
    """Return the settings, and notices for the user. Flags, by setting name, win over all else."""
    reading = Reading(homes=_homes())
    document = _read(path, reading.notices) if path else Table(default_settings={})
    document = apply_assignments(document, assignments, reading.notices)
    for name, value in (flags or {}).items():
        document = apply_override(document, [name], value, place_of(value), reading.notices)
    refusals = _remove_unknown_trainers(document, reading.notices)
    try:
        settings = RunSettings.model_validate(document, context=reading)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ": ".join(map(str, first["loc"]))
        raise SettingsError(f"{place_of(first['input']) or path}: {key}: {first['msg']}.") from None
    return settings.refusing(refusals), list(dict.fromkeys([*reading.notices, *doubts(settings)]))


def _remove_unknown_trainers(document: Table, notices: list[str]) -> dict[str, str]:
    """Take out the blocks whose trainer type we lack, since one config often serves several scenes.

    Return the reason for each behavior. A misspelled type is left in, to be refused at once.
    """
    behaviors, refusals = find(document, ["behaviors"]), {}
    named = behaviors if isinstance(behaviors, dict) else {}
    for name, block in named.items():
        if refusal := _trainer_refusal(block):
            refusals[name] = refusal
    defaults = find(document, ["default_settings"])
    default_refusal = _trainer_refusal(defaults)
    if len(refusals) == len(named) and (defaults is None or default_refusal):
        if first := next(iter(refusals.values()), default_refusal):
            raise SettingsError(first)
    elif default_refusal and all(find(block, ["trainer_type"]) for block in named.values()):
        notices.append(f"{default_refusal} Only the named behaviors can be trained.")
        del document[next(key for key in document if fold(key) == "default_settings")]
    for name, refusal in refusals.items():
        notices.append(f"'{name}' will be refused if the game has it. {refusal}")
        del named[name]
    return refusals


def _trainer_refusal(block: Any) -> str | None:
    named = find(block, ["trainer_type"])
    if not isinstance(named, str):
        return None
    if fold(named) in _REMOVED_TRAINERS:
        advice = "ML-Agents removed it in 2019. Use ppo with behavioral_cloning, or offline."
    elif nearest(named, TRAINER_TYPES.names()):
        return None
    else:
        advice = suggest(named, TRAINER_TYPES.names())
    return located(named, f"trainer_type is {named[:60]!r}. {advice}")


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


def _homes() -> dict[str, str]:
    """Say where each key belongs, for the message about one that is indented wrongly."""
    homes = {key: f"below {path[-1]}" if path else "at the top level" for key, path in RUN_PATHS.items()}
    for key, (path, *others) in behavior_paths(BUILT_IN_TYPES).items():
        blocks = [path, *others] if switch_of(path) else [path]
        homes[key] = (
            f"below {' or '.join(each[-1] for each in blocks)}" if path else "directly below a behavior"
        )
    return homes
