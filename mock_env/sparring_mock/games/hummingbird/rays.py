"""The bird's nine rays."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.games.hummingbird.garden import (
    NECTAR_HEIGHT,
    NECTAR_RADII,
    PETAL_RADIUS,
    PLANT_HEIGHT,
    PLANT_RADIUS,
    STEM_HEIGHT,
    STEM_RADIUS,
    Garden,
)
from sparring_mock.games.hummingbird.geometry import TINY, clamp, dot
from sparring_mock.games.hummingbird.island import GROUND, PLANE_NORMALS, PLANE_OFFSETS
from sparring_mock.ray_sensor import ray_angles, ray_readings

RAY_LENGTH = 20.0
_FAN = np.radians(ray_angles(3, 60))
# In the bird's frame and the sensors' order: down, the fan, up.
_DIRECTIONS = np.array([[0, -1, 0], *([np.sin(a), 0, np.cos(a)] for a in _FAN), [0, 1, 0]])
_ORIGINS = np.array([[0, -0.005, 0.02], *[[0, 0.005, 0.02]] * 8])
RAYS = len(_DIRECTIONS)

_UNTAGGED, _BOUNDARY, _NECTAR = 0, 1, -1  # among the detectable tags, which do not list nectar's
_RAYS_AT_ONCE = 1024  # keeps the rays-by-things table in the processor's cache


class RayCaster:
    """Casts every ray of many birds at once."""

    def __init__(self, garden: Garden) -> None:
        self._garden = garden
        island = garden.island
        things = np.concatenate([island.obstacles, island.plants])
        radii = np.concatenate([island.obstacle_radii, np.full(len(island.plants), PLANT_RADIUS)])
        # [3, things]: a line's equation times this is each thing's distance from it, in its own radii.
        self._footprints = (np.stack([things[:, 0], things[:, 2], np.ones(len(things))]) / radii).astype(
            np.float32
        )

    def cast(self, islands: Ints, position: Floats, axes: Floats) -> Floats:
        """Return [birds, 9, 4]: hit Untagged, hit boundary, hit nothing, and distance / 20."""
        origins = (_ORIGINS @ axes + position[:, None]).reshape(-1, 3)
        directions = (_DIRECTIONS @ axes).reshape(-1, 3)
        distances, kinds = _leave_island(origins, directions)

        rays, things = self._passed_things(origins, directions)
        island = self._garden.island
        is_rock = things < len(island.obstacles)
        rock_rays, rocks = rays[is_rock], things[is_rock]
        rock_hits = _enter_spheres(
            origins[rock_rays] - island.obstacles[rocks], directions[rock_rays], island.obstacle_radii[rocks]
        )
        plant_rays, plant_hits, plant_kinds = self._hit_plants(
            islands, origins, directions, rays[~is_rock], things[~is_rock] - len(island.obstacles)
        )

        rays, hits = np.concatenate([rock_rays, plant_rays]), np.concatenate([rock_hits, plant_hits])
        hit_kinds = np.concatenate([np.full(len(rocks), _UNTAGGED), plant_kinds])
        closer = (hits < distances[rays]).nonzero()[0]
        np.minimum.at(distances, rays[closer], hits[closer])
        first = closer[hits[closer] == distances[rays[closer]]]
        kinds[rays[first]] = hit_kinds[first]

        return ray_readings(kinds, distances, 2, RAY_LENGTH).reshape(len(islands), RAYS, 4)

    def _passed_things(self, origins: Floats, directions: Floats) -> tuple[Ints, Ints]:
        """Pair rays with the things that their lines cross when seen from above."""
        bearing = np.arctan2(directions[:, 0], directions[:, 2])
        across_x, across_z = np.cos(bearing), -np.sin(bearing)
        offsets = -across_x * origins[:, 0] - across_z * origins[:, 2]
        lines = np.stack([across_x, across_z, offsets], axis=1).astype(np.float32)
        count = self._footprints.shape[1]
        crossed = [
            np.flatnonzero(np.abs(lines[start : start + _RAYS_AT_ONCE] @ self._footprints) < 1)
            + start * count
            for start in range(0, len(lines), _RAYS_AT_ONCE)
        ]
        return np.divmod(np.concatenate(crossed), count)

    def _hit_plants(
        self, islands: Ints, origins: Floats, directions: Floats, rays: Ints, plants: Ints
    ) -> tuple[Ints, Floats, Ints]:
        """Return a ray, a distance (infinite for a miss) and a kind, for each stem and flower it may hit."""
        garden = self._garden
        starts, ways = (
            origins.take(rays, axis=0) - garden.island.plants.take(plants, axis=0),
            directions.take(rays, axis=0),
        )
        # Most pairs fail a test against the ball around the plant, which is much cheaper than its parts.
        from_middle = starts - np.array([0, PLANT_HEIGHT / 2, 0])
        behind = np.minimum(dot(from_middle, ways), 0)
        near = (dot(from_middle, from_middle) - behind**2 < (PLANT_HEIGHT / 2 + 0.02) ** 2).nonzero()[0]
        rays, plants, starts, ways = rays[near], plants[near], starts[near], ways[near]
        homes = islands[rays // RAYS]
        stem_hits = _enter_stems(starts, ways, garden.stems[homes, plants])

        pairs, flowers = garden.flowers_of(homes, plants)
        flower_rays, flowers = rays[pairs], homes[pairs] * garden.centres.shape[1] + flowers
        flower_hits, is_nectar = _hit_discs(
            origins.take(flower_rays, axis=0) - garden.centres.reshape(-1, 3).take(flowers, axis=0),
            directions.take(flower_rays, axis=0),
            garden.axes.reshape(-1, 3).take(flowers, axis=0),
        )
        kinds = np.concatenate([np.full(len(rays), _UNTAGGED), np.where(is_nectar, _NECTAR, _UNTAGGED)])
        return np.concatenate([rays, flower_rays]), np.concatenate([stem_hits, flower_hits]), kinds


def _leave_island(origins: Floats, directions: Floats) -> tuple[Floats, Ints]:
    """Return where each ray meets the ground or the boundary, and which of the two it is."""
    room = np.maximum(PLANE_OFFSETS - origins @ PLANE_NORMALS, 1e-6)
    distances = room / np.maximum(directions @ PLANE_NORMALS, TINY)
    planes = distances.argmin(axis=1)
    return distances[np.arange(len(planes)), planes], np.where(planes == GROUND, _UNTAGGED, _BOUNDARY)


def _enter_spheres(starts: Floats, ways: Floats, radii: Floats | float) -> Floats:
    """`starts` are measured from the centres. As in Unity, a ray does not hit what it starts inside."""
    closest = -dot(starts, ways)
    half_chord_squared = radii**2 - dot(starts, starts) + closest**2
    distances = closest - np.sqrt(np.maximum(half_chord_squared, 0))
    return np.where((half_chord_squared >= 0) & (distances > 0), distances, np.inf)


def _enter_stems(starts: Floats, ways: Floats, stems: Floats) -> Floats:
    """A ray enters a capsule where it enters the ball at the height at which it enters the cylinder."""
    height, climb = dot(starts, stems), dot(ways, stems)
    a = np.maximum(1 - climb**2, TINY)
    b = dot(starts, ways) - height * climb
    c = dot(starts, starts) - height**2 - STEM_RADIUS**2
    to_cylinder = (-b - np.sqrt(np.maximum(b * b - a * c, 0))) / a
    entry_height = clamp(height + to_cylinder * climb, 0, STEM_HEIGHT)
    return _enter_spheres(starts - stems * entry_height[:, None], ways, STEM_RADIUS)


def _hit_discs(starts: Floats, ways: Floats, axes: Floats) -> tuple[Floats, Bools]:
    """To a ray, a flower is a disc across its opening, whose middle is nectar when seen from the front."""
    starts = starts - NECTAR_HEIGHT * axes
    approach = dot(ways, axes)
    distances = -dot(starts, axes) / np.where(approach == 0, TINY, approach)
    points = starts + ways * distances[:, None]
    squares = dot(points, points)
    hits = np.where((distances > 0) & (squares < PETAL_RADIUS**2), distances, np.inf)
    return hits, (squares < NECTAR_RADII[1] ** 2) & (approach < 0)
