"""The cube that walks in PushBlock, Hallway and Pyramids."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract
from sparring_mock.game import GameOptions
from sparring_mock.games.unity_examples.arena import TIME_STEP, Arena, as_points, to_world

AGENT = 0
"""Its place among an arena's bodies."""
# For each action: nothing, forward, back, turn right, turn left, strafe left, strafe right.
_MOVES = np.array([0, 1j, -1j, 0, 0, -0.75, 0.75])
_TURNS = np.array([0, 0, 0, 1, -1, 0, 0])


class CubeGame(BatchedGame):
    """Each agent is a cube of 1 m, alone in its copy of an arena."""

    run_speed: ClassVar[float]
    """In m/s, added on every physics step."""
    turn_speed: ClassVar[float]
    """In degrees a second."""

    def __init__(self, options: GameOptions, seed: int, contract: Contract, arena: Arena) -> None:
        super().__init__(options, seed, contract, len(arena.position))
        self.arena, self.yaw = arena, np.zeros(self.agents)
        self.time_cost = contract.decision_period / contract.max_step
        """Of one decision: each physics step costs 1 / Max Step."""

    def scatter(self, shape: int | tuple[int, ...], reach: complex) -> Array:
        """Return points at random, up to `reach` from 0 along x and z."""
        x, z = self.rng.uniform(-1, 1, shape), self.rng.uniform(-1, 1, shape)
        return x * reach.real + 1j * z * reach.imag

    def drop(self, agents: Ints, position: Array, height: float) -> None:
        """Start these agents above the ground, facing any way."""
        self.arena.place(agents, AGENT, position, height)
        self.yaw[agents] = self.rng.uniform(0, 360, len(agents))
        self.arena.axis[agents, AGENT] = to_world(self.yaw[agents])

    def walk(self, actions: Actions) -> Bools:
        """Repeat the action on each physics step of a decision. Return what `Arena.step` gave on any."""
        arena, choices, touches = self.arena, actions.discrete[:, 0], []
        moves, turns = self.run_speed * _MOVES[choices], self.turn_speed * TIME_STEP * _TURNS[choices]
        heading = to_world(self.yaw)
        for _ in range(self.contract.decision_period):
            arena.velocity[:, AGENT] += moves * heading
            self.yaw += turns
            arena.axis[:, AGENT] = heading = to_world(self.yaw)
            touches.append(arena.step())
        return np.logical_or.reduce(touches)

    def pose(self, agents: Ints) -> tuple[Floats, Floats]:
        """Return positions [agents, 2] and yaws [agents], as a `RaySensor` takes them."""
        return as_points(self.arena.position[agents, AGENT]), self.yaw[agents]
