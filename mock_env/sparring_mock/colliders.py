"""Tagged shapes on the ground, for rays to hit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparring_bridge import SparringError
from sparring_bridge.arrays import Floats


@dataclass(frozen=True, eq=False)
class Colliders:
    """Circles, boxes and walls, seen from above. Join them with `+`.

    Points are (x, z): [shapes, 2] if all agents share them, or [agents, shapes, 2] if each has its own.
    """

    tags: tuple[str, ...]
    """Of each shape."""
    table: Floats
    """[1 or agents, shapes, 7]. Each shape is a box with rounded corners: its centre (x, z), its own x axis
    (x, z), half its size along its own x and z, and the radius that is added all around."""

    @classmethod
    def circles(cls, tag: str, centres: ArrayLike, radius: ArrayLike) -> Colliders:
        """Return spheres or upright capsules. `radius` is one for all, or one for each."""
        table = _table(centres)
        table[..., 6] = radius
        return cls((tag,) * table.shape[1], table)

    @classmethod
    def boxes(cls, tag: str, centres: ArrayLike, size: ArrayLike, yaw: ArrayLike | None = None) -> Colliders:
        """Return boxes of a `size` (x, z), turned clockwise by `yaw` degrees. Each box may have its own."""
        table = _table(centres)
        table[..., 4:6] = np.multiply(size, 0.5)
        if yaw is not None:
            table[..., 2], table[..., 3] = np.cos(np.radians(yaw)), -np.sin(np.radians(yaw))
        return cls((tag,) * table.shape[1], table)

    @classmethod
    def walls(cls, tag: str, starts: ArrayLike, ends: ArrayLike) -> Colliders:
        """Return straight walls of no thickness."""
        table, spans = _table(np.add(starts, ends) / 2), np.subtract(ends, starts)
        angles = np.arctan2(spans[..., 1], spans[..., 0])
        table[..., 2], table[..., 3] = np.cos(angles), np.sin(angles)
        table[..., 4] = np.linalg.norm(spans, axis=-1) / 2
        return cls((tag,) * table.shape[1], table)

    def __add__(self, other: Colliders) -> Colliders:
        counts = len(self.table), len(other.table)
        if 1 not in counts and counts[0] != counts[1]:
            raise SparringError(f"Cannot join colliders of {counts[0]} agents and of {counts[1]}.")
        tags = self.tags + other.tags
        table = np.empty((counts[1] if counts[0] == 1 else counts[0], len(tags), 7))
        table[:, : len(self.tags)], table[:, len(self.tags) :] = self.table, other.table
        return Colliders(tags, table)


def _table(centres: ArrayLike) -> Floats:
    """Return the rows of shapes that have no size yet, and are not turned."""
    shape = np.shape(centres)
    if len(shape) not in (2, 3) or shape[-1] != 2:
        raise SparringError(f"Colliders need points of [shapes, 2] or [agents, shapes, 2], not {shape}.")
    table = np.zeros((shape[0] if len(shape) == 3 else 1, shape[-2], 7))
    table[..., :2], table[..., 2] = centres, 1
    return table
