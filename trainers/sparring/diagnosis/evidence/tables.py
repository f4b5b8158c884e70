"""Named tuples of arrays that share their first axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from sparring_bridge.arrays import Array, Ints

Table = TypeVar("Table", bound=tuple[Any, ...])


def take(table: Table, rows: Array | slice) -> Table:
    """Select rows by index, mask or slice."""
    return type(table)(*(column[rows] for column in table))


def join(tables: Sequence[Table]) -> Table:
    """Put tables end to end."""
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def extend(table: Table | None, rows: Table, most: int) -> Table:
    """Add rows, and keep only the latest."""
    rows = take(rows, slice(-most, None))
    return take(join([rows] if table is None else [table, rows]), slice(-most, None))


def by_agent(ids: Ints) -> Ints:
    """Return the order that puts rows by agent, and keeps each agent's in the order in which they came."""
    fits = len(ids) and np.ptp(ids) < 2**16  # NumPy sorts 16 bits ten times as fast
    return np.argsort((ids - ids.min()).astype(np.uint16) if fits else ids, kind="stable")
