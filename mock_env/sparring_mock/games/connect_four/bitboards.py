"""A player's discs as the bits of one number. Each column has a spare bit on top, so no line wraps round."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Bools, Ints

COLUMNS, ROWS = 7, 6
_STRIDE = ROWS + 1
CELLS = (np.int64(1) << (_STRIDE * np.arange(COLUMNS)[:, None] + np.arange(ROWS))).ravel()
"""The bit of each cell, column by column from the bottom."""
_BOTTOMS, _COLUMN_CELLS = CELLS[::ROWS], CELLS.reshape(COLUMNS, ROWS).sum(axis=1)
_FULL = -100
_MOST_POSITIONS = 2**20  # that a search holds at once


def drop(taken: Ints, columns: Ints) -> Ints:
    """Return the bit of the lowest free cell of each column, or 0 if that is full."""
    return (taken + _BOTTOMS[columns]) & _COLUMN_CELLS[columns]


def has_four(discs: Ints) -> Bools:
    """Whether four lie in a line: upright, level or on either slant."""
    found = np.zeros_like(discs)
    for step in 1, _STRIDE, _STRIDE - 1, _STRIDE + 1:
        pairs = discs & (discs >> step)
        found |= pairs & (pairs >> 2 * step)
    return found != 0


def move_values(own: Ints, other: Ints, depth: int) -> Ints:
    """Return [N, columns] by negamax: above 0 for a move that forces a win, and the more the sooner."""
    if len(own) > 1 and len(own) * COLUMNS**depth > _MOST_POSITIONS:
        halves = zip(np.array_split(own, 2), np.array_split(other, 2), strict=True)
        return np.concatenate([move_values(*half, depth) for half in halves])
    discs = drop((own | other)[:, None], np.arange(COLUMNS))
    after, values = own[:, None] | discs, np.zeros_like(discs)
    if depth > 1:
        replies = (
            move_values(other.repeat(COLUMNS), after.ravel(), depth - 1).max(axis=1).reshape(after.shape)
        )
        values = np.where(replies == _FULL, 0, -replies)
    return np.where(discs == 0, _FULL, np.where(has_four(after), depth, values))
