"""Bodies that slide on flat ground, stop at walls and push each other. A point is complex: x + iz."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_mock.colliders import Colliders

TIME_STEP = 0.02
GRAVITY = 9.81
BOX_FRICTION = 2 * 0.6
"""Unity's default material has 0.6, and its recordings show that a box gets that twice."""
AWAY = 1000
"""Where a body waits while it is out of play."""

_SKIN = 0.01  # the gap that a contact keeps. Without it, rays would start inside what the agent touches
_NEAR = 0.05  # so that a body that rests on a wall is still stopped by it when it is pushed
_BOUNCE_THRESHOLD = 2.0  # in m/s, as in Unity's physics settings
_HEADROOM = 1.0


class Body(NamedTuple):
    """A box, or a disc if it has a radius. Without a mass, nothing moves it."""

    tag: str
    size: complex = 0
    at: complex = 0
    radius: float = 0
    yaw: float = 0
    mass: float = math.inf
    drag: float = 0
    bounce: float = 0
    friction: float = BOX_FRICTION
    """Against other bodies. Of two, the lower counts."""
    is_pinned: bool = False
    """Frozen in place, yet with a mass. In Unity it then holds others back only as that mass would."""


def as_points(values: Array) -> Floats:
    """Return complex numbers as [..., 2]."""
    return np.ascontiguousarray(values)[..., None].view(np.float64)


def to_world(yaws: Floats) -> Array:
    """Return what turns a vector from an agent's own frame, where forward is 1j, into the world's."""
    return np.exp(yaws * (-1j * np.pi / 180))


