"""`cliff`: the cliff walk of Sutton and Barto (example 6.6), whose best return is known."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions

CONTRACT = Contract("Cliff", (Sensor("VectorSensor_size2", (2,)),), ActionSpec(branches=(4,)), max_step=100)
SIZE = np.array([12, 4])
_MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])  # up, right, down, left


class Cliff(BatchedGame):
    """Walk from (0, 0) to (11, 0), at -1 a step. A step between them costs 100 and leads back to the start.

    The best return is -13, along the very edge. Moves off the grid are masked.
    """

    class Options(GameOptions):
        """Options of `cliff`."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)

    painter = "sparring_mock.games.probes.pictures:CliffPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.position = np.zeros((self.agents, 2), np.int64)

    def begin(self, agents: Ints) -> None:
        """Go to the start."""
        self.position[agents] = 0

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Take the step."""
        self.position = np.clip(self.position + _MOVES[actions.discrete[:, 0]], 0, SIZE - 1)
        x, y = self.position.T
        arrived = (y == 0) & (x == SIZE[0] - 1)
        fell = (y == 0) & (x > 0) & ~arrived
        self.position[fell] = 0
        return np.where(fell, -100.0, -1.0), arrived

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """x and y, as whole numbers."""
        return [self.position[agents].astype(np.float32)]

    def allowed(self, agents: Ints) -> Bools:
        """The moves that stay on the grid."""
        targets = self.position[agents, None] + _MOVES
        return ((targets >= 0) & (targets < SIZE)).all(axis=2)
