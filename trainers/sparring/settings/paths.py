"""Where each setting lies in a config, so that `--set` can take its bare name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from sparring.settings.behavior import (
    REWARD_SIGNALS,
    BehaviorSettings,
    CloningSettings,
    MemorySettings,
    NetworkSettings,
    SelfPlaySettings,
)
from sparring.settings.document import find, fold
from sparring.settings.parameters import CompletionCriteria, Lesson, SamplerParameters, ValueSettings
from sparring.settings.run import CheckpointSettings, EngineSettings, EnvSettings, RunSettings, TorchSettings
from sparring.settings.section import Section
from sparring.settings.trainer_types import settings_type

KeyPath: TypeAlias = tuple[str, ...]

RUN_SECTIONS: tuple[type[Section], ...] = (EnvSettings, EngineSettings, CheckpointSettings, TorchSettings)
RUN_PATHS: dict[str, KeyPath] = {
    **{key: (section.title,) for section in RUN_SECTIONS for key in section.model_fields},
    **dict.fromkeys(RunSettings.model_fields, ()),
}
"""The blocks between the top level and each key that is not a behavior's."""

_SAMPLERS = {
    kind.__name__.removesuffix("Parameters").lower(): kind for kind in SamplerParameters.__subclasses__()
}
_PARAMETER_BLOCKS: list[type[Section]] = [Lesson, CompletionCriteria, ValueSettings, *_SAMPLERS.values()]
PARAMETER_KEYS = [key for kind in _PARAMETER_BLOCKS for key in kind.model_fields]
_SWITCHED: dict[KeyPath, type[Section]] = {
    ("network_settings", "memory"): MemorySettings,
    ("self_play",): SelfPlaySettings,
    ("behavioral_cloning",): CloningSettings,
    **{("reward_signals", name): kind for name, kind in REWARD_SIGNALS.items() if name != "extrinsic"},
}


def switch_of(path: KeyPath) -> str | None:
    """Return the name of the block at `path`, if giving that block switches an ability on."""
    return path[-1] if path in _SWITCHED else None


def behavior_paths(trainer_types: Iterable[str]) -> dict[str, list[KeyPath]]:
    """Return the blocks of a behavior that take each key. Those that every behavior has come first."""
    blocks: dict[KeyPath, Iterable[str]] = {
        (): BehaviorSettings.model_fields,
        ("hyperparameters",): {key: 0 for name in trainer_types for key in settings_type(name).model_fields},
        ("network_settings",): NetworkSettings.model_fields,
        ("reward_signals",): REWARD_SIGNALS,
        ("reward_signals", "extrinsic"): REWARD_SIGNALS["extrinsic"].model_fields,
        **{path: kind.model_fields for path, kind in _SWITCHED.items()},
    }
    paths: dict[str, list[KeyPath]] = {}
    for path, keys in blocks.items():
        for key in keys:
            paths.setdefault(key, []).append(path)
    return paths


def parameter_paths(parameters: Any, key: str) -> Iterator[KeyPath]:
    """Yield the blocks that take `key`, among a config's environment parameters, samplers and lessons."""
    for name, parameter in parameters.items() if isinstance(parameters, dict) else ():
        if name == key:
            yield ("environment_parameters",)
        home, lessons = ("environment_parameters", name), find(parameter, ["curriculum"])
        yield from _sampler_paths(parameter, home, fold(key))
        for lesson in lessons if isinstance(lessons, list) else ():
            path = *home, "curriculum", str(find(lesson, ["name"]))
            yield from _sampler_paths(find(lesson, ["value"]), (*path, "value"), fold(key))
            if fold(key) in Lesson.model_fields:
                yield path
            if fold(key) in CompletionCriteria.model_fields and find(lesson, ["completion_criteria"]):
                yield *path, "completion_criteria"


def _sampler_paths(block: Any, path: KeyPath, key: str) -> Iterator[KeyPath]:
    if kind := _SAMPLERS.get(fold(str(find(block, ["sampler_type"]))).replace("rangeuniform", "range")):
        if key in ValueSettings.model_fields:
            yield path
        if key in kind.model_fields:
            yield *path, "sampler_parameters"
