"""Changing a config from the command line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sparring.settings.document import (
    Items,
    SettingsError,
    Table,
    Text,
    find,
    fold,
    parse_document,
    place_of,
    placed,
)
from sparring.settings.paths import (
    PARAMETER_KEYS,
    RUN_PATHS,
    RUN_SECTIONS,
    KeyPath,
    behavior_paths,
    parameter_paths,
    switch_of,
)
from sparring.settings.section import require_block
from sparring.settings.trainer_types import BUILT_IN_TYPES, TRAINER_TYPES
from sparring_bridge.errors import suggest

__all__ = ["RUN_PATHS", "RUN_SECTIONS", "apply_assignments", "apply_override"]

_NAMED_BY_USERS = ("behaviors", "environment_parameters")
_MOST_LISTED = 6


def apply_assignments(document: Table, assignments: Sequence[str], notices: list[str]) -> Table:
    """Apply each `--set KEY=VALUE`."""
    for assignment in sorted(assignments, key=_order):
        key, equals, text = assignment.partition("=")
        place = f"--set {assignment[:80]}"
        if not equals:
            raise SettingsError(f"{place}: write it as KEY=VALUE, such as max_steps=1e6.")
        value = parse_document(text, place, notices)
        changed = apply_override(document, key.strip().split("."), value, place, notices)
        document = _drop_hyperparameters(document, changed, notices) if _order(assignment) < 0 else changed
    return document


def _order(assignment: str) -> int:
    """Trainer types come first. Last come keys such as `demo_path`, whose block another may add."""
    key = fold(assignment.partition("=")[0])
    if key.rpartition(".")[2] == "trainer_type":
        return -1
    paths = behavior_paths(BUILT_IN_TYPES).get(key, [])
    return int(len(paths) > 1 and all(map(switch_of, paths)))


def _behavior_homes(document: Table) -> list[KeyPath]:
    homes: list[KeyPath] = [
        ("behaviors", name) for name in require_block(find(document, ["behaviors"]), "behaviors")
    ]
    has_defaults = find(document, ["default_settings"]) is not None
    return [*homes, ("default_settings",)] if has_defaults or not homes else homes


def _trainer_type(document: Table, home: KeyPath) -> Any:
    return (
        find(document, [*home, "trainer_type"])
        or find(document, ["default_settings", "trainer_type"])
        or "ppo"
    )


def _known_type(document: Table, home: KeyPath) -> set[str]:
    """Return a behavior's trainer type, or nothing if there is no such type."""
    return {fold(str(_trainer_type(document, home)))}.intersection(TRAINER_TYPES.names())


def _drop_hyperparameters(before: Table, after: Table, notices: list[str]) -> Table:
    """A key such as learning_rate means something else to each trainer type, so none is carried over."""
    for home in _behavior_homes(before):
        old, new = _trainer_type(before, home), _trainer_type(after, home)
        if fold(str(old)) != fold(str(new)) and find(before, [*home, "hyperparameters"]):
            notices.append(
                f"{home[-1]}: the config's hyperparameters are for {old}, so {new} uses its defaults."
            )
            after = _with_value(after, [*home, "hyperparameters"], Table(), place_of(new))
    return after


def apply_override(document: Table, path: Sequence[str], value: Any, place: str, notices: list[str]) -> Table:
    """Set a value. A path that begins with a behavior's key applies to all behaviors that can take it."""
    named = [name for home in _behavior_homes(document) for name in _known_type(document, home)]
    first, known = fold(path[0]), behavior_paths([*BUILT_IN_TYPES, *named])
    if first in RUN_PATHS:
        if first == "behaviors" and len(path) > 1:
            _require_behavior(document, path[1], place)
        blocks = [RUN_PATHS[first]]
    elif first in known:
        blocks = _behavior_blocks(document, first, place, notices)
    elif blocks := list(parameter_paths(find(document, ["environment_parameters"]), path[0])):
        _require_one(blocks, path[0], place)
    elif first in PARAMETER_KEYS:
        raise SettingsError(
            f"{place}: {first} belongs below environment_parameters, and the config has no sampler or lesson "
            f"that takes it. For a parameter of that name, write environment_parameters.{path[0]}."
        )
    else:
        advice = suggest(first, [*known, *RUN_PATHS])
        raise SettingsError(f"{place}: '{path[0]}' is not a setting. {advice}")
    for block in blocks:
        document = _with_value(document, [*block, *path], value, place)
    return document


def _behavior_blocks(document: Table, key: str, place: str, notices: list[str]) -> list[KeyPath]:
    """Return the block that takes `key` in each behavior that has one. If none has, all are given one."""
    homes, blocks = _behavior_homes(document), []
    for home in homes:
        paths = behavior_paths(_known_type(document, home)).get(key, [])
        if paths and not switch_of(paths[0]):
            blocks.append((*home, *paths[0]))
        elif present := [(*home, *path) for path in paths if _is_on(document, home, path)]:
            _require_one(present, key, place)
            blocks += present
    if blocks:
        return blocks
    paths = behavior_paths(BUILT_IN_TYPES)[key]
    if switch := switch_of(paths[0]):
        _require_one(paths, key, place)
        notices.append(f"{place}: this switches {switch} on.")
    return [(*home, *paths[0]) for home in homes]


def _is_on(document: Table, home: KeyPath, path: KeyPath) -> bool:
    """A reward signal is on if it is named at all. The other blocks are switched off by null."""
    parent = find(document, [*home, *path[:-1]])
    if path[0] == "reward_signals" and isinstance(parent, dict):
        return path[-1] in map(fold, parent)
    return find(parent, path[-1:]) is not None


def _require_one(blocks: Sequence[KeyPath], key: str, place: str) -> None:
    if len(blocks) > 1:
        listed = "".join(f"\n  {'.'.join((*block, key))}" for block in blocks[:_MOST_LISTED])
        more = f"\n  and {len(blocks) - _MOST_LISTED} more" if blocks[_MOST_LISTED:] else ""
        raise SettingsError(f"{place}: {key} is in more than one block. Give one of:{listed}{more}")


def _require_behavior(document: Table, name: str, place: str) -> None:
    names = require_block(find(document, ["behaviors"]), "behaviors")
    if names and name not in names and find(document, ["default_settings"]) is None:
        raise SettingsError(f"{place}: the config has no behavior '{name}'. {suggest(name, names)}")


def _with_value(block: Any, path: Sequence[str], value: Any, place: str, parent: str = "") -> Any:
    """Return a changed copy, since YAML aliases share their blocks."""
    if isinstance(block, list) and parent == "curriculum":
        return _with_lesson(block, path, value, place)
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


def _with_lesson(lessons: list[Any], path: Sequence[str], value: Any, place: str) -> Items:
    """In a path, a lesson goes by its name."""
    names = [str(find(lesson, ["name"])) for lesson in lessons]
    if path[0] not in names:
        raise SettingsError(f"{place}: the curriculum has no lesson '{path[0]}'. {suggest(path[0], names)}")
    changed, index = Items(lessons), names.index(path[0])
    changed[index] = _with_value(lessons[index], path[1:], value, place) if path[1:] else value
    return placed(changed, place_of(lessons))
