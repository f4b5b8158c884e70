"""`pyramids`: press a switch, find the pyramid that appears, knock it over, and touch its gold brick."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.colliders import Colliders
from sparring_mock.contract import FLAG, Bounds, Contract, Sensor
from sparring_mock.game import GameOptions
from sparring_mock.games.unity_examples.arena import AWAY, Arena, Body, to_world
from sparring_mock.games.unity_examples.cube import AGENT, CubeGame
from sparring_mock.ray_sensor import RaySensor

_TAGS = "block", "wall", "goal", "switchOff", "switchOn", "stone"
RAYS = tuple(
    RaySensor(f"RayPerceptionSensor{suffix}", detectable_tags=_TAGS, max_ray_degrees=degrees, ray_length=35)
    for suffix, degrees in (("", 70), ("1", 65), ("2", 75))
)
_SLOPES = 0, 5 / 35, 10 / 35  # by how much each sensor's rays climb
CONTRACT = Contract(
    "Pyramids",
    (
        *(rays.sensor for rays in RAYS),
        Sensor("VectorSensor_size4", (4,), bounds=(FLAG, *[Bounds(-50, 50)] * 3)),
    ),
    ActionSpec(branches=(5,)),
    decision_period=5,
    max_step=5000,
    rewards=Bounds(-0.001, 2),
)

_ROOMS = 30 * (np.arange(9) % 3 - 1 + 1j * (np.arange(9) // 3 - 1))
_CENTRE = 0.43 + 0.78j  # of a pyramid, from where it is put
_RING = 1.2 * np.array([x + 1j * z for x in (-1.5, -0.5, 0.5, 1.5) for z in (-1.5, -0.5, 0.5, 1.5)])
_RING = _RING[abs(_RING) > 1]  # the 12 bricks of the lowest tier
_TIERS = (3.55, 2), (2.2, 3)  # the width and top of those above it
_CORNERS = [x + 1j * z for x in (-1, 1) for z in (-1, 1)]

_GOLD, _BRICKS, _SWITCH_OFF, _SWITCH_ON, _STONES = 1, slice(2, 14), 14, 15, slice(16, 22)
_BODIES_AND_TOPS = (
    (Body("agent", 1 + 1j, mass=25, drag=2), 1),
    (Body("goal", 2 + 2j, mass=2), 2),
    *[(Body("block", 1 + 1j, mass=4), 1)] * len(_RING),  # each also stands for a brick that lay on it
    (Body("switchOff", 4 + 4j, mass=1, is_pinned=True), 4),
    (Body("switchOn", 4 + 4j, mass=1, is_pinned=True), 4),
    *[(Body("stone", 4.6 + 4.6j), 1)] * 6,
    *((Body("wall", 2 + 103j, 50.5 * side), 5) for side in (-1, 1)),
    *((Body("wall", 103 + 2j, 50.35j * side), 5) for side in (-1, 1)),
    *((Body("wall", size, 16.56 * at), 4.5) for at in _CORNERS for size in (15 + 1j, 1 + 15j)),
    *((Body("wall", 14.5 + 1j, 42.25 * at.real + 16.5j * at.imag), 4.5) for at in _CORNERS),
    *((Body("wall", 1 + 14.5j, 16.5 * at.real + 42.25j * at.imag), 4.5) for at in _CORNERS),
)
_BODIES = [body for body, _ in _BODIES_AND_TOPS]
_TOPS = np.array([top for _, top in _BODIES_AND_TOPS] + [top for _, top in _TIERS for _ in range(7)])
_GOLD_HEIGHT = 4
_TUMBLE = 4 + 4j  # the most speed that a piece of a falling pyramid gets, in m/s


class Pyramids(CubeGame):
    """The gold brick earns 2, and ends the episode. Stone pyramids never move."""

    class Options(GameOptions):
        """Options of `pyramids`."""

        agents: int = Field(16, ge=1, le=2_000)

    painter = "sparring_mock.games.unity_examples.pictures:PyramidsPainter"
    run_speed, turn_speed = 2, 200

    def __init__(self, options: Options, seed: int) -> None:
        arena = Arena(options.agents, _BODIES, meet=lambda a, b: a.tag == "agent" or b.tag == "wall")
        super().__init__(options, seed, CONTRACT, arena)
        self.is_on, self.is_standing = np.zeros((2, self.agents), np.bool_)
        self.site = np.zeros(self.agents, np.complex128)
        """Where the switch makes the brick pyramid appear."""

    def begin(self, agents: Ints) -> None:
        """Give each of the nine rooms one of: the agent, the switch, the site, and six stone pyramids."""
        arena, rooms = self.arena, self.rng.permuted(np.tile(_ROOMS, (len(agents), 1)), axis=1)
        points = rooms + self.scatter(rooms.shape, 11.9 + 11.9j)
        self.drop(agents, points[:, 0], height=1.5)
        arena.place(agents, slice(_GOLD, _STONES.start), AWAY)
        arena.place(agents, _SWITCH_OFF, points[:, 1])
        self.site[agents] = points[:, 2] + _CENTRE
        arena.place(agents, _STONES, points[:, 3:] + _CENTRE)
        self.is_on[agents] = self.is_standing[agents] = False

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Walk or turn. A pyramid falls apart at the first touch."""
        arena, touched = self.arena, self.walk(actions)[:, AGENT]
        if len(pressed := touched[:, _SWITCH_OFF].nonzero()[0]):
            arena.place(pressed, _SWITCH_ON, arena.position[pressed, _SWITCH_OFF])
            arena.place(pressed, _SWITCH_OFF, AWAY)
            arena.place(pressed, _BRICKS, self.site[pressed, None] + _RING)
            self.is_on[pressed] = self.is_standing[pressed] = True
        standing = self.is_standing.nonzero()[0]
        arena.place(standing, _GOLD, self.site[standing], _GOLD_HEIGHT)
        if len(toppled := standing[touched[standing, _BRICKS].any(axis=1)]):
            arena.velocity[toppled, _GOLD : _BRICKS.stop] += self.scatter((len(toppled), 13), _TUMBLE)
            self.is_standing[toppled] = False
        found = touched[:, _GOLD]
        return np.where(found, 2, -self.time_cost), found

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Three fans of rays, of which two climb. Then the switch, and the velocity in the agent's frame."""
        arena, (positions, yaws) = self.arena, self.pose(agents)
        colliders = arena.colliders(agents)
        bricks = np.where(self.is_standing[agents], self.site[agents], AWAY)
        centres = np.column_stack([bricks.real, bricks.imag])[:, None]
        for width, _ in _TIERS:
            colliders += Colliders.boxes("block", centres, width)
            colliders += Colliders.boxes("stone", colliders.table[:, _STONES, :2], width)
        gold_height, seen = arena.height[agents, _GOLD, None], []
        for rays, slope in zip(RAYS, _SLOPES, strict=True):
            distances = rays.distances(positions, yaws, colliders)
            # The underside of a ray's sphere starts on the ground, and the sphere is 1 m high.
            under = slope * np.minimum(distances, rays.ray_length)
            above_gold = under[..., _GOLD] - gold_height
            misses = under > _TOPS
            misses[..., _GOLD] = (above_gold > _TOPS[_GOLD]) | (above_gold < -1)
            distances[misses] = np.inf
            seen.append(rays.read(distances, colliders.tags))
        own = arena.velocity[agents, AGENT] / to_world(yaws)
        vector = self.is_on[agents], own.real, arena.vertical_speed[agents, AGENT], own.imag
        return [*seen, np.column_stack(vector)]
