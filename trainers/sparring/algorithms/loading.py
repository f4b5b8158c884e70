"""Fitting a checkpoint's arrays to a learner whose reward signals or cloning have changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sparring.networks.state import State
from sparring.settings import BehaviorSettings
from sparring_bridge.arrays import Array


class LayoutError(ValueError):
    """Saved arrays have other names, shapes or types than those that they are to replace."""


def require_layout(saved: Mapping[str, Array], own: Mapping[str, Array], growing: Sequence[str]) -> None:
    """Raise `LayoutError` unless they match. The arrays in `growing` may have any number of rows."""

    def layout(state: Mapping[str, Array]) -> dict[str, object]:
        return {name: (v.ndim, v.shape[name in growing :], v.dtype) for name, v in state.items()}

    if layout(saved) != layout(own):
        raise LayoutError


def changed_extensions(before: BehaviorSettings, after: BehaviorSettings) -> set[str]:
    """Name the reward signals, and cloning, that were added or removed, or whose networks differ."""

    def shapes(settings: BehaviorSettings) -> dict[str, object]:
        keys = {"network_settings", "use_actions", "use_vail"}
        signals = {name: signal.model_dump(include=keys) for name, signal in settings.reward_signals.items()}
        return {**signals, "cloning": bool(settings.behavioral_cloning)}

    old, new = shapes(before), shapes(after)
    return {name for name in old | new if old.get(name) != new.get(name)}


def carry_over(
    saved: Mapping[str, Array],
    own: State,
    changed: set[str],
    heads: tuple[Sequence[str], Sequence[str]],
    head_axes: Mapping[str, int],
) -> State:
    """Return `own`, with all of `saved` that still applies. Each signal keeps its own value head.

    `heads` names the value heads before and now. `head_axes` has the arrays that hold a block for each head,
    with the axis along which those lie.
    """
    # The critics' moments lie in one vector, whose layout depends on the number of signals.
    anew = "critic_optimizer.", *(f"reward_signals.{name}." for name in changed)
    before, after = heads
    for key in (key for key in own if key in saved and not key.startswith(anew)):
        if key in head_axes:
            blocks = dict(zip(before, np.split(saved[key], len(before), head_axes[key]), strict=True))
            for name, block in zip(after, np.split(own[key], len(after), head_axes[key]), strict=True):
                block[:] = blocks.get(name, block)
        elif saved[key].shape == own[key].shape:
            own[key] = saved[key]
    return own
