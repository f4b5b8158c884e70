"""How many free cells each move leads to, which is what tells a trap."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Ints
from sparring_mock.loading import GameError


class RoomFinder:
    """Flooding a board costs as much as hundreds of moves, so this floods only where the answer is in doubt.

    If the safe moves touch each other around the head, they share one region, which has lost only the head's
    cell since the last step. While that bound leaves enough room, the exact count does not matter.
    """

    def __init__(self, boards: Ints, offsets: Ints) -> None:
        """`boards` is [agents, rows, columns], and `offsets` [4] is a step under each heading."""
        try:
            from scipy import ndimage  # slow to load, and only the rich observation needs it
        except ImportError:
            raise GameError("Snake's observation=rich needs SciPy: pip install scipy") from None
        self._label = ndimage.label
        self._boards, self._cells, self._offsets = boards, boards.reshape(-1), offsets
        self._bounds = np.zeros(len(boards), np.int64)  # the least room that is left around each head
        self._rooms = np.zeros((3, len(boards)), np.int64)  # the least behind each move, as last measured

    def forget(self, agents: Ints) -> None:
        """These boards are new."""
        self._bounds[agents] = 0

    def follow(self, moves: Ints) -> None:
        """Every snake has made a move, [agents]."""
        self._bounds = np.choose(moves, self._rooms) - 1

    def measure(self, agents: Ints, heads: Ints, headings: Ints, freed: Ints, enough: Ints) -> Ints:
        """Return [3, N] rooms: exact below `enough` [N], and 0 for a move that kills.

        `headings` [3, N] are those of the moves, and a cell is free if its step is at most `freed` [N].
        """
        steps = self._offsets[headings]
        targets = heads + steps
        is_free = self._cells[targets] <= freed
        corner_is_free = self._cells[targets[0] + steps[1:]] <= freed
        links = is_free[0] & is_free[1:] & corner_is_free
        is_split = is_free.sum(axis=0) - links.sum(axis=0) > 1
        bounds = self._bounds[agents]
        rooms = bounds * is_free
        for row in (is_split | (bounds < enough)).nonzero()[0]:
            board = self._boards[agents[row]]
            regions = self._label(board <= freed[row])[0].ravel()
            entered = regions[targets[:, row] % board.size].tolist()
            rooms[:, row] = [region and np.count_nonzero(regions == region) for region in entered]
        self._rooms[:, agents] = rooms
        return rooms
