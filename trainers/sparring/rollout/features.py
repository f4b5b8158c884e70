"""Observations and actions as one row of floats for each agent, which is how networks take them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Floats


def join_sensors(observations: Sequence[Floats]) -> Floats:
    """Return [N, all their sizes]. Vector sensors come first, because only they are ever normalised."""
    if len(observations) == 1 and observations[0].ndim == 2:
        return observations[0]
    in_order = sorted(observations, key=lambda values: values.ndim > 2)
    return np.concatenate([v.reshape(len(v), np.prod(v.shape[1:])) for v in in_order], axis=1)


def sensor_columns(spec: BehaviorSpec) -> list[slice]:
    """Return where `join_sensors` puts each sensor."""
    columns, start = {}, 0
    for index, sensor in sorted(enumerate(spec.sensors), key=lambda pair: len(pair[1].shape) > 1):
        columns[index], start = slice(start, start + sensor.size), start + sensor.size
    return [columns[index] for index in range(len(columns))]


def split_sensors(features: Floats, spec: BehaviorSpec) -> list[Floats]:
    """Undo `join_sensors`."""
    places = zip(sensor_columns(spec), spec.sensors, strict=True)
    return [features[:, columns].reshape(len(features), *sensor.shape) for columns, sensor in places]


def vector_size(spec: BehaviorSpec) -> int:
    """Return how many columns the vector sensors fill."""
    return sum(sensor.size for sensor in spec.sensors if len(sensor.shape) == 1)


def join_actions(actions: Actions, spec: ActionSpec) -> Floats:
    """Return [N, continuous + choices]: the continuous actions, and a 1 for each branch's choice."""
    rows = np.zeros((len(actions.continuous), spec.continuous + spec.choices), np.float32)
    rows[:, : spec.continuous] = actions.continuous
    for chosen, branch in zip(actions.discrete.T, spec.branch_slices, strict=True):
        rows[np.arange(len(rows)), spec.continuous + branch.start + chosen] = 1
    return rows
