"""`--moved`: what a user says of a change that cannot be told from sizes and names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from sparring.settings import SettingsError

_SIDE = re.compile(r"(?P<name>.+?)(?::(?P<first>\d{1,8})(?:-(?P<last>\d{1,8}))?)?")
_HINT = re.compile(r"none|end|\d{1,8}(rays|stacks)", re.IGNORECASE)
EXAMPLES = "Eyes=Sight, Eyes=none, or VectorSensor:3-5=VectorSensor:6-8"


class Move(NamedTuple):
    """A sensor, `continuous` or `branchN` of the old game, and what has become of it."""

    text: str
    behavior: str | None
    old: str
    new: str
    """Its name now, or one of the hints: none, end, `N`rays or `N`stacks."""
    old_values: range | None = None
    new_values: range | None = None

    @property
    def is_hint(self) -> bool:
        """Whether it says how the old one has changed, and not where it has gone."""
        return _HINT.fullmatch(self.new) is not None


def read_moves(texts: Sequence[str]) -> list[Move]:
    """Read `[BEHAVIOR/]OLD[:FIRST-LAST]=NEW[:FIRST-LAST]`. Values count from 0, and include the last."""
    moves = []
    for text in texts:
        left, _, right = (each.strip() for each in text.partition("="))
        behavior, _, left = left.rpartition("/")
        if not ((old := _SIDE.fullmatch(left)) and (new := _SIDE.fullmatch(right))):
            raise SettingsError(f"--moved {text}: write it as OLD=NEW, such as {EXAMPLES}.")
        before, now = (
            range(int(side["first"]), int(side["last"] or side["first"]) + 1) if side["first"] else None
            for side in (old, new)
        )
        if (before, now) != (None, None) and not (before and now and len(before) == len(now)):
            raise SettingsError(f"--moved {text}: name as many values on each side, such as 3-5 and 6-8.")
        name = new["name"].lower() if _HINT.fullmatch(new["name"]) else new["name"]
        moves.append(Move(text, behavior or None, old["name"], name, before, now))
    return moves
