"""What stops a bird. This is our approximation of the game's colliders, not Unity's physics.

Each class is made once per decision, with only the things that a bird can reach before the next one.
Its physics steps then work on short lists of (bird, thing) pairs.
"""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.games.hummingbird.garden import (
    NECTAR_HEIGHT,
    NECTAR_RADII,
    PETAL_RADIUS,
    PLANT_RADIUS,
    STEM_HEIGHT,
    STEM_RADIUS,
    Garden,
)
from sparring_mock.games.hummingbird.geometry import TINY, clamp, dot, length
from sparring_mock.games.hummingbird.island import GROUND, PLANE_NORMALS, PLANE_OFFSETS

SPHERE_CENTRES = np.array([[0, -0.04, -0.04], [0, -0.01, -0.005]])  # body and head, in the bird's frame
SPHERE_RADII = np.array([0.04, 0.02])
BIRD_RADIUS = 0.1
"""The whole bird lies this close to its position."""
_SETTLED = 1e-7
_PASSES = 3  # a bird in a corner is pushed out of one thing into another

# The cup that holds the beak: distance from the flower's axis, and height above its centre.
_CUP_R = np.array([0, 0.004, 0.010, PETAL_RADIUS])
_CUP_H = np.array([-0.006, 0, 0.025, 0.031])
_CUP_DR, _CUP_DH = np.diff(_CUP_R), np.diff(_CUP_H)
_CUP_SEGMENT_SQUARES = _CUP_DR**2 + _CUP_DH**2
_CUP_SKIN = 0.001
FLOWER_RADIUS = 0.05
"""The cup, and every place from which a tip can sip, lie this close to the flower's centre."""
_SIP_DISTANCE = 0.008


def nearby_plants(garden: Garden, points: Floats, reach: Floats) -> tuple[Ints, Ints]:
    """Pair each of [N, 3] points with the plants that may lie within its reach [N]."""
    roots = garden.island.plants
    squares = (points[:, :1] - roots[:, 0]) ** 2 + (points[:, 2:] - roots[:, 2]) ** 2
    near, plants = (squares < ((reach + PLANT_RADIUS) ** 2)[:, None]).nonzero()
    return near, plants


def _push(position: Floats, velocity: Floats, birds: Ints, normals: Floats, depths: Floats) -> None:
    """Move birds out along unit normals, and take away their speed into the surface."""
    position[birds] += normals * depths[:, None]
    velocity[birds] -= normals * np.minimum(dot(velocity[birds], normals), 0)[:, None]


class Solids:
    """Ground, boundary, stems and obstacles, which meet the body and the head."""

    def __init__(
        self, garden: Garden, islands: Ints, position: Floats, reach: Floats, plant_pairs: tuple[Ints, Ints]
    ) -> None:
        """`position` is [N, 3], one bird on each of `islands`; `reach` [N] is measured from it."""
        island = garden.island
        self._plane_birds, planes = (position @ PLANE_NORMALS + reach[:, None] > PLANE_OFFSETS).nonzero()
        self._inward, self._plane_offsets = -PLANE_NORMALS.T[planes], PLANE_OFFSETS[planes]
        self._is_boundary = planes != GROUND

        # Stems are capsules, and an obstacle is a capsule of no length.
        stem_birds, plants = plant_pairs
        squares = dot(position, position)[:, None] - 2 * position @ island.obstacles.T
        squares += dot(island.obstacles, island.obstacles)
        rock_birds, rocks = (squares < (reach[:, None] + island.obstacle_radii) ** 2).nonzero()
        self._birds = np.concatenate([stem_birds, rock_birds])
        self._feet = np.concatenate([island.plants[plants], island.obstacles[rocks]])[:, None]
        self._axes = np.concatenate([garden.stems[islands[stem_birds], plants], np.zeros((len(rocks), 3))])[
            :, None
        ]
        self._radii = np.concatenate([np.full(len(plants), STEM_RADIUS), island.obstacle_radii[rocks]])[
            :, None
        ]

    def _from_planes(self, spheres: Floats) -> Floats:
        """Return distances [pairs, S] from the planes to spheres' centres [N, S, 3]."""
        return dot(spheres[self._plane_birds], self._inward[:, None]) + self._plane_offsets[:, None]

    def _from_capsules(self, spheres: Floats) -> tuple[Floats, Floats]:
        """Return vectors [pairs, S, 3] from the capsules' axes to the centres, and their lengths."""
        offsets = spheres[self._birds] - self._feet
        offsets -= self._axes * clamp(dot(offsets, self._axes), 0, STEM_HEIGHT)[..., None]
        return offsets, length(offsets)

    def clearance(self, points: Floats) -> Floats:
        """Return the distance [N] from each point to the nearest solid within reach."""
        nearest = np.full(len(points), np.inf)
        np.minimum.at(nearest, self._plane_birds, self._from_planes(points[:, None])[:, 0])
        np.minimum.at(nearest, self._birds, (self._from_capsules(points[:, None])[1] - self._radii)[:, 0])
        return nearest

    def push_out(self, position: Floats, velocity: Floats, sphere_offsets: Floats) -> Bools:
        """Stop the birds, in place, and return who touches the boundary. Offsets are [N, 2, 3]."""
        at_boundary = np.zeros(len(position), np.bool_)
        # Where a bird has several contacts, the last one written wins this pass and the next finds the rest.
        for _ in range(_PASSES):
            offsets, distances = self._from_capsules(position[:, None] + sphere_offsets)
            depths = self._radii + SPHERE_RADII - distances
            pairs, spheres = (depths > _SETTLED).nonzero()
            if len(pairs):
                normals = offsets[pairs, spheres] / distances[pairs, spheres, None]
                _push(position, velocity, self._birds[pairs], normals, depths[pairs, spheres])
            contacts = self._birds[pairs].tolist()
            if len(self._plane_birds):
                depths = (SPHERE_RADII - self._from_planes(position[:, None] + sphere_offsets)).max(axis=1)
                pairs = (depths > _SETTLED).nonzero()[0]
                if len(pairs):
                    _push(position, velocity, self._plane_birds[pairs], self._inward[pairs], depths[pairs])
                    at_boundary[self._plane_birds[pairs[self._is_boundary[pairs]]]] = True
                    contacts += self._plane_birds[pairs].tolist()
            if len(set(contacts)) == len(contacts):
                break
        return at_boundary


