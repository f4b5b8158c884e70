"""Gymnasium's spaces for a behavior, and its arrays in their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring_bridge.arrays import Floats
from sparring_bridge.core.specs import ActionSpec, BehaviorSpec
from sparring_bridge.core.steps import Actions

_MOST = np.finfo(np.float32).max


def sampling_mask(space: spaces.Space[Any], mask: Any) -> Any:
    """Turn a mask [..., choices], all branches side by side, into the nested form that `sample` takes."""
    if not isinstance(mask, np.ndarray):
        return mask
    if isinstance(space, spaces.Tuple):
        return None, sampling_mask(space[1], mask)
    sizes = space.nvec if isinstance(space, spaces.MultiDiscrete) else np.zeros(())

    def nested(rows: Any, sizes: Any) -> Any:
        if rows.ndim > 1:
            return tuple(map(nested, rows, sizes))
        return tuple(np.split(rows, sizes.cumsum()[:-1])) if sizes.ndim else rows

    return nested(mask.astype(np.int8), sizes)


class _TakesFlatMask(spaces.Space[Any]):
    """Lets `sample` take `info["action_mask"]`, which stays an array as wrappers and learners need it."""

    def sample(self, mask: Any = None, *others: Any, **keywords: Any) -> Any:
        return super().sample(sampling_mask(self, mask), *others, **keywords)


class _Discrete(_TakesFlatMask, spaces.Discrete):  # type: ignore[type-arg]
    pass


class _MultiDiscrete(_TakesFlatMask, spaces.MultiDiscrete):
    pass


class _Tuple(_TakesFlatMask, spaces.Tuple):  # type: ignore[type-arg]
    pass


def action_space(spec: ActionSpec, agents: int | None = None) -> spaces.Space[Any]:
    """Return a Box, a Discrete, a MultiDiscrete, or for hybrid actions a Tuple of the first and another.

    With `agents`, return the space of so many agents' actions together.
    """
    batch = () if agents is None else (agents,)
    parts: list[spaces.Space[Any]] = [spaces.Box(-1, 1, (*batch, spec.continuous))] if spec.continuous else []
    if spec.branches:
        sizes = np.squeeze(spec.branches)
        sizes = np.full((*batch, *sizes.shape), sizes)
        parts.append(_MultiDiscrete(sizes) if sizes.ndim else _Discrete(int(sizes)))
    return parts[0] if len(parts) == 1 else _Tuple(parts)


def observation_space(spec: BehaviorSpec) -> spaces.Space[Any]:
    """Return a Box for vector sensors or a single one, and else a Dict of `obs_0` and so on."""
    blank = pack([np.zeros((1, *sensor.shape), np.float32) for sensor in spec.sensors], 0)
    if isinstance(blank, dict):
        return spaces.Dict({name: spaces.Box(-_MOST, _MOST, values.shape) for name, values in blank.items()})
    return spaces.Box(-_MOST, _MOST, blank.shape)


def pack(observations: Sequence[Floats], rows: Any) -> Any:
    """Copy one row, or several, into the shape of `observation_space`."""
    if len(observations) == 1 or all(values.ndim == 2 for values in observations):
        return np.concatenate([values[rows] for values in observations], axis=-1)
    return {f"obs_{index}": values[rows].copy() for index, values in enumerate(observations)}


def unpack(action: Any, spec: ActionSpec, count: int) -> Actions:
    """Read the action of one agent, or a batch of them."""
    actions = Actions.zeros(count, spec)
    columns = [column for column in actions if column.size]
    for column, values in zip(columns, action if len(columns) > 1 else [action], strict=True):
        column[:] = np.reshape(values, column.shape)
    return actions
