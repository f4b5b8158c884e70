"""`basic`: a small prize that is near, and a large one that is far."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import FLAG, Bounds, Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions

CELLS, START = 20, 10
PRIZES = np.zeros(CELLS)
PRIZES[[7, 17]] = 0.1, 1
_STEP_COST = 0.01
_MOVES = np.array([0, -1, 1])

CONTRACT = Contract(
    "Basic",
    (Sensor("Basic", (CELLS,), bounds=(FLAG,)),),
    ActionSpec(branches=(3,)),
    rewards=Bounds(-_STEP_COST, 1),
)


class Basic(BatchedGame):
    """The agent sees which cell of a row it is on, and stays or steps left or right."""

    class Options(GameOptions):
        """Options of `basic`."""

        agents: int = Field(1, ge=1, le=MAX_AGENTS)

    painter = "sparring_mock.games.unity_examples.pictures:BasicPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.cell = np.full(self.agents, START)

    def begin(self, agents: Ints) -> None:
        """Go back to the middle."""
        self.cell[agents] = START

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Either prize ends the episode."""
        self.cell = np.clip(self.cell + _MOVES[actions.discrete[:, 0]], 0, CELLS - 1)
        prizes = PRIZES[self.cell]
        return prizes - _STEP_COST, prizes > 0

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """One-hot."""
        return [(self.cell[agents, None] == np.arange(CELLS)).astype(np.float32)]
