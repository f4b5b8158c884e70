"""Push a cart left or right to keep its pole up."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions, Heuristic

CONTRACT = Contract(
    "CartPole", (Sensor("VectorSensor_size4", (4,)),), ActionSpec(branches=(2,)), max_step=500
)
MAX_OFFSET, MAX_TILT = 2.4, math.radians(12)
HALF_LENGTH = 0.5
_POLE_MASS, _TOTAL_MASS = 0.1, 1.1
# As arrays, because NumPy converts a float anew in each operation.
_GRAVITY, _TIME_STEP, _POLE_SHARE, _INERTIA, _EDGE, _TIPPING = (
    np.array(each, np.float32)
    for each in (9.8, 0.02, _POLE_MASS * HALF_LENGTH / _TOTAL_MASS, HALF_LENGTH * 4 / 3, MAX_OFFSET, MAX_TILT)
)
_PUSHES = np.array([-10 / _TOTAL_MASS, 10 / _TOTAL_MASS], np.float32)


def push_under_the_pole(
    observations: Sequence[Floats], allowed: Bools, rng: np.random.Generator | None
) -> Actions:
    """Push the way that the pole is about to lean, with a slight pull toward the middle."""
    (state,) = observations
    return Actions(state[:, :0], (state @ [0.02, 0.1, 1, 0.4] > 0)[:, None].astype(np.int64))


class CartPole(BatchedGame):
    """Each step earns 1. The episode ends when the pole passes 12 degrees, or the cart 2.4 metres."""

    class Options(GameOptions):
        """Options of `cartpole`."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)

    painter = "sparring_mock.games.cartpole.picture:CartPolePainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.state = np.zeros((4, self.agents), np.float32)  # offset, its rate, tilt, its rate
        self._parts = tuple(self.state)
        self._rewards = np.ones(self.agents, np.float32)

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """A linear controller."""
        return None if spec.changes_since(CONTRACT.spec) else push_under_the_pole

    def begin(self, agents: Ints) -> None:
        """Start nearly upright, and nearly at rest."""
        self.state[:, agents] = 0.1 * self.rng.random((4, len(agents))) - 0.05

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Take one step of Euler's method."""
        offset, speed, tilt, spin = self._parts
        sin, cos = np.sin(tilt), np.cos(tilt)
        push = _PUSHES.take(actions.discrete[:, 0]) + _POLE_SHARE * spin * spin * sin
        swing = (_GRAVITY * sin - cos * push) / (_INERTIA - _POLE_SHARE * cos * cos)
        offset += _TIME_STEP * speed
        tilt += _TIME_STEP * spin
        speed += _TIME_STEP * (push - _POLE_SHARE * swing * cos)
        spin += _TIME_STEP * swing
        return self._rewards, (np.abs(offset) > _EDGE) | (np.abs(tilt) > _TIPPING)

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The whole state."""
        return [(self.state if agents is self._ids else self.state.take(agents, axis=1)).T]
