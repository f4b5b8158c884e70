"""What all blocks of settings have in common: how their keys are matched and their faults reported."""

from __future__ import annotations

import typing
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

from sparring.settings.document import Table, fault, fold, located, place_of, placed
from sparring.settings.values import wrong_value
from sparring_bridge.errors import suggest


@dataclass
class Reading:
    """What one load of a config carries from block to block."""

    notices: list[str] = field(default_factory=list)
    homes: dict[str, str] = field(default_factory=dict)
    """The block that each key belongs in, to explain one that is indented wrongly."""


def notice(info: ValidationInfo, part: object, message: str) -> None:
    """Tell the user something that does not stop the load."""
    if isinstance(info.context, Reading):
        info.context.notices.append(located(part, message))


def require_block(value: Any, name: str | None) -> Table:
    """Return a block of settings. One left empty has none."""
    if value is not None and not isinstance(value, dict):
        raise wrong_value(value, name, "Write its settings on the lines below it, indented, as 'key: value'.")
    return placed(Table(value or {}), place_of(value))


def advise(key: str, section: type[Section], info: ValidationInfo) -> str:
    """Say where an unknown key belongs, or what it may have been meant to be."""
    home = info.context.homes.get(fold(key)) if isinstance(info.context, Reading) else None
    if home == "below hyperparameters" and "hyperparameters" in section.title:
        return "It is for another trainer_type: remove it."
    return f"It belongs {home}: check its indentation." if home else suggest(key, section.model_fields)


class Section(BaseModel):
    """A block of settings. Keys match in any letter case."""

    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())

    title: ClassVar[str]
    tolerant: ClassVar[bool] = False
    """`mlagents-learn` silently drops unknown keys here, so configs in use have them."""

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Fill in, in place, the defaults that depend on other settings."""

    @classmethod
    def expand(cls, value: Any, info: ValidationInfo) -> Any:
        """Turn a short form into a block."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, cls):
            return value
        block = require_block(cls.expand(value, info), cls.title)
        given = placed(Table(), block.place)
        for key, part in block.items():
            name = fold(key)
            if name not in cls.model_fields:
                advice = advise(key, cls, info)
                if not cls.tolerant:
                    raise fault(key, f"'{key[:60]}' is not a key of {cls.title}. {advice}")
                notice(info, key, f"'{key[:60]}' is not a key of {cls.title}, so it has no effect. {advice}")
            elif name in given:
                raise fault(key, f"{name} is given twice, in different spellings. Remove one.")
            elif part is not None or cls.model_fields[name].default is None:
                given[name] = part
            elif not cls._is_block(name):
                raise fault(key, f"{name} has no value. Give it one, or remove the line.")
        cls.complete(given, info)
        for name, declared in cls.model_fields.items():
            if declared.is_required() and name not in given:
                raise fault(block, f"{cls.title} needs the key '{name}'. Add it.")
        return given

    @classmethod
    def _is_block(cls, name: str) -> bool:
        annotation = cls.model_fields[name].annotation
        kind = typing.get_origin(annotation) or annotation
        return isinstance(kind, type) and issubclass(kind, (Section, dict))
