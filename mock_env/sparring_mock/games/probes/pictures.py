"""The probe games that have a place to show."""

from __future__ import annotations

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import BLUE, GREEN, HEIGHT, NIGHT, PANEL, RED, TOP, WHITE, WIDTH, Canvas, mix
from sparring_mock.film.painter import Painter
from sparring_mock.games.probes.cliff import SIZE, Cliff
from sparring_mock.games.probes.reach import EDGE, Reach


class _TrailPainter(Painter):
    """Keeps the episode's path, in pixels."""

    scale: float
    middle: Floats

    def __init__(self, game: Cliff | Reach) -> None:
        super().__init__(game)
        self._trail: list[Floats] = []

    def at(self, points: Floats | tuple[float, float]) -> Floats:
        return (WIDTH / 2, (TOP + HEIGHT) / 2) + self.scale * (points - self.middle) * (1, -1)

    def follow(self, actions: Actions, *, is_first: bool) -> None:
        is_at_start = is_first or not self.game.position[0].any()
        self._trail = [self.at((0, 0))] if is_at_start else self._trail
        self._trail.append(self.at(self.game.position[0]))

    def paint(self, canvas: Canvas, moment: float) -> None:
        canvas.line(self._trail, BLUE, 2)
        canvas.disc(self._trail[-1], 9, WHITE)


class ReachPainter(_TrailPainter):
    """The table, the target and the puck."""

    step_seconds, scale, middle = 0.04, 76, np.zeros(2)

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the table."""
        canvas.box(self.at((-EDGE, -EDGE)), self.at((EDGE, EDGE)), PANEL, 6)
        canvas.disc(self.at(self.game.target[0]), 15, GREEN, rim=3)
        super().paint(canvas, moment)


class CliffPainter(_TrailPainter):
    """The grid, the cliff and the goal."""

    step_seconds, scale, middle = 0.16, 50, (SIZE - 1) / 2

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the grid."""
        for x, y in np.ndindex(*SIZE):
            colour = PANEL if y or not x else GREEN if x == SIZE[0] - 1 else mix(NIGHT, RED, 5 / 9)
            canvas.box(self.at((x - 0.46, y - 0.46)), self.at((x + 0.46, y + 0.46)), colour, 4)
        super().paint(canvas, moment)
