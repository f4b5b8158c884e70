"""Any `BaseEnv`, ours or of the real `mlagents_envs`, as one of our environments."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring_bridge.compat.exception import NonFiniteStepError
from sparring_bridge.compat.specs import own_spec
from sparring_bridge.compat.steps import own_steps
from sparring_bridge.core.environment import Environment, Tick
from sparring_bridge.core.specs import BehaviorKey
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import SparringError
from sparring_bridge.side_channel.samplers import Sampler

_MESSAGES_TO_DOUBT = 1000


class _Doubts:
    """A `BaseEnv` loses the order of a message. An agent in both lists has nearly always begun anew.

    It can also have asked and then left for good. Its last episode would then be waited for without end.
    """

    def __init__(self) -> None:
        self._silent: dict[int, tuple[int, Steps]] = {}  # by id: since which message, and its last entry
        self._messages = 0

    def settle(self, steps: Steps) -> Steps:
        """Add a time limit's end for each such agent that has long been silent."""
        self._messages += 1
        ended = set(steps.ids[steps.done].tolist())
        for row, agent in enumerate(steps.ids.tolist()):
            self._silent.pop(agent, None)
            if agent in ended and not steps.done[row]:
                self._silent[agent] = self._messages, steps.take(np.array([row]))
        gone = [a for a, (since, _) in self._silent.items() if self._messages - since > _MESSAGES_TO_DOUBT]
        ends = [self._silent.pop(agent)[1] for agent in gone]
        for end in ends:
            end.done[:], end.interrupted[:], end.rewards[:], end.group_rewards[:] = True, True, 0, 0
        return Steps.join([*ends, steps])


class BaseEnvAdapter(Environment):
    """Steps it inside `receive`. It stays open, since whoever made it may have more use for it."""

    def __init__(self, base_env: Any) -> None:
        self.specs = {}
        self._env, self._names = base_env, dict[BehaviorKey, str]()
        self._doubts: dict[BehaviorKey, _Doubts] = defaultdict(_Doubts)
        self._is_due = self._reset_wanted = True

    def receive(self, timeout: float) -> Tick:
        """Step or reset the `BaseEnv`, and return its steps."""
        if not self._is_due:
            return Tick()
        tick = Tick(abandoned=(0,) if self._reset_wanted and self.specs else ())
        with contextlib.suppress(NonFiniteStepError):  # a trainer leaves out bad frames by itself
            (self._env.reset if self._reset_wanted else self._env.step)()
        self._reset_wanted = False
        for name, spec in self._env.behavior_specs.items():
            asking, ending = self._env.get_steps(name)
            if len(asking) or len(ending):
                key = BehaviorKey.parse(name)
                self._names[key] = name
                if key.name not in self.specs:
                    self.specs[key.name] = own_spec(spec)
                tick.steps[key] = self._doubts[key].settle(own_steps(asking, ending, self.specs[key.name]))
        self._is_due = not tick.steps
        return tick

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Set the actions, in its own type."""
        for key, (continuous, discrete) in actions.items():
            if len(continuous):
                answer = self._env.behavior_specs[self._names[key]].action_spec.empty_action(len(continuous))
                answer.continuous[:], answer.discrete[:] = continuous, discrete
                self._env.set_actions(self._names[key], answer)
        self._is_due = True

    def reset(self) -> None:
        """Reset it in place of the next step."""
        self._reset_wanted = True
        self._doubts.clear()

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Refuse: a `BaseEnv` does not show its side channels."""
        raise SparringError(
            f"A BaseEnv cannot be sent the environment parameter '{name}'. Set it through its own channel."
        )

    def close(self) -> None:
        """Leave the `BaseEnv` open: closing it is up to whoever made it."""
