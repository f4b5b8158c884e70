"""Drive through as many checkpoints as a minute allows, without touching a wall."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import SHARE, SIGNED, Bounds, Contract, Sensor
from sparring_mock.game import GameOptions, Heuristic
from sparring_mock.games.kart.track import (
    HALF_WIDTH,
    SECTIONS,
    SECTIONS_PER_CHECKPOINT,
    START_WAYS,
    STARTS,
    WALLS,
    WAYS,
    pairs,
)
from sparring_mock.ray_sensor import RaySensor

CHECKPOINT_REWARD, CRASH_REWARD = 1.0, -5.0
RAYS = RaySensor(
    detectable_tags=["wall"], rays_per_direction=4, max_ray_degrees=80, sphere_cast_radius=0, ray_length=30
)
CONTRACT = Contract(
    "Kart",
    (RAYS.sensor, Sensor("VectorSensor_size4", (4,), bounds=(SHARE, SIGNED, SIGNED, SHARE))),
    ActionSpec(continuous=2, branches=(3,)),  # steering and throttle; nothing, brake or boost
    decision_period=5,
    max_step=3000,
    rewards=Bounds(CRASH_REWARD, CHECKPOINT_REWARD),
)
NOTHING, BRAKE, BOOST = range(3)
TOP_SPEED = 30.0  # m/s; the engine alone reaches 20
KART_RADIUS = 0.8

_SECONDS = 0.1  # of one decision
_ENGINE, _BRAKING, _BOOSTING, _GRIP = 10.0, 15.0, 8.0, 15.0  # m/s²
_DRAG = 0.5
_TURNING_RADIUS = 5.0
_BOOST_USE, _RECHARGE = _SECONDS / 2, _SECONDS / 10  # a full charge lasts 2 s, and takes 10 s to come back
_SPAWN_OFFSET, _SPAWN_DEGREES = 2.0, 20.0


def follow_the_open_road(
    observations: Sequence[Floats], allowed: Bools, rng: np.random.Generator | None
) -> Actions:
    """Steer toward the longer rays, and keep to a speed that suits the room ahead."""
    rays, vector = observations
    room, speed = rays[:, 2::3] * RAYS.ray_length, vector[:, 0] * TOP_SPEED
    steering = room**2 @ RAYS.angles / (room**2).sum(axis=1) / 12
    spare_speed = np.sqrt(18 * room[:, 0]) - speed
    choices = np.select([spare_speed < -1, spare_speed > 2], [BRAKE, BOOST], NOTHING)
    continuous = np.clip(np.stack([steering, spare_speed], axis=1), -1, 1)
    return Actions(continuous.astype(np.float32), choices[:, None].astype(np.int64))


class Kart(BatchedGame):
    """Each checkpoint in turn earns 1. Touching a wall costs 5, and ends the episode."""

    class Options(GameOptions):
        """Options of `kart`."""

        agents: int = Field(16, ge=1, le=10_000)

    painter = "sparring_mock.games.kart.picture:KartPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.position: Array = np.zeros(self.agents, np.complex128)
        self.heading = np.zeros(self.agents)  # radians, anticlockwise from +x
        self.speed, self.charge = np.zeros((2, self.agents))
        # Both count sections, and go on counting over laps.
        self.section, self.next_checkpoint = np.zeros((2, self.agents), np.int64)

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """Steer toward the open road, and brake for bends."""
        return None if spec.changes_since(CONTRACT.spec) else follow_the_open_road

    def begin(self, agents: Ints) -> None:
        """Stand at any checkpoint, roughly in the middle and roughly facing along the track."""
        section = SECTIONS_PER_CHECKPOINT * self.rng.integers(
            SECTIONS // SECTIONS_PER_CHECKPOINT, size=len(agents)
        )
        offset, turn = self.rng.uniform(-1, 1, (2, len(agents)))
        self.position[agents] = STARTS[section] + 1j * START_WAYS[section] * _SPAWN_OFFSET * offset
        self.heading[agents] = np.angle(START_WAYS[section]) + np.radians(_SPAWN_DEGREES) * turn
        self.speed[agents], self.charge[agents] = 0, 1
        self.section[agents], self.next_checkpoint[agents] = section, section + SECTIONS_PER_CHECKPOINT

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Drive along an arc, which the tyres' grip widens at speed."""
        steering, throttle = np.minimum(np.maximum(actions.continuous, -1), 1).T
        choices = actions.discrete[:, 0]
        boosts = (choices == BOOST) & (self.charge >= _BOOST_USE)
        self.charge = np.minimum(self.charge + np.where(boosts, -_BOOST_USE, _RECHARGE), 1)
        push = _ENGINE / 2 * (throttle + 1) + _BOOSTING * boosts - _BRAKING * (choices == BRAKE)
        speed = np.maximum((1 - _SECONDS * _DRAG) * self.speed + _SECONDS * push, 0)
        self.speed = speed = np.minimum(speed, TOP_SPEED)

        travel = _SECONDS * speed
        turn = steering * travel / np.maximum(_TURNING_RADIUS, speed * speed / _GRIP)
        self.position += travel * np.exp(1j * (self.heading - turn / 2))
        self.heading -= turn

        # No section is so short that a kart crosses it in one decision.
        self.section += self._seen_from(self.section + 1, START_WAYS).real >= 0
        self.section -= self._seen_from(self.section, START_WAYS).real < 0
        crashed = np.abs(self._seen_from(self.section, WAYS).imag) > HALF_WIDTH - KART_RADIUS
        passed = self.section >= self.next_checkpoint
        self.next_checkpoint += SECTIONS_PER_CHECKPOINT * passed
        return np.where(crashed, CRASH_REWARD, CHECKPOINT_REWARD * passed), crashed

    def _seen_from(self, sections: Ints, ways: Array) -> Array:
        """Return each kart's place from the start of a section: metres ahead + i metres to the left."""
        return (self.position - STARTS.take(sections, mode="wrap")) / ways.take(sections, mode="wrap")

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The rays; then speed, the way to the next checkpoint (right, forward), and the boost left."""
        rows = self.rows(agents)
        position, heading = self.position[rows], self.heading[rows]
        to_checkpoint = STARTS.take(self.next_checkpoint[rows], mode="wrap") - position
        bearing = heading - np.arctan2(to_checkpoint.imag, to_checkpoint.real)
        vector = np.array([self.speed[rows] / TOP_SPEED, np.sin(bearing), np.cos(bearing), self.charge[rows]])
        return [RAYS.cast(pairs(position), 90 - np.degrees(heading), WALLS), vector.T]
