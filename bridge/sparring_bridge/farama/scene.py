"""A scene that is stepped message by message, which all adapters share."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from sparring_bridge.core.environment import Environment
from sparring_bridge.core.specs import BehaviorKey
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import PlayerError, SparringError
from sparring_bridge.side_channel.samplers import Constant

Source: TypeAlias = Environment | Callable[[int], Environment]
"""An environment, or what makes one from a seed, which lets `reset(seed=...)` repeat an episode."""
_MESSAGES_TO_FIND_A_BEHAVIOR = 5000


class Scene:
    """Holds the latest message, and the actions that will answer it: zeros, until they are set."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.environment = source if isinstance(source, Environment) else source(0)
        self.steps: dict[BehaviorKey, Steps] = {}
        self.actions: dict[BehaviorKey, Actions] = {}
        self._parameters: dict[str, Constant] = {}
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

    def restart(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        """Begin all episodes anew. `options` are environment parameters, which hold until set again."""
        for name, value in (options or {}).items():
            if not isinstance(value, numbers.Real):
                raise SparringError(
                    f"The option '{name}' is not a number, as an environment parameter must be."
                )
            self._parameters[name] = Constant(float(value))
        is_new = False
        if seed is not None and not isinstance(self._source, Environment):
            self.environment.close()
            self.environment, self._is_fresh, is_new = self._source(seed), True, True
        for name, sampler in self._parameters.items():
            self.environment.set_parameter(name, sampler)
        if is_new:
            self._receive()
        elif options or not self._is_fresh:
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
