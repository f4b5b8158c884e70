"""Fitting a checkpoint's arrays to a learner whose reward signals or cloning have changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sparring.networks.state import State
from sparring_bridge.arrays import Array


class LayoutError(ValueError):
    """Saved arrays have other names, shapes or types than those that they are to replace."""


def layout(state: Mapping[str, Array], growing: Sequence[str]) -> dict[str, object]:
    """Return what saved arrays must agree in. Those in `growing` may have any number of rows."""
    return {name: (v.ndim, v.shape[name in growing :], v.dtype) for name, v in state.items()}


def moved_heads(saved: Array, own: Array, before: Sequence[str], after: Sequence[str], axis: int) -> Array:
    """Return `own`, which has a block for each value head, with the saved block of each that there was."""
    blocks = dict(zip(before, np.split(saved, len(before), axis), strict=True))
    return np.concatenate(list(map(blocks.get, after, np.split(own, len(after), axis))), axis)


def parts_that_fit(saved: Mapping[str, Array], own: State, growing: Sequence[str]) -> State:
    """Return `own`, with each saved network, optimizer and reward signal that still fits it whole."""

    def part(key: str) -> str:
        return ".".join(key.split(".")[: 2 if key.startswith("reward_signals.") else 1])

    state: State = {}
    for name in dict.fromkeys(map(part, own)):
        old, new = ({key: v for key, v in each.items() if part(key) == name} for each in (saved, own))
        state |= old if layout(old, growing) == layout(new, growing) else new
    return state
