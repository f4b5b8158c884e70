"""Changing a config from the command line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sparring.settings.behavior import BehaviorSettings, NetworkSettings
from sparring.settings.document import SettingsError, Table, Text, fold, parse_document, place_of, placed
from sparring.settings.run import CheckpointSettings, EngineSettings, EnvSettings, RunSettings, TorchSettings
from sparring.settings.section import Section, require_block
from sparring.settings.trainer_types import HYPERPARAMETERS
from sparring_bridge.errors import suggest

RUN_SECTIONS: tuple[type[Section], ...] = (EnvSettings, EngineSettings, CheckpointSettings, TorchSettings)

BEHAVIOR_PATHS = {
    **{key: ("hyperparameters",) for kind in HYPERPARAMETERS.values() for key in kind.model_fields},
    **dict.fromkeys(NetworkSettings.model_fields, ("network_settings",)),
    **dict.fromkeys(("gamma", "strength"), ("reward_signals", "extrinsic")),
    **dict.fromkeys(BehaviorSettings.model_fields, ()),
}
"""The blocks between a behavior and each of its keys."""

RUN_PATHS = {
    **{key: (section.title,) for section in RUN_SECTIONS for key in section.model_fields},
    **dict.fromkeys(RunSettings.model_fields, ()),
}
"""The blocks between the top level and each of the other keys."""

_NAMED_BY_USERS = ("behaviors", "environment_parameters")


def apply_assignments(document: Table, assignments: Sequence[str], notices: list[str]) -> Table:
    """Apply each `--set KEY=VALUE`, and first those that choose a trainer type."""
    for assignment in sorted(assignments, key=lambda each: not _sets_trainer_type(each)):
        changed = _apply_assignment(document, assignment, notices)
        document = (
            _drop_hyperparameters(document, changed, notices) if _sets_trainer_type(assignment) else changed
        )
    return document


def _sets_trainer_type(assignment: str) -> bool:
    return fold(assignment.partition("=")[0].strip().rpartition(".")[2]) == "trainer_type"


def _drop_hyperparameters(before: Table, after: Table, notices: list[str]) -> Table:
    """A key such as learning_rate means something else to each trainer type, so none is carried over."""
    named = require_block(_get(before, "behaviors"), "behaviors")
    default_type = _find(before, ["default_settings", "trainer_type"]) or "ppo"
    for home in ["default_settings"], *(["behaviors", name] for name in named):
        old, new = (_find(each, [*home, "trainer_type"]) or default_type for each in (before, after))
        if fold(str(old)) != fold(str(new)) and _find(before, [*home, "hyperparameters"]):
            notices.append(
                f"{home[-1]}: the config's hyperparameters are for {old}, so {new} uses its defaults."
            )
            after = _with_value(after, [*home, "hyperparameters"], Table(), place_of(new))
    return after


def _find(block: Any, path: Sequence[str]) -> Any:
    for key in path:
        block = (block.get(key) or _get(block, key)) if isinstance(block, dict) else None
    return block


def _apply_assignment(document: Table, assignment: str, notices: list[str]) -> Table:
    key, equals, text = assignment.partition("=")
    place = f"--set {assignment[:80]}"
    if not equals:
        raise SettingsError(f"{place}: write it as KEY=VALUE, such as max_steps=1e6.")
    return apply_override(document, key.strip().split("."), parse_document(text, place, notices), place)


def apply_override(document: Table, path: Sequence[str], value: Any, place: str) -> Table:
    """Set a value. A path that begins with a behavior's key applies to all behaviors and the defaults."""
    first = fold(path[0])
    if first in RUN_PATHS:
        if first == "behaviors" and len(path) > 1:
            _require_behavior(document, path[1], place)
        return _with_value(document, [*RUN_PATHS[first], *path], value, place)
    if first not in BEHAVIOR_PATHS:
        raise SettingsError(
            f"{place}: '{path[0]}' is not a setting. {suggest(first, BEHAVIOR_PATHS | RUN_PATHS)}"
        )
    homes = [["behaviors", name] for name in require_block(_get(document, "behaviors"), "behaviors")]
    if _get(document, "default_settings") is not None or not homes:
        homes.append(["default_settings"])
    for home in homes:
        document = _with_value(document, [*home, *BEHAVIOR_PATHS[first], *path], value, place)
    return document


def _get(block: dict[str, Any], name: str) -> Any:
    return next((value for key, value in block.items() if fold(key) == name), None)


def _require_behavior(document: Table, name: str, place: str) -> None:
    names = require_block(_get(document, "behaviors"), "behaviors")
    if names and name not in names and _get(document, "default_settings") is None:
        raise SettingsError(f"{place}: the config has no behavior '{name}'. {suggest(name, names)}")


def _with_value(block: Any, path: Sequence[str], value: Any, place: str, parent: str = "") -> Table:
    """Return a changed copy, since YAML aliases share their blocks."""
    if block is None and parent == "reward_signals":
        block = {"extrinsic": {}}  # naming another signal must not switch the default one off
    block = block if isinstance(block, dict) else {}
    spell = str if parent in _NAMED_BY_USERS else fold
    old_key = next((key for key in block if spell(key) == spell(path[0])), None)
    changed, new_key = Table(block), placed(Text(path[0]), place)
    if len(path) > 1:
        changed[old_key or new_key] = _with_value(block.get(old_key), path[1:], value, place, spell(path[0]))
    else:
        changed.pop(old_key or new_key, None)  # so that an error names the override, and not the line
        changed[new_key] = value
    return placed(changed, place_of(block) or place)
