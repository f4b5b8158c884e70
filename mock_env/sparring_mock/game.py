"""What every mock game is: a Unity scene, reduced to the entries that it would send."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pydantic

from sparring_bridge import Actions, BehaviorKey, BehaviorSpec, Steps
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.side_channel import SideChannel
from sparring_mock.contract import Contract
from sparring_mock.scene_channels import EnvironmentParameters, StatsRecorder

Entries: TypeAlias = dict[BehaviorKey, Steps]
Heuristic: TypeAlias = Callable[[Sequence[Floats], Bools, np.random.Generator | None], Actions]
"""Answers observations (per sensor [N, *shape]) and masks [N, choices]; without a generator, always alike.
It sees no more than an agent does, so it can also play, and teach in, a Unity scene."""
MAX_AGENTS = 100_000


class GameOptions(pydantic.BaseModel):
    """Base of a game's options, which users set with `--option KEY=VALUE`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Game(ABC):
    """Any number of behaviors and agents. Most games are simpler to write as a `BatchedGame`."""

    Options: ClassVar[type[GameOptions]] = GameOptions
    area_option: ClassVar[str] = "agents"
    """The option that a trainer's `num_areas` sets, as Unity's Training Area Replicator would."""
    default_config: ClassVar[str] = "default"
    painter: ClassVar[type | str | None] = None
    """Its `Painter`. Named as `module:Class`, it is loaded only for drawing."""

    contracts: Mapping[str, Contract]
    """By behavior name; set in `__init__`."""

    def __init__(self, options: Any, seed: int) -> None:
        self.options = options
        self.rng = np.random.default_rng(seed % 2**32)
        self.parameters = EnvironmentParameters()
        self.stats = StatsRecorder()
        self.side_channels: list[SideChannel] = [self.parameters, self.stats]

    @classmethod
    def shipped_configs(cls) -> dict[str, Path]:
        """The trainer configs in the `configs` folder beside the game's module, by name."""
        return {path.stem: path for path in sorted(Path(inspect.getfile(cls)).parent.glob("configs/*.yaml"))}

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """Return a hand-written player of this behavior, if the game has one."""
        return None

    @classmethod
    def heuristic_with(cls, spec: BehaviorSpec, options: Any) -> Heuristic | None:
        """Return the same under the game's options, if any of those is about it."""
        return cls.heuristic(spec)

    def painted(self) -> Game:
        """Return the `BatchedGame` that the painter draws, if this game is built around one."""
        return self

    @abstractmethod
    def start(self) -> Entries:
        """Begin the first episodes. Environment parameters have arrived by now."""

    @abstractmethod
    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Act, and run until there are entries to send. Agents of a missing key act with zeros."""

    @abstractmethod
    def restart_episodes(self) -> None:
        """Begin a new episode for every agent, with no terminal entries, new ids or cleared stacks."""

    def reset(self) -> Entries:
        """Do as Unity does on RESET: the interrupted step runs to its end, with all-zero actions."""
        self.restart_episodes()
        return self.step({})
