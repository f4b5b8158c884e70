"""Drawing Connect Four."""

from __future__ import annotations

from sparring_mock.film.canvas import NIGHT, PANEL, RED, TOP, WIDTH, YELLOW, Canvas
from sparring_mock.film.painter import Painter
from sparring_mock.games.connect_four.bitboards import CELLS, COLUMNS, ROWS

_CELL = 50
_LEFT, _BOTTOM = (WIDTH - COLUMNS * _CELL) / 2, TOP + 14 + ROWS * _CELL


class ConnectFourPainter(Painter):
    """Red moves first."""

    step_seconds = 0.4

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the first board."""
        canvas.box((_LEFT - 6, TOP + 8), (WIDTH - _LEFT + 6, _BOTTOM + 6), PANEL, 10)
        red, yellow = self.game.discs[0]
        for index, bit in enumerate(CELLS):
            column, row = divmod(index, ROWS)
            centre = _LEFT + (column + 0.5) * _CELL, _BOTTOM - (row + 0.5) * _CELL
            canvas.disc(centre, 0.42 * _CELL, RED if red & bit else YELLOW if yellow & bit else NIGHT)
