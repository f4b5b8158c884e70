"""What stands still on an island: its boundary, plants and obstacles."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_bridge.formats.tables import Row, TableError, read_table

GROUND_HEIGHT = 1.1
CEILING_HEIGHT = 6.734
WALL_DISTANCE = 8.660

_WALL_ANGLES = np.radians(np.arange(0, 360, 60))
# Six walls, the ceiling and the ground: inside is where point @ PLANE_NORMALS < PLANE_OFFSETS.
# The boundary's own floor lies below the ground, so nothing reaches it.
PLANE_NORMALS = np.array(
    [*([np.cos(a), 0, np.sin(a)] for a in _WALL_ANGLES), [0, 1, 0], [0, -1, 0]]
).T  # [3, 8]
PLANE_OFFSETS = np.array([*[WALL_DISTANCE] * 6, CEILING_HEIGHT, -GROUND_HEIGHT])
GROUND = 7

_MAX_ROWS = 2000
_MAX_FILE_BYTES = 2**20
_MAX_COORDINATE = 15.0


@dataclass(frozen=True)
class Island:
    """A layout. As in the real scene, all islands of a game share one."""

    plants: Floats  # [plants, 3], where each is rooted
    obstacles: Floats  # [obstacles, 3], centres of spheres
    obstacle_radii: Floats  # [obstacles]


def read_island(folder: Path) -> Island:
    """Read `plants.csv` (x, y, z) and `obstacles.csv` (x, y, z, radius)."""
    plants = _read_numbers(folder / "plants.csv", ("x", "y", "z"))
    if len(plants) == 0:
        raise TableError(f"{folder / 'plants.csv'} lists no plants. Add a row of x, y, z for each.")
    obstacles = _read_numbers(folder / "obstacles.csv", ("x", "y", "z", "radius"))
    return Island(plants, obstacles[:, :3], obstacles[:, 3])


def _read_numbers(path: Path, columns: tuple[str, ...]) -> Floats:
    rows = list(read_table(path, columns, _MAX_FILE_BYTES))
    if len(rows) > _MAX_ROWS:
        raise TableError(f"{path} has {len(rows):,} rows, and the limit is {_MAX_ROWS:,}.")
    return np.array([[_metres(row, column) for column in columns] for row in rows]).reshape(-1, len(columns))


def _metres(row: Row, column: str) -> float:
    value = row.number(column)
    if abs(value) > _MAX_COORDINATE:
        raise row.error(f"{column} is {value:g}, far off the island. Give metres from its middle.")
    if column == "radius" and value <= 0:
        raise row.error(f"radius is {value:g}. Give each obstacle a radius above 0.")
    return value
