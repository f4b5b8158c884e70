"""What the adapters share: spaces, and a scene that is stepped message by message."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from sparring_bridge.arrays import Floats
from sparring_bridge.core.environment import Environment
from sparring_bridge.core.specs import ActionSpec, BehaviorKey, BehaviorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import PlayerError, SparringError

Source: TypeAlias = Environment | Callable[[int], Environment]
"""An environment, or what makes one from a seed, which lets `reset(seed=...)` repeat an episode."""
_MESSAGES_TO_FIND_A_BEHAVIOR = 5000
_MOST = np.finfo(np.float32).max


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


def action_space(spec: ActionSpec) -> spaces.Space[Any]:
    """Return a Box, a Discrete, a MultiDiscrete, or for hybrid actions a Tuple of the first and another."""
    parts: list[spaces.Space[Any]] = [spaces.Box(-1, 1, (spec.continuous,))] if spec.continuous else []
    if spec.branches:
        parts.append(
            spaces.MultiDiscrete(list(spec.branches))
            if spec.branches[1:]
            else spaces.Discrete(spec.branches[0])
        )
    return parts[0] if len(parts) == 1 else spaces.Tuple(parts)


def unpack(action: Any, spec: ActionSpec, count: int) -> Actions:
    """Read the action of one agent, or a batch of them."""
    actions = Actions.zeros(count, spec)
    columns = [column for column in actions if column.size]
    for column, values in zip(columns, action if len(columns) > 1 else [action], strict=True):
        column[:] = np.reshape(values, column.shape)
    return actions


class Scene:
    """Holds the latest message, and the actions that will answer it: zeros, until they are set."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.environment = source if isinstance(source, Environment) else source(0)
        self.steps: dict[BehaviorKey, Steps] = {}
        self.actions: dict[BehaviorKey, Actions] = {}
        self._is_fresh = True
        self._receive()

    def _receive(self) -> None:
        while not (tick := self.environment.receive(0.1)).steps:
            if tick.disconnected:
                raise PlayerError("The game has stopped.")
        specs, self.steps = self.environment.specs, tick.steps
        self.actions = {
            key: Actions.zeros(s.decision_count, specs[key.name].actions) for key, s in tick.steps.items()
        }

    def step(self) -> None:
        """Send the actions, and wait for the next message."""
        self.environment.send(self.actions)
        self._is_fresh = False
        self._receive()

    def restart(self, seed: int | None) -> None:
        """Begin all episodes anew."""
        if seed is not None and not isinstance(self._source, Environment):
            self.environment.close()
            self.environment, self._is_fresh = self._source(seed), True
            self._receive()
        elif not self._is_fresh:
            self.environment.reset()
            self.step()

    def find(self, behavior: str | None) -> BehaviorKey:
        """Step until the behavior, or else the only one that there is, asks for a decision."""
        for _ in range(_MESSAGES_TO_FIND_A_BEHAVIOR):
            found = [
                key
                for key, steps in self.steps.items()
                if behavior in (None, key.name, str(key)) and steps.decision_count
            ]
            if len(found) > 1:
                raise SparringError(f"The scene has {', '.join(map(str, found))}. Choose one with behavior=.")
            if found:
                return found[0]
            self.step()
        raise SparringError(
            f"The scene has shown no behavior '{behavior}', only: {', '.join(self.environment.specs)}."
        )


def information(steps: Steps, rows: Any) -> Mapping[str, Any]:
    """Return the `info` of some entries. In `action_mask`, all branches side by side, True is allowed."""
    return {"action_mask": steps.allowed[rows].copy()} if steps.allowed.shape[1] else {}
