"""Making an island with the real one's statistics."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_mock.games.hummingbird.island import PLANE_NORMALS, WALL_DISTANCE, Island

# The real island's 120 plants: (plants in a clump, such clumps, their least and greatest distance out).
_CLUMPS = ((15, 2, 1.7, 3.5), (5, 12, 2.2, 8.9), (3, 10, 1.1, 8.6))
_PLANT_GAPS = 0.33, 0.46
_CLUMP_GAP = 0.62
_FLOWER_HEIGHT = 0.5
_FLOWER_CLEARANCE = 0.1
_WALL_CLEARANCE = 0.4


def generate_island(seed: int) -> Island:
    """Scatter clumps of plants around a central tree, four piles of rocks and six thickets."""
    rng = np.random.default_rng(seed)
    spheres = [_tree(rng)]
    spheres += [
        _heap(rng, 5, distances=(5.0, 7.0), radii=(0.17, 0.42), heights=(1.1, 1.45)) for _ in range(4)
    ]
    spheres += [_heap(rng, 3, distances=(2.5, 7.5), radii=(0.35, 0.6), heights=(1.1, 1.45)) for _ in range(6)]
    obstacles = np.concatenate(spheres)
    plants = np.empty((0, 3))
    for size, count, nearest, farthest in _CLUMPS:
        for _ in range(count):
            clump = _clump(rng, size, nearest, farthest)
            while not _fits(clump, plants, obstacles):
                clump = _clump(rng, size, nearest, farthest)
            plants = np.concatenate([plants, clump])
    return Island(plants, obstacles[:, :3], obstacles[:, 3])


def _around(rng: np.random.Generator, distances: tuple[float, float], count: int) -> Floats:
    """Return [count, 2] offsets in x and z, on any bearing."""
    bearing = rng.uniform(0, 2 * np.pi, count)
    return rng.uniform(*distances, (count, 1)) * np.stack([np.cos(bearing), np.sin(bearing)], axis=1)


def _tree(rng: np.random.Generator) -> Floats:
    """Return [9, 4] spheres as x, y, z, radius: a trunk that is widest at its foot, and a canopy."""
    trunk = np.column_stack([np.zeros(5), np.linspace(1.2, 3.3, 5), np.zeros(5), np.geomspace(0.65, 0.42, 5)])
    x, z = _around(rng, (0.9, 1.4), 4).T
    canopy = np.column_stack([x, rng.uniform(3.9, 4.8, 4), z, rng.uniform(0.6, 1.15, 4)])
    return np.concatenate([trunk, canopy])


def _heap(
    rng: np.random.Generator,
    count: int,
    distances: tuple[float, float],
    radii: tuple[float, float],
    heights: tuple[float, float],
) -> Floats:
    x, z = (_around(rng, distances, 1) + _around(rng, (0.3, 0.7), count)).T
    return np.column_stack([x, rng.uniform(*heights, count), z, rng.uniform(*radii, count)])


def _clump(rng: np.random.Generator, size: int, nearest: float, farthest: float) -> Floats:
    """Return [size, 3] plants, each set beside an earlier one, on ground that falls toward the rim."""
    spots = _around(rng, (nearest, farthest), 1)
    while len(spots) < size:
        spot = spots[rng.integers(len(spots))] + _around(rng, _PLANT_GAPS, 1)
        is_compact = np.linalg.norm(spot - spots[0]) < 0.27 * np.sqrt(size)
        if is_compact and np.linalg.norm(spots - spot, axis=1).min() >= _PLANT_GAPS[0]:
            spots = np.concatenate([spots, spot])
    ground = 1.244 - 0.0235 * np.linalg.norm(spots, axis=1) + rng.normal(0, 0.05) + rng.normal(0, 0.03, size)
    return np.column_stack([spots[:, 0], ground.clip(0.98, 1.35), spots[:, 1]])


def _fits(clump: Floats, plants: Floats, obstacles: Floats) -> bool:
    flowers = clump + np.array([0, _FLOWER_HEIGHT, 0])
    to_obstacles = np.linalg.norm(flowers[:, None] - obstacles[:, :3], axis=2) - obstacles[:, 3]
    to_plants = np.linalg.norm((clump[:, None] - plants)[..., ::2], axis=2)
    return bool(
        (clump @ PLANE_NORMALS[:, :6]).max() < WALL_DISTANCE - _WALL_CLEARANCE
        and to_obstacles.min() > _FLOWER_CLEARANCE
        and to_plants.min(initial=np.inf) > _CLUMP_GAP
    )
