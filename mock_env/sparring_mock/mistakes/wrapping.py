"""What all mistakes are planted with."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparring_bridge import SparringError, Steps
from sparring_mock.game import Entries, Game


class Planting(NamedTuple):
    """One mistake, as it was asked for."""

    name: str
    detail: str
    rng: np.random.Generator

    def refusal(self, need: str) -> SparringError:
        """Return the error for a mistake that does not fit its game."""
        return SparringError(f"The mistake {self.name}{':' * bool(self.detail)}{self.detail} needs {need}.")

    def indexes(self, count: int, what: str, default: int = 0) -> list[int]:
        """Read the detail as numbers below `count`, with commas between them."""
        words = self.detail.split(",") if self.detail else [str(default)]
        if not count:
            raise self.refusal(f"a game that has {what}")
        if not all(word.strip().isdecimal() and int(word) < count for word in words):
            raise self.refusal(f"{what} from 0 to {count - 1}")
        return [int(word) for word in words]

    def amount(self, default: float) -> float:
        """Read the detail as a number above 0."""
        try:
            amount = float(self.detail or default)
        except ValueError:
            amount = 0
        if not 0 < amount < 1e9:
            raise self.refusal("a number above 0 and below 1e9")
        return amount


def wraps(game: Game, method: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in a method's place. Its first argument is the method as it was."""
    return lambda wrapper: setattr(game, method, functools.partial(wrapper, getattr(game, method)))


def edit_entries(game: Game, edit: Callable[[Steps], None]) -> None:
    """Change, in place, all that the game sends after its first step."""

    @wraps(game, "step")
    def step(original: Callable[[Any], Entries], actions: Any) -> Entries:
        entries = original(actions)
        for steps in entries.values():
            edit(steps)
        return entries
