"""The bird: its contract, flight, feeding and senses."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import FLAG, SHARE, SIGNED, Bounds, Contract, Sensor
from sparring_mock.game import GameOptions
from sparring_mock.games.hummingbird.contacts import BIRD_RADIUS, SPHERE_CENTRES, Cups, Solids, nearby_plants
from sparring_mock.games.hummingbird.garden import NECTAR_HEIGHT, PETAL_RADIUS, Garden
from sparring_mock.games.hummingbird.generate import generate_island
from sparring_mock.games.hummingbird.geometry import clamp, dot, length, quaternion, rotation
from sparring_mock.games.hummingbird.island import read_island
from sparring_mock.games.hummingbird.rays import RayCaster
from sparring_mock.loading import GameError


def _rays(name: str, per_direction: int) -> Sensor:
    angle = ", Max Ray Degrees to 60" if per_direction else ""
    setup = (
        f"A Ray Perception Sensor 3D named {name}: set Detectable Tags to Untagged and boundary, Rays Per "
        f"Direction to {per_direction}{angle}, Sphere Cast Radius to 0 and Ray Length to 20. "
        "Tag the walls boundary."
    )
    return Sensor(name, (4 * (2 * per_direction + 1),), bounds=(FLAG, FLAG, FLAG, SHARE), setup=setup)


CONTRACT = Contract(
    behavior="Hummingbird",
    sensors=(
        _rays("RayDown", 0),
        _rays("RaysForward", 3),
        _rays("RayUp", 0),
        Sensor("VectorSensor_size10", (10,), bounds=(*[SIGNED] * 9, Bounds(0, 1.1))),
    ),
    actions=ActionSpec(continuous=5),  # force along world x, y and z; pitch; yaw
    decision_period=5,
    max_step=5000,
    rewards=Bounds(-2.5, 0.15),
)

_PHYSICS_STEP = 0.02
_FORCE, _DRAG = 2.0, 2.0
_TURN_PER_STEP = 2.0  # degrees, at full rate
_RATE_CHANGE = 0.04
_MAX_PITCH = 80.0
_BEAK_LENGTH = 0.04
_AREA_DIAMETER = 20.0
_BOUNDARY_REWARD = -0.5
_CONTACT_MARGIN = 0.05  # for the swing of the beak, and for being pushed
_SPAWN_CLEARANCE = 0.05
_SPAWN_TRIES = 100


class Hummingbird(BatchedGame):
    """One bird on each island drinks from as many flowers as it can in 100 seconds."""

    class Options(GameOptions):
        """Options of `hummingbird`."""

        islands: int = Field(64, ge=1, le=10_000, description="the real scene has 8")
        island: int = Field(0, ge=0, description="which generated layout to use")
        layout: Path | None = Field(None, description="a folder with plants.csv and obstacles.csv")

    area_option = "islands"
    painter = "sparring_mock.games.hummingbird.picture:HummingbirdPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.islands)
        if options.layout and "island" in options.model_fields_set:
            raise GameError("The options 'island' and 'layout' both choose the layout. Set only one of them.")
        island = (
            read_island(options.layout.expanduser()) if options.layout else generate_island(options.island)
        )
        self.garden = Garden(island, self.agents)
        self.position, self.velocity = np.zeros((2, self.agents, 3))
        self.pitch: Floats = np.zeros(self.agents)
        self.yaw: Floats = np.zeros(self.agents)
        self.turn_rates = np.zeros((self.agents, 2))  # of pitch and yaw; the game never clears them
        self.target = np.zeros(self.agents, np.int64)
        self._at_boundary = np.zeros(self.agents, np.bool_)
        self._islands = np.arange(self.agents)
        self._rays = RayCaster(self.garden)

    def begin(self, agents: Ints) -> None:
        """Regrow the flowers, and put half of the birds in front of one and the rest anywhere."""
        self.garden.regrow(agents, self.rng)
        self.velocity[agents] = 0
        self._at_boundary[agents] = False
        unplaced, at_flower = agents, self.rng.random(len(agents)) < 0.5
        for _ in range(_SPAWN_TRIES):
            self._place_at_flower(unplaced[at_flower])
            self._place_anywhere(unplaced[~at_flower])
            crowded = self._clearance(unplaced) < _SPAWN_CLEARANCE
            unplaced, at_flower = unplaced[crowded], at_flower[crowded]
            if len(unplaced) == 0:
                break
        forward = rotation(self.pitch[agents], self.yaw[agents])[:, 2]
        self.target[agents] = self.garden.nearest_flowers(
            agents, self.position[agents] + _BEAK_LENGTH * forward
        )

    def _place_at_flower(self, birds: Ints) -> None:
        flowers = self.rng.integers(self.garden.centres.shape[1], size=len(birds))
        axes = self.garden.axes[birds, flowers]
        self.position[birds] = (
            self.garden.centres[birds, flowers] + self.rng.uniform(0.1, 0.2, (len(birds), 1)) * axes
        )
        self.pitch[birds] = np.degrees(np.arcsin(axes[:, 1]))
        self.yaw[birds] = np.degrees(np.arctan2(-axes[:, 0], -axes[:, 2]))

    def _place_anywhere(self, birds: Ints) -> None:
        low, high = (1.2, 2, -np.pi, -60, -180), (2.5, 7, np.pi, 60, 180)
        height, radius, bearing, self.pitch[birds], self.yaw[birds] = self.rng.uniform(
            low, high, (len(birds), 5)
        ).T
        self.position[birds] = np.column_stack([radius * np.sin(bearing), height, radius * np.cos(bearing)])

    def _clearance(self, birds: Ints) -> Floats:
        points, reach = self.position[birds], np.full(len(birds), _SPAWN_CLEARANCE)
        solids = Solids(self.garden, birds, points, reach, nearby_plants(self.garden, points, reach))
        axes = self.garden.axes[birds]
        offsets = points[:, None] - self.garden.centres[birds] - NECTAR_HEIGHT * axes
        heights = dot(offsets, axes)
        beyond_rim = np.maximum(length(offsets - axes * heights[..., None]) - PETAL_RADIUS, 0)
        return np.minimum(solids.clearance(points), np.hypot(heights, beyond_rim).min(axis=1))

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Apply each action on five physics steps. Only the time limit ends an episode."""
        position, velocity = self.position, self.velocity
        thrust = actions.continuous[:, :3].astype(np.float64) * (_FORCE * _PHYSICS_STEP)
        axes = self._steer(actions.continuous[:, 3:])
        forwards = axes[:, :, 2]
        sphere_offsets, tip_offsets = SPHERE_CENTRES @ axes, _BEAK_LENGTH * forwards

        period = CONTRACT.decision_period
        reach = (length(velocity) + period * length(thrust)) * (period * _PHYSICS_STEP) + _CONTACT_MARGIN
        plants = nearby_plants(self.garden, position, reach + BIRD_RADIUS)
        solids = Solids(self.garden, self._islands, position, reach + BIRD_RADIUS, plants)
        cups = Cups(self.garden, position + tip_offsets[0], reach, plants)

        rewards = np.zeros(self.agents)
        for step in range(1, period + 1):
            velocity += thrust
            velocity *= 1 - _DRAG * _PHYSICS_STEP
            position += _PHYSICS_STEP * velocity
            at_boundary = solids.push_out(position, velocity, sphere_offsets[step])
            rewards[at_boundary > self._at_boundary] += _BOUNDARY_REWARD
            self._at_boundary = at_boundary
            sipping = cups.hold(position, velocity, tip_offsets[step])
            if len(sipping):
                birds = cups.birds[sipping]
                rewards[birds] += self._sip(birds, cups.flowers[sipping], forwards[step, birds])
        return rewards, np.zeros(self.agents, np.bool_)

    def _steer(self, wanted_rates: Floats) -> Floats:
        """Turn for a whole decision, since contacts never rotate a bird.

        Return its axes [6, islands, 3, 3], before the first physics step and after each.
        """
        most_change = _RATE_CHANGE * np.arange(1, CONTRACT.decision_period + 1)[:, None, None]
        rates = self.turn_rates + clamp(wanted_rates - self.turn_rates, -most_change, most_change)
        pitches: list[Floats] = [self.pitch]
        yaws: list[Floats] = [self.yaw]
        for turn in _TURN_PER_STEP * rates:
            pitches.append(clamp(pitches[-1] + turn[:, 0], -_MAX_PITCH, _MAX_PITCH))
            yaws.append(yaws[-1] % 360 + turn[:, 1])
        self.turn_rates, self.pitch, self.yaw = rates[-1], pitches[-1], yaws[-1]
        return rotation(np.array(pitches), np.array(yaws))

    def _sip(self, birds: Ints, flowers: Ints, forwards: Floats) -> Floats:
        # The game scores the aim against the target, even when the bird drinks from another flower.
        aim = clamp(-dot(self.garden.axes[birds, self.target[birds]], forwards), 0, 1)
        self.garden.sips_left[birds, flowers] -= 1
        dry = (self.garden.sips_left[birds, flowers] == 0).nonzero()[0]
        if len(dry):
            tips = self.position[birds[dry]] + _BEAK_LENGTH * forwards[dry]
            self.target[birds[dry]] = self.garden.nearest_flowers(birds[dry], tips)
        return 0.01 + 0.02 * aim

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Three ray sensors, then the rotation and the bird's bearing on its target flower."""
        pitch, yaw, position, target = (
            self.pitch[agents],
            self.yaw[agents],
            self.position[agents],
            self.target[agents],
        )
        axes = rotation(pitch, yaw)
        rays = self._rays.cast(agents, position, axes)

        forward, opening = axes[:, 2], self.garden.axes[agents, target]
        to_flower = self.garden.centres[agents, target] - position - _BEAK_LENGTH * forward
        distance = length(to_flower)
        way = to_flower / distance[:, None]
        vector = np.column_stack(
            [
                quaternion(pitch, yaw),
                way,
                -dot(opening, way),
                -dot(opening, forward),
                distance / _AREA_DIAMETER,
            ]
        )
        return rays[:, 0], rays[:, 1:8].reshape(len(agents), -1), rays[:, 8], vector
