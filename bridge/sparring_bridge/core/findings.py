"""The one record of something that looks wrong in a game or a run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Level: TypeAlias = Literal["error", "warning", "note"]
"""An error rules out training. A warning is most likely a mistake, and a note may well be sound."""


@dataclass(frozen=True)
class Picture:
    """A chart as plain data. `marked` are the indexes into `x` to look at."""

    kind: Literal["lines", "bars"]
    title: str
    x_label: str
    y_label: str
    x: list[float | None] | list[str]
    series: dict[str, list[float | None]]
    marked: list[int]


@dataclass(frozen=True)
class Finding:
    """A problem and its fix. Scripts read the `code`, which is also a heading in the docs."""

    code: str
    level: Level
    problem: str
    fix: str
    picture: Picture | None = None
    columns: frozenset[int] = frozenset()
    """The observations that it is about, counted through all sensors."""
    is_total: bool = False
    """Whether it leaves no play at all, as when every action is dead or every episode ends at once."""
    behavior: str = ""
    step: int = 0
    """At which a run first found it."""

    @property
    def text(self) -> str:
        """All but the level, which a log adds itself."""
        more = f"More: docs/doesnt-learn.md#{self.code}"
        return f"'{self.behavior}' [{self.code}]: {self.problem}\n    {self.fix}\n    {more}"

    def as_data(self) -> dict[str, str]:
        """Return the keys that `--json` has."""
        return {key: getattr(self, key) for key in ("code", "level", "behavior", "problem", "fix")}

    def __str__(self) -> str:
        return f"{self.level.capitalize()}: {self.text}"
