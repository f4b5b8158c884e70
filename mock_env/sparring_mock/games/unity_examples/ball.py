"""`3dball` and `3dball-hard`: tilt a cube so that a ball stays on top. Vectors are (x, y, z), with y up."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Bounds, Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions
from sparring_mock.games.unity_examples.arena import GRAVITY, TIME_STEP

HALF_SIZE = 2.5
_DEGREES_PER_STEP, _TILT_LIMIT = 2, 0.25  # the limit is on a component of the quaternion
_FRICTION, _MAX_SPIN, _CONTACT_OFFSET = 0.6, 7, 0.02  # Unity's defaults; the spin is in radians a second
_RECOVERY = 0.8  # the share of an overlap that one physics step undoes
_X, _Z = 0, 2
# A quaternion (x, y, z, w) times one of these matrices is its product with i or with k.
_TIMES_AXIS = {
    _X: np.array([[0, 0, 0, -1], [0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0.0]]),
    _Z: np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0.0]]),
}


def _contract(behavior: str, *sensors: Sensor) -> Contract:
    return Contract(
        behavior, sensors, ActionSpec(2), decision_period=5, max_step=5000, rewards=Bounds(-1, 0.1)
    )


def _turned(rotations: Floats, axis: int, degrees: Floats) -> Floats:
    """Turn quaternions [N, 4] about their own axis."""
    halves = np.radians(degrees / 2)[:, None]
    return np.cos(halves) * rotations + np.sin(halves) * (rotations @ _TIMES_AXIS[axis])


def axes_of(rotations: Floats) -> Floats:
    """Return [N, 3, 3]: the x, y and z axes of each quaternion, as rows."""
    x, y, z, w = rotations.T
    rows = [
        [0.5 - y * y - z * z, x * y + z * w, x * z - y * w],
        [x * y - z * w, 0.5 - x * x - z * z, y * z + x * w],
        [x * z + y * w, y * z - x * w, 0.5 - x * x - y * y],
    ]
    return 2 * np.array(rows).transpose(2, 0, 1)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)[:, None]


def _capped(vectors: Floats, most: Floats) -> Floats:
    return vectors * np.minimum(1, most / np.sqrt(_dot(vectors, vectors) + 1e-18))


class Ball(BatchedGame):
    """Each decision earns 0.1, and losing the ball -1."""

    class Options(GameOptions):
        """Options of `3dball` and `3dball-hard`."""

        agents: int = Field(12, ge=1, le=MAX_AGENTS)

    painter = "sparring_mock.games.unity_examples.pictures:BallPainter"
    contract = _contract("3DBall", Sensor("VectorSensor_size8", (8,)))

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, self.contract, options.agents)
        self.rotation: Floats = np.zeros((self.agents, 4))
        self.position, self.velocity = np.zeros((2, self.agents, 3))
        self.rolling: Floats = np.zeros((self.agents, 3))
        """The ball's spin, as the velocity at which it would roll. As in Unity, no episode resets it."""
        self.radius, self.gravity = np.zeros((2, self.agents, 1))

    def begin(self, agents: Ints) -> None:
        """Tilt the cube by up to 10° each way, and drop the ball on it."""
        tilts = self.rng.uniform(-10, 10, (2, len(agents)))
        self.rotation[agents] = _turned(_turned(np.array([[0, 0, 0, 1.0]]), _X, tilts[0]), _Z, tilts[1])
        self.position[agents] = self.rng.uniform((-1.5, 4, -1.5), (1.5, 4, 1.5), (len(agents), 3))
        self.velocity[agents] = 0
        for agent in agents:
            self.radius[agent] = abs(self.parameters.get("scale", 1)) / 2
            self.gravity[agent] = self.parameters.get("gravity", GRAVITY)

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """The first action turns the cube about its z axis, and the second about its x axis."""
        turns = _DEGREES_PER_STEP * np.clip(actions.continuous.astype(np.float64), -1, 1).T
        for _ in range(self.contract.decision_period):
            for axis, turn in zip((_Z, _X), turns, strict=True):
                is_free = self.rotation[:, axis] * np.sign(turn) < _TILT_LIMIT
                self.rotation = _turned(self.rotation, axis, turn * is_free)
            self._roll()
        x, y, z = self.position.T
        is_lost = (y < -2) | (abs(x) > 3) | (abs(z) > 3)
        return np.where(is_lost, -1, 0.1), is_lost

    def _roll(self) -> None:
        """Run one physics step. The cube has no rigidbody, so it lifts the ball but never throws it."""
        self.velocity[:, 1:2] -= self.gravity * TIME_STEP
        axes = axes_of(self.rotation)
        local = np.einsum("nij,nj->ni", axes, self.position)
        beyond = local - np.clip(local, -HALF_SIZE, HALF_SIZE)
        # A small ball's centre can sink into the cube, and then leaves it through the top.
        is_inside = ~beyond.any(axis=1, keepdims=True)
        distance = np.where(is_inside, local[:, 1:2] - HALF_SIZE, np.sqrt(_dot(beyond, beyond)))
        beyond[:, 1:2] += is_inside
        normal = np.einsum("nij,ni->nj", axes, beyond / np.sqrt(_dot(beyond, beyond)))
        gap = distance - self.radius

        closing = -_dot(self.velocity, normal) - np.maximum(gap, 0) / TIME_STEP
        impulse = np.maximum(closing, 0) * (gap < _CONTACT_OFFSET)
        slip = self.velocity - self.rolling
        # A solid ball stops slipping once it has lost 2/7 of the slip, and its spin has gained 5/7.
        rub = _capped((slip - _dot(slip, normal) * normal) * (2 / 7), _FRICTION * impulse)
        self.velocity += impulse * normal - rub
        self.rolling = _capped(self.rolling + 2.5 * rub, _MAX_SPIN * self.radius)
        self.position += self.velocity * TIME_STEP - _RECOVERY * np.minimum(gap, 0) * normal

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The z and x of the cube's quaternion, and the ball's position and velocity."""
        tilt = self.rotation[agents][:, [_Z, _X]]
        return [np.concatenate([tilt, self.position[agents], self.velocity[agents]], axis=1)]


class HardBall(Ball):
    """The agent sees no velocity, but the last 9 tilts and positions."""

    contract = _contract(
        "3DBallHard",
        Sensor("ObservableAttribute:Ball3DHardAgent.PositionDelta", (3,), stack=9),
        Sensor("ObservableAttribute:Ball3DHardAgent.Rotation", (2,), stack=9),
    )

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The ball's position, and the z and x of the cube's quaternion."""
        return [self.position[agents], self.rotation[agents][:, [_Z, _X]]]
