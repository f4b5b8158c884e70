"""The cart, its pole and the limits of both."""

from __future__ import annotations

import numpy as np

from sparring_bridge import Actions
from sparring_mock.film.canvas import BLUE, GREY, PANEL, RED, WHITE, WIDTH, YELLOW, Canvas
from sparring_mock.film.painter import Painter
from sparring_mock.games.cartpole.game import HALF_LENGTH, MAX_OFFSET, MAX_TILT, CartPole

_SCALE = 112.0  # pixels to a metre
_RAIL = 270


class CartPolePainter(Painter):
    """An arrow shows the push."""

    game: CartPole
    step_seconds = 0.02
    _push = 0

    def follow(self, actions: Actions, *, is_first: bool) -> None:
        """Keep the push."""
        self._push = 2 * int(actions.discrete[0, 0]) - 1

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the cart."""
        offset, _, tilt, _ = self.game.state[:, 0]
        canvas.line([(0, _RAIL), (WIDTH, _RAIL)], GREY, 2)
        for end in WIDTH / 2 + _SCALE * MAX_OFFSET * np.array([-1, 1]):
            canvas.line([(end, _RAIL - 14), (end, _RAIL + 14)], RED, 3)
        pivot = np.array([WIDTH / 2 + _SCALE * offset, _RAIL - 34])

        def tip(angle: float, length: float = 2 * HALF_LENGTH) -> np.ndarray:
            return pivot + _SCALE * length * np.array([np.sin(angle), -np.cos(angle)])

        canvas.polygon([pivot, *(tip(angle, 1.15) for angle in np.linspace(-MAX_TILT, MAX_TILT, 7))], PANEL)
        canvas.box(pivot - (34, 2), pivot + (34, 24), BLUE, 5)  # noqa: RUF005
        for side in -20, 20:
            canvas.disc((pivot[0] + side, _RAIL - 8), 7, GREY)
        canvas.line([pivot, tip(tilt)], RED if abs(tilt) > MAX_TILT else YELLOW, 7)
        canvas.disc(pivot, 5, WHITE)
        canvas.polygon(pivot + np.array([(-42, 11), (-54, 3), (-54, 19)]) * (self._push, 1), WHITE)
