"""`xor`: the smallest task that needs a hidden layer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions

CONTRACT = Contract("Xor", (Sensor("VectorSensor_size2", (2,)),), ActionSpec(branches=(2,)))
_PAIRS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


class Xor(BatchedGame):
    """Say whether two bits differ, for 0.25. An episode asks about each pair once, from a random first."""

    class Options(GameOptions):
        """Options of `xor`."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self._first, self._answered = np.zeros((2, self.agents), np.int64)

    def begin(self, agents: Ints) -> None:
        """Choose the first pair."""
        self._first[agents], self._answered[agents] = self.rng.integers(len(_PAIRS), size=len(agents)), 0

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Score the answer."""
        first, second = self.observe(self._ids)[0].T
        self._answered += 1
        return (actions.discrete[:, 0] == (first != second)) / len(_PAIRS), self._answered == len(_PAIRS)

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The two bits."""
        return [_PAIRS[(self._first[agents] + self._answered[agents]) % len(_PAIRS)]]
