"""The track: a loop of straight sections between two walls. Points are complex, x + iz, in metres."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Array, Floats
from sparring_mock.colliders import Colliders

HALF_WIDTH = 5.0
SECTIONS = 60
SECTIONS_PER_CHECKPOINT = 3
# Anticlockwise from the long straight, with one hairpin to the right.
_OUTLINE = [
    (-40, -36), (0, -36), (40, -36), (68, -30), (72, 4), (62, 36), (32, 38),
    (26, 12), (18, -10), (-10, -10), (-14, 14), (-26, 36), (-62, 38), (-72, 4), (-68, -30),
]  # fmt: skip


def _middle_line() -> Array:
    """Round the outline by cutting its corners again and again, and divide it evenly."""
    points = np.array(_OUTLINE) @ np.array([1, 1j])
    for _ in range(4):
        ahead = np.roll(points, -1) - points
        points = np.stack([points + ahead / 4, points + 3 * ahead / 4], axis=1).ravel()
    points = np.append(points, points[0])
    travelled = np.append(0, np.abs(np.diff(points)).cumsum())
    return np.interp(np.linspace(0, travelled[-1], SECTIONS, endpoint=False), travelled, points)


def pairs(points: Array) -> Floats:
    """Return complex points as [..., 2], which is (x, z)."""
    return np.ascontiguousarray(points)[..., None].view(np.float64)


STARTS = _middle_line()
"""[SECTIONS]: the middle of the line across the track at which each section starts."""
WAYS = np.exp(1j * np.angle(np.roll(STARTS, -1) - STARTS))
"""[SECTIONS]: the direction of each section."""
START_WAYS = np.exp(1j * np.angle(WAYS + np.roll(WAYS, 1)))
"""[SECTIONS]: the direction at its start, halfway through the turn."""
_TO_LEFT = 1j * START_WAYS * HALF_WIDTH / (START_WAYS / WAYS).real  # keeps each wall parallel to its section
EDGES = np.stack([STARTS + _TO_LEFT, STARTS - _TO_LEFT])
"""[2, SECTIONS]: the corners of the left and the right wall."""
WALLS = Colliders.walls("wall", pairs(EDGES.ravel()), pairs(np.roll(EDGES, -1, axis=1).ravel()))
