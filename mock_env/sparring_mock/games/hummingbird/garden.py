"""The plants of every island: how each is turned in this episode, and how much nectar is left."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Floats, Ints
from sparring_mock.games.hummingbird.geometry import dot, rotation
from sparring_mock.games.hummingbird.island import Island

STEM_HEIGHT = 0.54
STEM_RADIUS = 0.01
PETAL_RADIUS = 0.036
NECTAR_HEIGHT = 0.0243
NECTAR_RADII = 0.0033, 0.0105  # at its foot and at its top
SIPS_PER_FLOWER = 101  # a hundred sips of 0.01 leave a trace, in Unity's float32

PLANT_RADIUS = 0.17
"""However a plant leans, all of it lies this close to the vertical through its root."""
PLANT_HEIGHT = 0.62

_CENTRES = np.array([[0, 0.5528, -0.0170], [0.0265, 0.4870, 0.0146], [-0.0302, 0.4557, 0.0046]])
_AXES = np.array([[0, 0.9135, -0.4067], [0.6634, 0.6428, 0.3830], [-0.7544, 0.6428, 0.1330]])
_AXES /= np.linalg.norm(_AXES, axis=1, keepdims=True)
FLOWERS_PER_PLANT = len(_CENTRES)


class Garden:
    """Flower f belongs to plant f // 3."""

    def __init__(self, island: Island, islands: int) -> None:
        self.island = island
        plants = len(island.plants)
        self.stems = np.zeros((islands, plants, 3))  # unit vectors
        self.centres = np.zeros((islands, plants * FLOWERS_PER_PLANT, 3))
        self.axes = np.zeros_like(self.centres)  # unit vectors out of the openings
        self.sips_left = np.zeros(self.centres.shape[:2], np.int64)

    def regrow(self, islands: Ints, rng: np.random.Generator) -> None:
        """Refill the flowers, and turn each plant about its root."""
        shape = len(islands), len(self.island.plants)
        turn = rotation(rng.uniform(-5, 5, shape), rng.uniform(-180, 180, shape), rng.uniform(-5, 5, shape))
        self.stems[islands] = turn[..., 1, :]
        self.centres[islands] = (_CENTRES @ turn + self.island.plants[:, None]).reshape(len(islands), -1, 3)
        self.axes[islands] = (_AXES @ turn).reshape(len(islands), -1, 3)
        self.sips_left[islands] = SIPS_PER_FLOWER

    def nearest_flowers(self, islands: Ints, points: Floats) -> Ints:
        """Return the flower with nectar that is nearest to each island's point."""
        offsets = self.centres[islands] - points[:, None]
        return np.where(self.sips_left[islands] > 0, dot(offsets, offsets), np.inf).argmin(axis=1)

    def flowers_of(self, islands: Ints, plants: Ints) -> tuple[Ints, Ints]:
        """For pairs of island and plant, return the pair's index and the flower, for each with nectar."""
        flowers = plants[:, None] * FLOWERS_PER_PLANT + np.arange(FLOWERS_PER_PLANT)
        pairs, which = (self.sips_left[islands[:, None], flowers] > 0).nonzero()
        return pairs, flowers[pairs, which]
