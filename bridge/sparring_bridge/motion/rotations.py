"""Rotations as quaternions. SciPy has these too, but it would add 140 MB to an install of the bridge."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparring_bridge.arrays import Floats


@dataclass(frozen=True)
class Rotations:
    """One rotation for each frame. A single one [1] combines with any number of frames."""

    quaternions: Floats
    """[N, 4], as x, y, z, w."""

    @classmethod
    def identity(cls, count: int) -> Rotations:
        """Return rotations that change nothing."""
        return cls(np.tile([0.0, 0.0, 0.0, 1.0], (count, 1)))

    @classmethod
    def from_euler(cls, axes: Sequence[str], radians: Floats) -> Rotations:
        """Turn about the moving axes, one after the other, by angles [N, len(axes)]."""
        result = cls.identity(len(radians))
        for axis, angles in zip(axes, radians.T, strict=True):
            vectors = np.outer(np.sin(angles / 2), np.eye(3)["xyz".index(axis)])
            result = result * cls(np.column_stack([vectors, np.cos(angles / 2)]))
        return result

    def __mul__(self, other: Rotations) -> Rotations:
        """Return the rotations that apply `other` first, and then these."""
        (u, a), (v, b) = (np.split(each.quaternions, [3], axis=1) for each in (self, other))
        return Rotations(np.hstack([a * v + b * u + np.cross(u, v), a * b - (u * v).sum(1, keepdims=True)]))

    def inverse(self) -> Rotations:
        """Return the rotations that undo these."""
        return Rotations(self.quaternions * [-1, -1, -1, 1])

    def apply(self, points: ArrayLike) -> Floats:
        """Rotate points [N, 3], or one point [3] by each rotation. Returns [N, 3]."""
        (u, w), points = np.split(self.quaternions, [3], axis=1), np.asarray(points)
        twice_cross = 2 * np.cross(u, points)
        return points + w * twice_cross + np.cross(u, twice_cross)
