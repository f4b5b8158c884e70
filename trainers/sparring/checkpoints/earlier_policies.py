"""A behavior's policy as it was at earlier steps: its opponents in a league, and its easy levels."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from sparring_bridge.arrays import Array

PART = "earlier"
"""Their prefix in a checkpoint."""
_FEWEST, _MOST, _MOST_BYTES = 3, 20, 8 * 2**20
_HEADS = re.compile(r"actor\.(mean|logits|log_std_head)\.")


class EarlierPolicies:
    """Keeps fewer of the later ones, since a policy changes fastest at first."""

    def __init__(self) -> None:
        self.states: dict[int, dict[str, Array]] = {}
        """By the steps of the whole run, so that one number is one moment for all behaviors. Oldest first."""

    def add(self, step: int, state: dict[str, Array]) -> None:
        """Take a policy's state. The first and the latest always stay."""
        self.states[step] = state
        room = np.clip(_MOST_BYTES // max(1, sum(each.nbytes for each in state.values())), _FEWEST, _MOST)
        while len(steps := np.array(list(self.states))) > room:
            del self.states[int(steps[1 + np.argmin(steps[2:] / steps[:-2])])]

    def nearest(self, step: int) -> dict[str, Array]:
        """Return the state that is nearest a step."""
        return self.states[min(self.states, key=lambda each: abs(each - step))]

    def state(self) -> dict[str, Array]:
        """Return all arrays, each under its step."""
        return {f"{step}.{name}": v for step, state in self.states.items() for name, v in state.items()}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.states = {}
        for key in sorted(state, key=lambda key: int(key.partition(".")[0])):
            step, _, name = key.partition(".")
            self.states.setdefault(int(step), {})[name] = state[key]


def at_random(state: Mapping[str, Array]) -> dict[str, Array]:
    """Return an actor's state with no preference for any action."""
    return {name: np.zeros_like(values) if _HEADS.match(name) else values for name, values in state.items()}
