"""Games with large observations and no work to do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring_bridge import Actions, ActionSpec, SensorKind
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock import BatchedGame, Contract, GameOptions, Sensor


class Cameras(BatchedGame):
    """Each agent has a camera of 84 × 84 pixels, which shows noise."""

    sensor = Sensor("Camera", (3, 84, 84), SensorKind.IMAGE)

    class Options(GameOptions):
        """The number of agents."""

        agents: int = 64

    def __init__(self, options: Options, seed: int) -> None:
        contract = Contract("Large", (self.sensor,), ActionSpec(2), max_step=1000)
        super().__init__(options, seed, contract, options.agents)

    def begin(self, agents: Ints) -> None:
        """There is nothing to reset."""

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Reward the first action."""
        return actions.continuous[:, 0], np.zeros(len(actions.continuous), np.bool_)

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Return whole byte values, as a camera gives."""
        return [
            self.rng.integers(256, size=(len(agents), *self.sensor.frame_shape), dtype=np.uint8)
            / np.float32(255)
        ]


class Vectors(Cameras):
    """Each agent has 2,000 observations."""

    sensor = Sensor("Vector", (2000,))
