"""The groups of blocks that a course is strung from: generated, or read from a file."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.formats.tables import Row, TableError, read_table

RAY_HEIGHTS = -2.65, 2.62  # along the floor, and along the ceiling

_MOST_COLUMNS = 4
_GATE_SHARE = 9 / 25  # of the original's columns
# The original's closest columns that can force a flip, and its closest of any kind.
_FORCING_GAP, _FREE_GAP, _WIDEST_GAP = 6.9, 4.3, 10.5
_BLOCK_HEIGHT = 2.11

_COLUMNS = "pattern", "width", "end_x", "x", "y", "w", "h", "colour"
_MAX_FILE_BYTES = 2**20
_MAX_BLOCKS = 32  # in one pattern
_MAX_LENGTH = 1000.0
_MAX_BLOCK_WIDTH = 8.0  # any wider could appear, or vanish, within the runner's sight


class Patterns(NamedTuple):
    """N patterns, each with room for M blocks. On each side, a pattern's blocks lie from left to right."""

    width: Floats  # [N]
    end_x: Floats  # [N]; the next pattern is placed by this point
    x: Floats  # [N, M], a block's centre, from the pattern's
    y: Floats  # [N, M]
    w: Floats  # [N, M]
    h: Floats  # [N, M]
    is_blue: Bools  # [N, M]
    present: Bools  # [N, M]

    def take(self, rows: Ints | Bools) -> Patterns:
        """Select patterns."""
        return Patterns._make(column[rows] for column in self)

    def without_colours(self) -> Patterns:
        """Make each pattern two, its red blocks and its blue, in which every block kills a red runner."""
        both = Patterns._make(np.concatenate([column, column]) for column in self)
        present = both.present & np.concatenate([self.is_blue, ~self.is_blue])
        return both._replace(present=present, is_blue=np.ones_like(present)).take(present.any(axis=1))


def generate_patterns(rng: np.random.Generator, count: int) -> Patterns:
    """Draw one to four columns each: a block on one side, or a gate with a block of each colour.

    Whatever the runner's colour, one side of each column is safe, and two columns that can force a flip
    leave time for one at the top speed.
    """
    shape = count, _MOST_COLUMNS
    used = np.arange(_MOST_COLUMNS) < rng.integers(1, _MOST_COLUMNS + 1, (count, 1))
    is_gate = rng.random(shape) < _GATE_SHARE
    on_ceiling, floor_is_blue = rng.random((2, *shape)) < 0.5
    single_is_blue = floor_is_blue ^ on_ceiling
    never_both_kill = ~is_gate[:, 1:] & ~is_gate[:, :-1] & (single_is_blue[:, 1:] != single_is_blue[:, :-1])
    gaps = rng.uniform(np.where(never_both_kill, _FREE_GAP, _FORCING_GAP), _WIDEST_GAP) * used[:, 1:]
    margins = rng.uniform(0.5, 8, (count, 2))
    x = np.cumsum(np.column_stack([margins[:, 0], gaps]), axis=1)
    width = x[:, -1] + margins[:, 1]
    floor_y = rng.uniform(-2.12, -2.05, shape)
    ceiling_y = np.where(rng.random(shape) < 0.85, 2.17, 2.63)  # a few hang less far
    return Patterns(
        width=width,
        end_x=width / 2 + rng.uniform(0, 1.7, count),
        x=np.tile(x - width[:, None] / 2, 2),
        y=np.hstack([floor_y, ceiling_y]),
        w=rng.uniform(0.8, 1.05, (count, 2 * _MOST_COLUMNS)),
        h=np.full((count, 2 * _MOST_COLUMNS), _BLOCK_HEIGHT),
        is_blue=np.hstack([floor_is_blue, ~floor_is_blue]),
        present=np.hstack([used & (is_gate | ~on_ceiling), used & (is_gate | on_ceiling)]),
    )


class _Block(NamedTuple):
    x: float
    y: float
    w: float
    h: float
    is_blue: bool
    on_ceiling: bool
    row: Row


def read_patterns(path: Path) -> Patterns:
    """Read one row for each block: its pattern's name, width and end_x, then x, y, w, h and colour."""
    frames: dict[str, tuple[float, float]] = {}
    blocks: dict[str, list[_Block]] = {}
    for row in read_table(path, _COLUMNS, _MAX_FILE_BYTES, aliases={"color": "colour"}):
        name, frame = row.cells["pattern"].casefold(), (_length(row, "width"), row.number("end_x"))
        if not name:
            raise row.error("the pattern has no name. Give it on each of its rows.")
        if frames.setdefault(name, frame) != frame:
            first = blocks[name][0].row.line
            raise row.error(f"width and end_x differ from those on line {first}, of the same pattern.")
        blocks.setdefault(name, []).append(_read_block(row, *frame))
        if len(blocks[name]) > _MAX_BLOCKS:
            raise row.error(f"the pattern has more than {_MAX_BLOCKS} blocks. Split it.")
    if not blocks:
        raise TableError(f"{path} lists no blocks. Add a row for each.")

    table = np.zeros((6, len(blocks), max(map(len, blocks.values()))))
    for index, own in enumerate(blocks.values()):
        own.sort(key=lambda block: (block.on_ceiling, block.x))
        for left, right in itertools.pairwise(own):
            if left.on_ceiling == right.on_ceiling and left.x + left.w / 2 > right.x - right.w / 2 + 1e-9:
                raise right.row.error(f"the block overlaps the one on line {left.row.line}. Move it.")
        table[:, index, : len(own)] = np.transpose([(*block[:5], True) for block in own])
    width, end_x = np.transpose(list(frames.values()))
    x, y, w, h, is_blue, present = table
    return Patterns(width, end_x, x, y, w, h, is_blue > 0, present > 0)


def _length(row: Row, column: str, most: float = _MAX_LENGTH) -> float:
    value = row.number(column)
    if not 0 < value <= most:
        raise row.error(f"{column} is {value:g}. Give a length above 0, and at most {most:g}.")
    return value


def _read_block(row: Row, width: float, end_x: float) -> _Block:
    x, y, w, h = row.number("x"), row.number("y"), _length(row, "w", _MAX_BLOCK_WIDTH), _length(row, "h")
    if not -width / 2 <= x <= min(width / 2, end_x) or end_x > _MAX_LENGTH:
        raise row.error(
            f"x is {x:g} and end_x {end_x:g}. Both are measured from the pattern's centre: keep x within "
            f"half the width, {width / 2:g}, and end_x between x and {_MAX_LENGTH:g}."
        )
    on_floor, on_ceiling = (abs(height - y) <= h / 2 for height in RAY_HEIGHTS)
    if on_floor == on_ceiling:
        raise row.error(
            f"the block reaches from y = {y - h / 2:g} to {y + h / 2:g}. Make it cross exactly one of the "
            f"runner's rays, at y = {RAY_HEIGHTS[0]} and {RAY_HEIGHTS[1]}."
        )
    colour = row.cells["colour"].lower()
    if colour not in ("red", "blue"):
        raise row.error(f"colour is {colour[:40]!r}. Write red or blue.")
    return _Block(x, y, w, h, colour == "blue", on_ceiling, row)
