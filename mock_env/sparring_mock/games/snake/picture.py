"""The snake's board, beside what the snake sees."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Floats, Ints
from sparring_mock.film.canvas import BLUE, GREEN, HEIGHT, PANEL, RED, TOP, WHITE, WIDTH, YELLOW, Canvas, mix
from sparring_mock.film.painter import Painter
from sparring_mock.games.snake.game import FIRST_LENGTH, Snake

_ROOM = np.array([432, HEIGHT - TOP - 20])
_SIDE = 462
_SHADES = 9


class SnakePainter(Painter):
    """The body fades toward the tail."""

    game: Snake

    def __init__(self, game: Snake) -> None:
        super().__init__(game)
        self._cells = np.array([game.options.width, game.options.height])
        self._size = float((_ROOM / self._cells).min())
        self._corner = (12, TOP + 10) + (_ROOM - self._size * self._cells) / 2
        self.step_seconds = 1 / self._cells.max()  # a second to cross the board

    def _at(self, cells: Ints) -> Floats:
        return self._corner + self._size * (np.stack(self.game.position(cells), axis=-1) + 0.5)

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the board."""
        game, size = self.game, self._size
        canvas.box(self._corner, self._corner + size * self._cells, PANEL, 3)
        canvas.disc(self._at(game.food[0]), max(2, 0.55 * size), RED)
        entered = game.boards[0].ravel()
        body = np.flatnonzero((entered > game.time[0] - game.length[0]) & (entered <= game.time[0]))
        points = self._at(body[np.argsort(entered[body])])
        half = max(0.5, 0.38 * size)
        for index in range(1, len(points)):
            ends = np.sort(points[index - 1 : index + 1], axis=0)
            shade = mix(BLUE, GREEN, round(_SHADES * index / (len(points) - 1)) / _SHADES)
            canvas.box(ends[0] - half, ends[1] + half, shade)
        canvas.disc(points[-1], max(2, 0.55 * size), WHITE)

        canvas.text((_SIDE, 60), "food eaten")
        canvas.text((_SIDE, 88), str(game.length[0] - FIRST_LENGTH), WHITE, 32)
        inputs = game.observe(np.zeros(1, np.int64))[0][0]
        is_rich = len(inputs) > 11
        canvas.text((_SIDE, 140), "room after each move" if is_rich else "moves that are safe")
        for row, (name, move) in enumerate([("left", 2), ("straight", 0), ("right", 1)]):
            y, left, right = 166 + 24 * row, _SIDE + 56, WIDTH - 14
            share = inputs[11 + move] if is_rich else 1 - inputs[move]
            canvas.text((_SIDE, y), name)
            canvas.box((left, y - 6), (right, y + 6), PANEL if share else RED, 3)
            if share:
                canvas.box(
                    (left, y - 6), (left + share * (right - left), y + 6), GREEN if share == 1 else YELLOW, 3
                )
