"""`endure`: won only by a trainer that tells a time limit from a death."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions

CONTRACT = Contract("Endure", (Sensor("VectorSensor_size1", (1,)),), ActionSpec(branches=(2,)), max_step=1)


class Endure(BatchedGame):
    """Stay (action 0) for 0.5, or leave for 1 and end the episode. The time limit is one step.

    Staying is worth 0.5 / (1 - gamma) if the limit is bootstrapped, and less than leaving if it is not.
    """

    class Options(GameOptions):
        """Options of `endure`."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)
        deadly_limit: bool = Field(False, description="report the time limit as a real end")

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)

    def begin(self, agents: Ints) -> None:
        """There is no state to reset."""

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Pay for the choice."""
        leaves = actions.discrete[:, 0] == 1
        return np.where(leaves, 1.0, 0.5), leaves | self.options.deadly_limit

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Always the same."""
        return [np.ones((len(agents), 1))]
