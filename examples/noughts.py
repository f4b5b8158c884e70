"""Noughts and crosses, as a turn-based mock. Try: sparring learn --mock noughts.py"""

from collections.abc import Sequence

import numpy as np

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock import Contract, GameOptions, Sensor, TurnBasedGame

CONTRACT = Contract("Noughts", (Sensor("VectorSensor_size9", (9,)),), ActionSpec(branches=(9,)))
LINES = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]]


class Noughts(TurnBasedGame):
    """Three in a line win."""

    class Options(GameOptions):
        """What --option can set."""

        boards: int = 16

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.boards)
        self.cells = np.zeros((self.boards, 9))  # 1 for player 0, and -1 for player 1

    def begin(self, boards: Ints) -> None:
        """Wipe these boards."""
        self.cells[boards] = 0

    def play(self, actions: Actions) -> tuple[Floats, Bools]:
        """Put a mark on every board. Return who has won by it, and which matches are over."""
        self.cells[np.arange(self.boards), actions.discrete[:, 0]] = 1 - 2 * self.turn
        has_won = (abs(self.cells[:, LINES].sum(axis=2)) == 3).any(axis=1)
        return 1.0 * has_won, has_won | self.cells.all(axis=1)

    def observe(self, boards: Ints, player: int) -> Sequence[Floats]:
        """Each player sees its own marks as 1, so that one model can play either side."""
        return [self.cells[boards] * (1 - 2 * player)]

    def allowed(self, boards: Ints, player: int) -> Bools:
        """The empty cells."""
        return self.cells[boards] == 0
