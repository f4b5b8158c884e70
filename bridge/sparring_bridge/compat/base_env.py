"""`BaseEnv`, over any of our environments, and the other names of `mlagents_envs.base_env`."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from sparring_bridge.compat.exception import (
    NonFiniteStepError,
    UnityActionException,
    UnityCommunicatorStoppedException,
    UnityEnvironmentException,
    official_exceptions,
)
from sparring_bridge.compat.specs import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
    official_spec,
)
from sparring_bridge.compat.steps import (
    DecisionStep,
    DecisionSteps,
    TerminalStep,
    TerminalSteps,
    official_steps,
)
from sparring_bridge.core.environment import Environment
from sparring_bridge.core.specs import BehaviorKey
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import NonFiniteError, SparringError

__all__ = [
    "ActionSpec",
    "ActionTuple",
    "AgentId",
    "BaseEnv",
    "BehaviorMapping",
    "BehaviorName",
    "BehaviorSpec",
    "DecisionStep",
    "DecisionSteps",
    "DimensionProperty",
    "GroupId",
    "ObservationSpec",
    "ObservationType",
    "TerminalStep",
    "TerminalSteps",
]

AgentId: TypeAlias = int
GroupId: TypeAlias = int
BehaviorName: TypeAlias = str


class BehaviorMapping(Mapping[BehaviorName, BehaviorSpec]):
    """A read-only view of the behaviors' specs."""

    def __init__(self, specs: Mapping[BehaviorName, BehaviorSpec]) -> None:
        self._specs = specs

    def __getitem__(self, behavior: BehaviorName) -> BehaviorSpec:
        return self._specs[behavior]

    def __iter__(self) -> Iterator[BehaviorName]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def __repr__(self) -> str:
        return repr(self._specs)


class BaseEnv:
    """Call `reset`, and then `get_steps`, `set_actions` and `step` in turn. Names end in `?team=N`."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._specs: dict[str, BehaviorSpec] = {}
        self._steps: dict[BehaviorKey, Steps] | None = None
        self._actions: dict[BehaviorKey, Actions] = {}
        self._close = weakref.finalize(self, environment.close)

    @property
    def behavior_specs(self) -> Mapping[str, BehaviorSpec]:
        """Of the behaviors that have appeared so far."""
        return BehaviorMapping(self._specs)

    def reset(self) -> None:
        """Restart all episodes."""
        if self._steps is not None:
            self._environment.reset()
        self.step()

    def step(self) -> None:
        """Send the actions, with zeros for any that were not set, and wait for the next steps."""
        self._require_open()
        with official_exceptions():
            if self._steps is not None:
                self._environment.send(self._actions)
            while not (tick := self._environment.receive(0.1)).steps:
                if tick.disconnected:
                    self._steps = None
                    raise UnityCommunicatorStoppedException(
                        "Unity has stopped. Call reset to wait for the next Play."
                    )
        self._steps, specs = tick.steps, self._environment.specs
        self._specs.update(
            {str(k): official_spec(specs[k.name]) for k in tick.steps if str(k) not in self._specs}
        )
        self._actions = {
            k: Actions.zeros(steps.decision_count, specs[k.name].actions) for k, steps in tick.steps.items()
        }
        for key, steps in tick.steps.items():  # last, so that a script which catches it can step on
            try:
                steps.require_finite(key.name, specs[key.name])
            except NonFiniteError as error:
                raise NonFiniteStepError(str(error)) from None

    def _require_open(self) -> None:
        if not self._close.alive:
            raise UnityEnvironmentException("This environment is closed.")

    def _key(self, behavior_name: str) -> BehaviorKey:
        if behavior_name not in self._specs:
            raise UnityActionException(
                f"There is no behavior '{behavior_name}', only: {', '.join(self._specs)}."
            )
        return BehaviorKey.parse(behavior_name)

    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        """Return the agents that ask, and those whose episodes have ended."""
        key = self._key(behavior_name)
        return official_steps((self._steps or {}).get(key), self._environment.specs[key.name])

    def _checked(self, key: BehaviorKey, action: ActionTuple, count: int) -> Actions:
        actions = Actions(action.continuous.copy(), action.discrete.astype("int64"))
        try:
            actions.require_valid(str(key), self._environment.specs[key.name].actions, count)
        except SparringError as error:
            raise UnityActionException(str(error)) from None
        return actions

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        """Set the actions of all agents in the latest `DecisionSteps`, in their order."""
        key = self._key(behavior_name)
        actions = self._checked(
            key, action, len(self._actions[key].continuous) if key in self._actions else 0
        )
        if key in self._actions:
            self._actions[key] = actions

    def set_action_for_agent(self, behavior_name: str, agent_id: int, action: ActionTuple) -> None:
        """Set the action of one agent in the latest `DecisionSteps`."""
        key, steps = self._key(behavior_name), self._steps or {}
        checked = self._checked(key, action, 1)
        asking = steps[key].ids[~steps[key].done].tolist() if key in steps else []
        if agent_id not in asking:
            raise IndexError(f"Agent {agent_id} of '{behavior_name}' did not ask for a decision.")
        for column, values in zip(self._actions[key], checked, strict=True):
            column[asking.index(agent_id)] = values[0]

    def close(self) -> None:
        """End the game. This also happens when the program ends."""
        self._require_open()
        self._close()
