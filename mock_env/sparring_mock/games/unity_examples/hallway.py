"""`hallway`: see a symbol, remember it, and walk to the goal that has the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.side_channel.built_in import Aggregation
from sparring_mock.contract import SHARE, Bounds, Contract, Sensor
from sparring_mock.game import GameOptions
from sparring_mock.games.unity_examples.arena import AWAY, GRAVITY, Arena, Body
from sparring_mock.games.unity_examples.cube import AGENT, CubeGame
from sparring_mock.ray_sensor import RaySensor

RAYS = RaySensor(
    detectable_tags=("symbol_O_Goal", "symbol_X_Goal", "symbol_O", "symbol_X", "wall"),
    rays_per_direction=2,
    ray_length=12,
    stacked_raycasts=3,
)
CONTRACT = Contract(
    "Hallway",
    (RAYS.sensor, Sensor("VectorSensor_size1", (1,), stack=3, bounds=(SHARE,))),
    ActionSpec(branches=(5,)),
    decision_period=6,
    max_step=3000,
    rewards=Bounds(-0.1, 1),
)

_GOALS, _SIGNS, _SYMBOLS = slice(1, 3), slice(3, 5), slice(5, 7)  # each has O, then X
_BODIES = (
    Body("agent", 1 + 1j, mass=25, drag=2),
    *(Body(f"symbol_{letter}_Goal", 4 + 4j) for letter in "OX"),
    *(Body(f"symbol_{letter}_Goal", 4.08 + 1.14j) for letter in "OX"),
    *(Body(f"symbol_{letter}", 4 + 1j) for letter in "OX"),
    *(Body("wall", 1 + 51j, 10 * side) for side in (-1, 1)),
    *(Body("wall", 21 + 1j, 25.25j * side) for side in (-1, 1)),
)
_GOAL_INSET = 0.28  # a goal is only 5 cm high, so a ray's sphere gets this much nearer before it touches


class Hallway(CubeGame):
    """The right goal earns 1, and the wrong one -0.1. Either ends the episode."""

    class Options(GameOptions):
        """Options of `hallway`."""

        agents: int = Field(16, ge=1, le=10_000)

    painter = "sparring_mock.games.unity_examples.pictures:HallwayPainter"
    run_speed, turn_speed = 1.5, 150

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, Arena(options.agents, _BODIES))
        self.is_shown = np.zeros((self.agents, 2), np.bool_)
        """Of the symbols O and X."""

    def begin(self, agents: Ints) -> None:
        """Show one symbol in the middle of the hall, and put the goals at its far end, either way round."""
        arena, count = self.arena, len(agents)
        for agent in agents:
            arena.gravity[agent] = self.parameters.get("gravity", 2 * GRAVITY)
        self.is_shown[agents] = is_shown = self.rng.integers(2, size=(count, 1)) == (0, 1)
        arena.place(agents, _SYMBOLS, np.where(is_shown, self.scatter((count, 1), 3 + 5j), AWAY))
        goals = self.rng.choice((-1, 1), (count, 1)) * (7, -7) + 22.29j
        arena.place(agents, _GOALS, goals)
        arena.place(agents, _SIGNS, goals + 2.5j)
        self.drop(agents, self.scatter(count, 3 + 5j) - 15j, height=0.5)

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Walk or turn. A goal's reward replaces that decision's cost."""
        touched = self.walk(actions)[:, AGENT, _GOALS]
        ended, is_right = np.any([touched, touched & self.is_shown], axis=2)
        if ended.any():
            self.stats.add("Goal/Correct", is_right.sum(), Aggregation.SUM)
            self.stats.add("Goal/Wrong", (ended & ~is_right).sum(), Aggregation.SUM)
        return np.where(is_right, 1, np.where(ended, -0.1, -self.time_cost)), ended

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The rays, and the share of the time limit that has passed."""
        colliders = self.arena.colliders(agents)
        colliders.table[:, _GOALS, 4:6] -= _GOAL_INSET
        return [
            RAYS.cast(*self.pose(agents), colliders),
            self._physics_steps[agents, None] / CONTRACT.max_step,
        ]
