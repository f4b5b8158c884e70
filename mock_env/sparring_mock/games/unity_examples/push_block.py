"""`push-block`: push a block to the goal."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_mock.contract import Bounds, Contract
from sparring_mock.game import GameOptions
from sparring_mock.games.unity_examples.arena import GRAVITY, Arena, Body
from sparring_mock.games.unity_examples.cube import CubeGame
from sparring_mock.ray_sensor import RaySensor

HIGH_RAYS, LOW_RAYS = (
    RaySensor(
        name, detectable_tags=("block", "goal", "wall"), max_ray_degrees=90, ray_length=12, stacked_raycasts=3
    )
    for name in ("OffsetRayPerceptionSensor", "RayPerceptionSensor")
)
CONTRACT = Contract(
    "PushBlock",
    (HIGH_RAYS.sensor, LOW_RAYS.sensor),
    ActionSpec(branches=(7,)),
    decision_period=5,
    max_step=5000,
    rewards=Bounds(-0.001, 5),
)

_BLOCK, _GOAL, _WALLS = 1, 2, slice(3, None)
_BODIES = (
    Body("agent", 1 + 1j, mass=10, drag=4),
    Body("block", 2 + 2j, mass=10),
    Body("goal", 25 + 4.3j, -10.5j),
    *(Body("wall", 1 + 27j, 13 * side) for side in (-1, 1)),
    *(Body("wall", 27 + 1j, 13j * side) for side in (-1, 1)),
)
_CLEARANCE = 2.5  # that Unity's spawning leaves around a point
_WIDEST_GAP = 5.5  # for a wider one there might be no room


class PushBlock(CubeGame):
    """The block touching the goal earns 5, and ends the episode."""

    class Options(GameOptions):
        """Options of `push-block`."""

        agents: int = Field(32, ge=1, le=10_000)

    painter = "sparring_mock.games.unity_examples.pictures:PushBlockPainter"
    run_speed, turn_speed = 3, 200

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, Arena(options.agents, _BODIES, passes=3))

    def begin(self, agents: Ints) -> None:
        """Drop block and agent in the middle of the arena, apart."""
        arena, get = self.arena, self.parameters.get
        for agent in agents:
            arena.gravity[agent] = get("gravity", 2.5 * GRAVITY)
            # Unity's recording shows no friction at 0. Other values are doubled, as on any box.
            arena.static_friction[agent] = 2 * get("static_friction", 0)
            arena.dynamic_friction[agent] = 2 * get("dynamic_friction", 0)
            arena.half_size[agent, _BLOCK] = abs(get("block_scale", 2)) * (0.5 + 0.5j)
            arena.drag[agent, _BLOCK] = get("block_drag", 0.5)
        arena.place(agents, _BLOCK, self._spawn_points(len(agents)), height=0.625)
        while len(agents):
            self.drop(agents, points := self._spawn_points(len(agents)), height=0.5)
            offsets = points - arena.position[agents, _BLOCK]
            gaps = np.minimum(_CLEARANCE + arena.half_size[agents, _BLOCK].real, _WIDEST_GAP)
            agents = agents[np.maximum(abs(offsets.real), abs(offsets.imag)) < gaps]

    def _spawn_points(self, count: int) -> Array:
        """Within 6.25 m of the middle, and clear of the goal."""
        return self.scatter(count, 6.25 + 6.05j) + 0.2j

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Walk, turn or strafe."""
        scored = self.walk(actions)[:, _BLOCK, _GOAL]
        return 5 * scored - self.time_cost, scored

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The high rays pass over block and goal, and graze the top of a wall with the sphere's underside."""
        distances = LOW_RAYS.distances(*self.pose(agents), self.arena.colliders(agents))
        grazes = distances[..., _WALLS] + HIGH_RAYS.sphere_cast_radius
        return [HIGH_RAYS.read(grazes, self.arena.tags[_WALLS]), LOW_RAYS.read(distances, self.arena.tags)]
