"""Finding a class by its name in a config: built in, installed as a plugin, or registered by a program."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from functools import cached_property
from importlib import metadata
from typing import Any

from sparring.settings.document import SettingsError, fold
from sparring_bridge.errors import suggest


class Registry:
    """Imports a class only when it is named, so that a broken plugin harms no run that does not use it.

    Configs and checkpoints hold only names, never a module to import, so reading one cannot run its code.
    """

    def __init__(self, group: str, built_in: Mapping[str, str]) -> None:
        """`group` is that of the entry points which join it. `built_in` gives `module:Class` by name."""
        self._group, self._built_in = group, built_in

    @cached_property
    def _classes(self) -> dict[str, Any]:
        installed = {fold(each.name): each.value for each in metadata.entry_points(group=self._group)}
        return {**self._built_in, **installed, **self._built_in}

    def names(self) -> tuple[str, ...]:
        """Return all names, the built-in ones first."""
        return tuple(self._classes)

    def register(self, name: str, kind: type) -> None:
        """Add a class for this process alone. An entry point serves every command, and Ray workers too."""
        if fold(name) in self._built_in:
            raise SettingsError(f"'{name}' is built in. Choose another name.")
        self._classes[fold(name)] = kind

    def load(self, name: str) -> Any:
        """Return a class."""
        if name not in self._classes:
            raise SettingsError(
                f"No plugin in {self._group} is named '{name}'. {suggest(name, self._classes)}"
            )
        if isinstance(target := self._classes[name], str):
            try:
                self._classes[name] = pkgutil.resolve_name(target)
            except (ImportError, AttributeError) as error:
                raise SettingsError(
                    f"'{name}' cannot be loaded from {target} ({error}). Install it again."
                ) from error
        return self._classes[name]


ENCODERS = Registry("sparring.encoders", {"default": "sparring.networks.encoder:SensorEncoder"})
