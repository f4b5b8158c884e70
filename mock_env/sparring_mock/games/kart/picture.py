"""The track from above, beside the kart's controls."""

from __future__ import annotations

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import BLUE, GREEN, GREY, NIGHT, PANEL, RED, WHITE, YELLOW, Canvas, mix
from sparring_mock.film.painter import Painter
from sparring_mock.film.rays import paint_rays
from sparring_mock.games.kart.game import BOOST, BRAKE, NOTHING, RAYS, TOP_SPEED, Kart
from sparring_mock.games.kart.track import EDGES, SECTIONS, SECTIONS_PER_CHECKPOINT, pairs

_SCALE = 3.3  # pixels to a metre
_LEFT, _WIDTH = 536, 90  # of the bars
_BODY = np.array([2.2, -1.4 + 1.3j, -0.7, -1.4 - 1.3j])


def _to_pixels(points: Floats) -> Floats:
    return np.array([264, 198]) + points * np.array([_SCALE, -_SCALE])


class KartPainter(Painter):
    """The next checkpoint is green. The kart is red while it brakes, and yellow while it asks for boost."""

    game: Kart
    _steering = _throttle = 0.0
    _choice = NOTHING

    def follow(self, actions: Actions, *, is_first: bool) -> None:
        """Keep the controls."""
        self._steering, self._throttle = np.clip(actions.continuous[0], -1, 1)
        self._choice = int(actions.discrete[0, 0])

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the track and the kart."""
        game = self.game
        inner, outer = _to_pixels(pairs(EDGES))
        canvas.polygon(outer, PANEL)
        canvas.polygon(inner, NIGHT)
        for section in range(0, SECTIONS, SECTIONS_PER_CHECKPOINT):
            is_next = section == game.next_checkpoint[0] % SECTIONS
            canvas.line([inner[section], outer[section]], GREEN if is_next else mix(PANEL, GREY, 1 / 3), 2)
        for wall in inner, outer:
            canvas.line([*wall, wall[0]], GREY, 2)
        rays, yaw = game.observe(np.zeros(1, np.int64))[0][0], 90 - np.degrees(game.heading[0])
        paint_rays(canvas, RAYS, rays, pairs(game.position)[0], yaw, _to_pixels, {"wall": WHITE})
        body = game.position[0] + _BODY * np.exp(1j * game.heading[0])
        canvas.polygon(_to_pixels(pairs(body)), {BRAKE: RED, BOOST: YELLOW}.get(self._choice, BLUE))

        bars = [
            (f"{game.speed[0]:.0f} m/s", 0, game.speed[0] / TOP_SPEED, WHITE),
            ("steering", 0.5, (self._steering + 1) / 2, BLUE),
            ("throttle", 0, (self._throttle + 1) / 2, GREEN),
            ("brake", 0, float(self._choice == BRAKE), RED),
            ("boost left", 0, game.charge[0], YELLOW),
        ]
        for row, (name, start, end, colour) in enumerate(bars):
            y = 84 + 52 * row
            canvas.text((_LEFT, y), name)
            canvas.box((_LEFT, y + 12), (_LEFT + _WIDTH, y + 22), PANEL, 3)
            if start != end:
                canvas.box((_LEFT + _WIDTH * start, y + 12), (_LEFT + _WIDTH * end, y + 22), colour, 3)
