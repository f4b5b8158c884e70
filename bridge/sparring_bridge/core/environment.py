"""The one interface to a Unity connection, an in-process game, or a pool of either."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from sparring_bridge.core.specs import BehaviorKey, BehaviorSpec
from sparring_bridge.core.steps import Actions, Agents, Steps
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import SparringError
from sparring_bridge.side_channel.built_in import Stat
from sparring_bridge.side_channel.samplers import Sampler

_Self = TypeVar("_Self", bound="Environment")


@dataclass
class Tick:
    """What happened since the last `receive`. False if nothing did."""

    steps: dict[BehaviorKey, Steps] = field(default_factory=dict)
    stats: list[Stat] = field(default_factory=list)
    abandoned: tuple[int, ...] = ()
    """Environments (0, or indexes in a pool) whose open episodes were dropped before these steps."""
    disconnected: bool = False
    """A game went away, so this is a good moment to save."""
    dropped: dict[str, frozenset[int]] = field(default_factory=dict)
    """By behavior: agents whose open episodes a trainer's guard dropped before these steps."""
    bad_frames: dict[str, int] = field(default_factory=dict)
    """By behavior: how many entries that guard took out for a NaN, an infinite or a wild value."""
    bad_stats: int = 0

    def abandoned_by(self, behavior: str) -> tuple[Agents, ...]:
        """Return all of a behavior's agents whose open episodes will never end."""
        return (*self.abandoned, self.dropped[behavior]) if behavior in self.dropped else self.abandoned

    def __bool__(self) -> bool:
        return any(vars(self).values())


class Environment(ABC):
    """Call `receive`, then `send`, in turn. The game steps in between."""

    specs: dict[str, BehaviorSpec]
    """By behavior name. A behavior is listed from the tick that holds its first entry."""

    @property
    def package(self) -> UnityPackage | None:
        """The Unity package at the other end, once one has connected."""
        return None

    @property
    def waiting_for(self) -> str:
        """A few words on why no steps are coming, or nothing while they are."""
        return ""

    @abstractmethod
    def receive(self, timeout: float) -> Tick:
        """Return what is ready, waiting at most `timeout` seconds for something."""

    @abstractmethod
    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Answer the last tick, with actions for each key that asked for decisions."""

    @abstractmethod
    def reset(self) -> None:
        """Restart all episodes in place of the next actions. A later tick reports them abandoned."""

    @abstractmethod
    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Set an environment parameter, now and after any reconnection."""

    def hang_up(self) -> None:  # noqa: B027
        """Tell the game to quit, without waiting for it. `close` must still follow."""

    @abstractmethod
    def close(self) -> None:
        """End the game and free what it held."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def require_answers(
    waiting: Mapping[BehaviorKey, int],
    actions: Mapping[BehaviorKey, Actions],
    specs: Mapping[str, BehaviorSpec],
) -> None:
    """Check that `actions` answers exactly the decisions counted in `waiting`."""
    for key, count in waiting.items():
        if count and key not in actions:
            raise SparringError(f"{count} agents of '{key}' asked for a decision and were given no action.")
    for key, answer in actions.items():
        if key not in waiting:
            raise SparringError(f"Actions were given for '{key}', which had no entry in the last tick.")
        answer.require_valid(key.name, specs[key.name].actions, waiting[key])
