"""Patterns laid end to end, once. A course is a place to start, so beginning an episode costs nothing."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Floats, Ints
from sparring_mock.games.gravity_run.patterns import RAY_HEIGHTS, Patterns

RUNNER_X = -5.46
_PLACED_AT = 21.3  # a new pattern's left edge
_NEXT_WHEN_AT = 12.9645  # the latest pattern's end_x

COURSE_PATTERNS = 640
"""Enough for a whole episode, however narrow the patterns are."""


class Track:
    """Holds all the floor's blocks from left to right, and then the ceiling's, as arrays of [blocks].

    The world stands still here, and the runner's x grows.
    """

    def __init__(self, patterns: Patterns) -> None:
        reaches = patterns.width / 2 + patterns.end_x + (_PLACED_AT - _NEXT_WHEN_AT)
        left_edges = np.cumsum(reaches) - reaches
        self.starts: Floats = left_edges - (_PLACED_AT - RUNNER_X)
        """[patterns], the runner's x at the start of a course that begins with each."""

        on_ceiling = np.abs(RAY_HEIGHTS[1] - patterns.y) <= patterns.h / 2
        sides = np.stack([patterns.present & ~on_ceiling, patterns.present & on_ceiling])
        counts = sides.sum(axis=2)
        self.first_blocks: Ints = np.cumsum(counts).reshape(counts.shape) - counts + [[0], [2]]
        """[2, patterns], the first block on each side of such a course."""

        def column(values: Floats, beyond: float) -> Floats:
            # Two blocks out of reach end each side, so that a ray always has two to report.
            return np.concatenate([np.append(values[side], [beyond, beyond]) for side in sides])

        x = patterns.x + (left_edges + patterns.width / 2)[:, None]
        self.left, self.right = column(x - patterns.w / 2, np.inf), column(x + patterns.w / 2, np.inf)
        self.bottom, self.top = column(patterns.y - patterns.h / 2, 0), column(patterns.y + patterns.h / 2, 0)
        self.is_blue = column(patterns.is_blue.astype(np.float64), 0) > 0

    def first_reaching(self, blocks: Ints, x: Floats) -> Ints:
        """From `blocks` [2, N] on, return each side's first whose right face is not behind `x` [N]."""
        while np.count_nonzero(behind := self.right.take(blocks) < x):
            blocks = blocks + behind
        return blocks