class Arena:
    """Copies of one scene. Arrays are [copies, bodies], and the bodies that can move come first."""

    def __init__(
        self,
        copies: int,
        bodies: Sequence[Body],
        meet: Callable[[Body, Body], bool] = lambda first, second: True,
        passes: int = 1,
    ) -> None:
        """`meet` says which pairs collide. More `passes` let a push travel along a row of bodies."""
        self.bodies, self._passes = bodies, passes
        self.tags = tuple(body.tag for body in bodies)
        self.position = np.tile([complex(body.at) for body in bodies], (copies, 1))
        self.half_size = np.tile([complex(body.size) / 2 for body in bodies], (copies, 1))
        self.axis = np.tile(to_world(np.array([body.yaw for body in bodies])), (copies, 1))
        """Each body's own x axis. Contacts never turn it."""
        self.velocity = np.zeros_like(self.position)
        self.height, self.vertical_speed = np.zeros((2, *self.position.shape))
        self.drag = np.tile([float(body.drag) for body in bodies], (copies, 1))
        self.gravity = np.full((copies, 1), GRAVITY)
        self.static_friction, self.dynamic_friction = np.full((2, copies, 1), BOX_FRICTION)
        """Of the ground."""

        self._moving = sum(body.mass < math.inf and not body.is_pinned for body in bodies)
        pairs = [(a, b) for a in range(self._moving) for b in range(a + 1, len(bodies))]
        self._first, self._second = np.array([(a, b) for a, b in pairs if meet(bodies[a], bodies[b])]).T
        self._radii = np.array([body.radius for body in bodies])
        self._margins = (self._radii + _NEAR) * (1 + 1j)

    def place(self, copies: Ints, body: int | slice, position: Array | complex, height: float = 0) -> None:
        """Put a body somewhere, at rest."""
        self.position[copies, body], self.height[copies, body] = position, height
        self.velocity[copies, body] = self.vertical_speed[copies, body] = 0

    def colliders(self, copies: Ints | slice) -> Colliders:
        """Return all bodies, for rays to hit."""
        centres = as_points(self.position[copies])
        table = np.empty((*centres.shape[:2], 7))
        table[..., :2], table[..., 2:4] = centres, as_points(self.axis[copies])
        table[..., 4:6], table[..., 6] = as_points(self.half_size[copies]), self._radii
        return Colliders(self.tags, table)

    def step(self) -> Bools:
        """Run one physics step. Return [copies, moving bodies, bodies]: which touched a later one."""
        self._slide()
        reach = _bounds(self.half_size, self.axis) + self._margins
        offsets = self.position.take(self._first, axis=1) - self.position.take(self._second, axis=1)
        reach = reach.take(self._first, axis=1) + reach.take(self._second, axis=1)
        copies, pairs = ((abs(offsets.real) < reach.real) & (abs(offsets.imag) < reach.imag)).nonzero()
        near = list(
            zip(copies.tolist(), self._first[pairs].tolist(), self._second[pairs].tolist(), strict=True)
        )
        touched = np.zeros((len(self.position), self._moving, len(self.bodies)), np.bool_)
        # Few pairs are near, and each contact depends on those before it. So this is a plain loop.
        for pair in near * self._passes:
            if self._collide(*pair):
                touched[pair] = True
        return touched

    def _slide(self) -> None:
        moving = np.s_[:, : self._moving]
        velocity, height, vertical = self.velocity[moving], self.height[moving], self.vertical_speed[moving]
        kept = np.maximum(1 - self.drag[moving] * TIME_STEP, 0)
        vertical[:] = (vertical - self.gravity * TIME_STEP) * kept
        pressure = -vertical * (height == 0)  # the speed that the ground stops, which sets its friction
        vertical += pressure
        height[:] = np.maximum(height + vertical * TIME_STEP, 0)
        velocity *= kept
        speed = abs(velocity)
        slower = np.maximum(speed - self.dynamic_friction * pressure, 0)
        velocity *= (speed > self.static_friction * pressure) * slower / (speed + 1e-12)
        self.position[moving] += velocity * TIME_STEP

    def _collide(self, copy: int, a: int, b: int) -> bool:
        """Part two bodies if they overlap, and exchange their momentum."""
        first, second = self.bodies[a], self.bodies[b]
        offset = self.position.item(copy, a) - self.position.item(copy, b)
        own = self.half_size.item(copy, a), self.axis.item(copy, a)
        other = self.half_size.item(copy, b), self.axis.item(copy, b)
        distance, normal = _gap(offset, other, own)
        if not first.radius:  # two boxes are apart if they are apart along the sides of either
            distance, normal = max((distance, normal), _gap(offset, own, other), key=itemgetter(0))
        depth = first.radius + second.radius + _SKIN - distance
        if depth <= 0 or self.height.item(copy, b) > _HEADROOM:
            return False
        # From here on, the real part is along the normal and the imaginary part along the surface.
        relative = (self.velocity.item(copy, a) - self.velocity.item(copy, b)) / normal
        closing = max(-relative.real, 0)
        impulse = closing * (1 + max(first.bounce, second.bounce) * (closing > _BOUNCE_THRESHOLD))
        grip = min(first.friction, second.friction) * impulse
        rub = -max(-grip, min(relative.imag, grip))
        shift, change = complex(depth, rub * TIME_STEP) * normal, complex(impulse, rub) * normal
        share = first.mass / (first.mass + second.mass)  # of the second body
        self.position[copy, a] += shift * (1 - share)
        self.velocity[copy, a] += change * (1 - share)
        if b < self._moving:
            self.position[copy, b] -= shift * share
            self.velocity[copy, b] -= change * share
        return True


def _bounds(half_size: Any, axis: Any) -> Any:
    """Return half the size, along x and z, of a box that is turned. Takes numbers or arrays."""
    return half_size * abs(axis.real) + 1j * half_size.conjugate() * abs(axis.imag)


def _gap(
    offset: complex, box: tuple[complex, complex], other: tuple[complex, complex]
) -> tuple[float, complex]:
    """Return the gap between two boxes along the sides of `box`, negative if they overlap, and its direction.

    Each is given as its half size and its axis.
    """
    (half_size, axis), (other_half_size, other_axis) = box, other
    offset, half_size = offset / axis, half_size + _bounds(other_half_size, other_axis / axis)
    x, z = abs(offset.real) - half_size.real, abs(offset.imag) - half_size.imag
    if x > 0 and z > 0:
        gap = math.hypot(x, z)
        x, z = x / gap, z / gap
    else:
        gap, x, z = (x, 1, 0) if x > z else (z, 0, 1)
    return gap, complex(math.copysign(x, offset.real), math.copysign(z, offset.imag)) * axis
