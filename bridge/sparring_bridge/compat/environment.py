"""`UnityEnvironment`, over any of our environments."""

from __future__ import annotations

import logging
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from sparring_bridge.compat.specs import ActionTuple, BehaviorSpec, official_spec
from sparring_bridge.compat.steps import DecisionSteps, TerminalSteps, official_steps
from sparring_bridge.core.environment import Environment
from sparring_bridge.core.specs import BehaviorKey
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import PlayerError, SparringError
from sparring_bridge.side_channel import SideChannel
from sparring_bridge.unity import Build, Editor, LaunchOptions, LinkOptions, RestartLimits
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK

log = logging.getLogger(__name__)

UnityException = SparringError
UnityEnvironmentException = PlayerError


class UnityActionException(SparringError):
    """Actions that do not fit the behavior's action spec, or its number of agents."""


class UnityCommunicatorStoppedException(PlayerError):
    """Play was stopped."""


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
        return MappingProxyType(self._specs)

    def reset(self) -> None:
        """Restart all episodes."""
        if self._steps is not None:
            self._environment.reset()
        self.step()

    def step(self) -> None:
        """Send the actions, with zeros for any that were not set, and wait for the next steps."""
        if not self._close.alive:
            raise UnityEnvironmentException("This environment is closed.")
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
        asking = steps[key].ids[~steps[key].done].tolist() if key in steps else []
        if agent_id not in asking:
            raise IndexError(f"Agent {agent_id} of '{behavior_name}' did not ask for a decision.")
        for column, values in zip(self._actions[key], self._checked(key, action, 1), strict=True):
            column[asking.index(agent_id)] = values[0]

    def close(self) -> None:
        """End the game. This also happens when the program ends."""
        self._close()


class UnityEnvironment(BaseEnv):
    """A build, or without `file_name` the editor. The first `reset` waits for it to connect."""

    DEFAULT_EDITOR_PORT, BASE_ENVIRONMENT_PORT = EDITOR_PORT, EDITOR_PORT + 1

    def __init__(
        self,
        file_name: str | None = None,
        worker_id: int = 0,
        base_port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        no_graphics_monitor: bool = False,
        timeout_wait: float = 60,
        additional_args: Sequence[str] | None = None,
        side_channels: Sequence[SideChannel] | None = None,
        log_folder: str | None = None,
        num_areas: int = 1,
        *,
        listen: str = LOOPBACK,
    ) -> None:
        """`listen` is the address at which the editor is awaited, for a trainer in Docker or WSL."""
        options = LinkOptions(seed, num_areas, None, side_channels or ())
        if file_name is None:
            if worker_id:
                raise UnityEnvironmentException(
                    "The editor has no worker_id. Leave it at 0, or give a file_name."
                )
            for_builds = {
                "no_graphics": no_graphics,
                "no_graphics_monitor": no_graphics_monitor,
                "additional_args": additional_args,
                "log_folder": log_folder,
            }
            if unused := [name for name, value in for_builds.items() if value]:
                log.warning("These arguments do not apply to the editor: %s.", ", ".join(unused))
            port = self.DEFAULT_EDITOR_PORT if base_port is None else base_port
            super().__init__(Editor(port, options, host=listen, first_play_timeout=timeout_wait))
            return
        if listen != LOOPBACK:
            raise UnityEnvironmentException(
                "listen is for the editor. A build runs on this machine: leave it out."
            )
        is_headless = no_graphics or (no_graphics_monitor and worker_id != 0)
        logs = Path(log_folder) if log_folder else None
        # A script would not notice a restart, and would take new episodes for the old ones.
        launch = LaunchOptions(
            Path(file_name), additional_args or (), is_headless, logs, timeout_wait, RestartLimits(0)
        )
        port = (self.BASE_ENVIRONMENT_PORT if base_port is None else base_port) + worker_id
        super().__init__(Build(launch, port, options, index=worker_id))