class Cups:
    """The flowers, which meet only the tip of the beak. Trained birds lean into them."""

    def __init__(self, garden: Garden, tips: Floats, reach: Floats, plant_pairs: tuple[Ints, Ints]) -> None:
        """`tips` is [islands, 3], and `reach` [islands] is how far each can move."""
        pairs, flowers = garden.flowers_of(*plant_pairs)
        birds = plant_pairs[0][pairs]
        near = length(garden.centres[birds, flowers] - tips[birds]) < reach[birds] + FLOWER_RADIUS
        self.birds, self.flowers = birds[near], flowers[near]
        self._garden = garden
        self._centres, self._axes = (
            garden.centres[self.birds, self.flowers],
            garden.axes[self.birds, self.flowers],
        )
        self._locate(tips)

    def _locate(self, tips: Floats) -> None:
        """Express each pair's tip in its flower's frame."""
        offsets = tips[self.birds] - self._centres
        self._h = dot(offsets, self._axes)
        self._outward = offsets - self._axes * self._h[:, None]
        self._r = length(self._outward)
        self._above_cup = self._h - np.interp(self._r, _CUP_R, _CUP_H)

    def hold(self, position: Floats, velocity: Floats, tip_offsets: Floats) -> Ints:
        """Stop, in place, each tip that went through a cup from above. Return the pairs that can sip."""
        if len(self.birds) == 0:
            return self.birds
        has_nectar = self._garden.sips_left[self.birds, self.flowers] > 0
        was_above = self._above_cup >= -_CUP_SKIN
        self._locate(position + tip_offsets)
        caught = (was_above & (self._above_cup < 0) & (self._r < PETAL_RADIUS) & has_nectar).nonzero()[0]
        if len(caught):
            r, h = self._r[caught], self._h[caught]
            shift_r, shift_h = _way_to_cup(r, h)
            shift = self._outward[caught] * (shift_r / r)[:, None] + self._axes[caught] * shift_h[:, None]
            depths = np.hypot(shift_r, shift_h) + TINY
            _push(position, velocity, self.birds[caught], shift / depths[:, None], depths)
            self._locate(position + tip_offsets)
        return ((distance_to_nectar(self._r, self._h) < _SIP_DISTANCE) & has_nectar).nonzero()[0]


def _way_to_cup(r: Floats, h: Floats) -> tuple[Floats, Floats]:
    """Return the shortest move, in r and in h, from each point to the cup's profile."""
    from_r, from_h = r[:, None] - _CUP_R[:-1], h[:, None] - _CUP_H[:-1]  # [points, segments]
    along = clamp((from_r * _CUP_DR + from_h * _CUP_DH) / _CUP_SEGMENT_SQUARES, 0, 1)
    move_r, move_h = along * _CUP_DR - from_r, along * _CUP_DH - from_h
    nearest = np.arange(len(r)), (move_r * move_r + move_h * move_h).argmin(axis=1)
    return move_r[nearest], move_h[nearest]


def distance_to_nectar(r: Floats, h: Floats) -> Floats:
    """Return the distance from points in a flower's frame to its cut cone of nectar; 0 inside."""
    foot, top = NECTAR_RADII
    flare, from_foot = top - foot, r - foot
    along = clamp((from_foot * flare + h * NECTAR_HEIGHT) / (flare**2 + NECTAR_HEIGHT**2), 0, 1)
    to_side = np.hypot(from_foot - along * flare, h - along * NECTAR_HEIGHT)
    level = clamp(h, 0, NECTAR_HEIGHT)
    return np.where(from_foot <= level * (flare / NECTAR_HEIGHT), np.abs(h - level), to_side)
