"""`lock`: a reward that chance never finds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions, Heuristic

_CODE = np.array([2, 0, 3, 1, 1, 3, 0, 2, 3, 0])
CONTRACT = Contract(
    "Lock", (Sensor("VectorSensor_size11", (len(_CODE) + 1,)),), ActionSpec(0, (4,)), max_step=16
)


class Lock(BatchedGame):
    """Press 10 of 4 buttons in the right order, for 1. A wrong one starts the code again.

    Random presses open it in about one episode of 200,000, so it needs curiosity or a demonstration.
    """

    class Options(GameOptions):
        """Options of `lock`."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)

    default_config = "rnd"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self._right = np.zeros(self.agents, np.int64)

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """Knows the code."""
        if spec.changes_since(CONTRACT.spec):
            return None
        return lambda seen, allowed, rng: Actions(seen[0][:, :0], _CODE[seen[0][:, :-1].argmax(axis=1), None])

    def begin(self, agents: Ints) -> None:
        """Close the lock."""
        self._right[agents] = 0

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Press."""
        self._right = (self._right + 1) * (actions.discrete[:, 0] == _CODE[self._right])
        is_open = self._right == len(_CODE)
        return is_open.astype(np.float32), is_open

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """How many presses are right so far, one-hot."""
        return [np.eye(len(_CODE) + 1)[self._right[agents]]]
