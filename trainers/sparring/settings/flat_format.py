"""The flat format of ML-Agents before June 2020, which the Hummingbirds course hands out."""

from __future__ import annotations

from typing import Any

from sparring.settings.behavior import BehaviorSettings, MemorySettings, NetworkSettings
from sparring.settings.document import Table, fold, located, place_of, placed
from sparring.settings.run import RunSettings
from sparring.settings.section import require_block
from sparring.settings.trainer_types import BUILT_IN_TYPES, TRAINER_TYPES, settings_type
from sparring.settings.values import read_truth
from sparring_bridge.errors import suggest

_OWN_KEYS = {"trainer", "use_recurrent", *MemorySettings.model_fields}
_ALL_HYPERPARAMETERS = {key for name in BUILT_IN_TYPES for key in settings_type(name).model_fields}


def is_flat(document: Table) -> bool:
    """Whether behaviors stand at the top level, with their settings in one block."""
    if any(fold(key) in ("behaviors", "default_settings") for key in document):
        return False
    blocks = [block for key, block in document.items() if fold(key) not in RunSettings.model_fields]
    flat_keys = _OWN_KEYS | _ALL_HYPERPARAMETERS
    return any(isinstance(block, dict) and flat_keys & set(map(fold, block)) for block in blocks) and not any(
        fold(key) in BehaviorSettings.model_fields for key in document
    )


def convert_flat(document: Table, notices: list[str]) -> Table:
    """Return the document in today's format."""
    converted = Table({key: part for key, part in document.items() if fold(key) in RunSettings.model_fields})
    blocks = {key: require_block(part, f"'{key}'") for key, part in document.items() if key not in converted}
    defaults = next((blocks.pop(key) for key in list(blocks) if fold(key) == "default"), Table())
    # Named blocks are written out in full, so that they take nothing more from default_settings.
    standard = BehaviorSettings().model_dump(mode="json")
    converted["behaviors"] = {
        name: placed(Table(standard | _convert(defaults, block, notices)), place_of(block))
        for name, block in blocks.items()
    }
    if defaults or not blocks:
        converted["default_settings"] = _convert(Table(), defaults, notices)
    return converted


def _convert(defaults: Table, block: Table, notices: list[str]) -> Table:
    keys = {fold(key): key for key in [*defaults, *block]}
    flat = {fold(key): value for key, value in [*defaults.items(), *block.items()]}
    named = flat.get("trainer", flat.get("trainer_type", "ppo"))
    if (trainer_type := fold(str(named))) not in TRAINER_TYPES.names():
        return placed(Table(trainer_type=named), place_of(block))
    own_hyperparameters = settings_type(trainer_type).model_fields
    # The old format had no schedule for these two, which always decayed.
    hyperparameters: dict[str, Any] = {
        key: "linear" for key in ("beta_schedule", "epsilon_schedule") if key in own_hyperparameters
    }
    network: dict[str, Any] = {}
    behavior = Table(trainer_type=trainer_type, hyperparameters=hyperparameters, network_settings=network)
    for name, value in flat.items():
        key = keys[name]
        if name in own_hyperparameters:
            hyperparameters[name] = value
        elif name in NetworkSettings.model_fields:
            network[key] = value
        elif name in BehaviorSettings.model_fields and name not in ("hyperparameters", "network_settings"):
            behavior[name] = value
        elif name not in _OWN_KEYS and (name not in _ALL_HYPERPARAMETERS or key in block):
            known = [
                *own_hyperparameters,
                *NetworkSettings.model_fields,
                *_OWN_KEYS,
                "max_steps",
                "time_horizon",
            ]
            advice = suggest(key, [*known, "summary_freq", "reward_signals"])
            notices.append(
                located(key, f"'{key}' has no effect on {trainer_type} in the flat format. {advice}")
            )
    if read_truth(flat.get("use_recurrent", False), "use_recurrent"):
        network["memory"] = {key: flat[key] for key in MemorySettings.model_fields if key in flat}
    return placed(behavior, place_of(block))
