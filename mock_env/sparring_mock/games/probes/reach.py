"""`reach`: a near-free game, so that a benchmark measures the trainer and not the game."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions

CONTRACT = Contract("Reach", (Sensor("VectorSensor_size8", (8,)),), ActionSpec(continuous=2), max_step=100)
EDGE = 2.0


class Reach(BatchedGame):
    """Push a puck to a target and hold it there, for up to 0.1 a step. Leaving the table costs 1.

    The environment parameter `spread` (default 1) is how far from the middle targets lie.
    """

    class Options(GameOptions):
        """Options of `reach`."""

        agents: int = Field(12, ge=1, le=MAX_AGENTS)

    painter = "sparring_mock.games.probes.pictures:ReachPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.position, self._velocity, self.target = np.zeros((3, self.agents, 2))

    def begin(self, agents: Ints) -> None:
        """Put the puck at rest in the middle."""
        self.position[agents] = self._velocity[agents] = 0
        self.target[agents] = self.parameters.get("spread", 1) * self.rng.uniform(-1, 1, (len(agents), 2))

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Apply the push."""
        self._velocity += 0.3 * actions.continuous - 0.1 * self._velocity
        self.position += 0.1 * self._velocity
        fell = np.abs(self.position).max(axis=1) > EDGE
        distance = np.hypot(*(self.target - self.position).T)
        return np.where(fell, -1.0, 0.1 * np.exp(-2 * distance)), fell

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Position, velocity, target, and the way to it."""
        parts = self.position, self._velocity, self.target, self.target - self.position
        return [np.concatenate(parts, axis=1)[agents]]
