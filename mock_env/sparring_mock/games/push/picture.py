"""The arena from above, once for each fan of rays."""

from __future__ import annotations

import functools

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import BLUE, GREEN, GREY, PANEL, WHITE, YELLOW, Canvas, mix
from sparring_mock.film.painter import Painter
from sparring_mock.film.rays import paint_rays
from sparring_mock.games.push.arena import BLOCK_SIZE, GOAL_LINE, HALF_WIDTH, HIGH_RAYS, LOW_RAYS
from sparring_mock.games.push.game import Push

_SCALE = 11.4  # pixels to a metre
_COLOURS = {"block": YELLOW, "goal": GREEN, "wall": GREY}


def _to_pixels(middle: float, points: Floats) -> Floats:
    return np.array([middle, 206]) + points * np.array([_SCALE, -_SCALE])


class PushPainter(Painter):
    """Each ray has the colour of what it hits."""

    game: Push

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the arena twice."""
        game = self.game
        position, yaw, block = game.position[0], game.yaw[0], game.block[0]
        high, low = game.observe(np.zeros(1, np.int64))
        for middle, title, sensor, seen in (
            (164, "low rays", LOW_RAYS, low),
            (476, "high rays", HIGH_RAYS, high),
        ):
            at = functools.partial(_to_pixels, middle)
            canvas.text((middle, 48), title, align="middle")
            corner = np.full(2, HALF_WIDTH)
            canvas.box(at(-corner), at(corner), PANEL)
            canvas.box(at(np.array([-HALF_WIDTH, GOAL_LINE])), at(corner), mix(PANEL, GREEN, 5 / 9))
            canvas.box(at(block - BLOCK_SIZE / 2), at(block + BLOCK_SIZE / 2), YELLOW, 2)
            paint_rays(canvas, sensor, seen[0], position, yaw, at, _COLOURS)
            canvas.disc(at(position), 0.6 * _SCALE, BLUE)
            nose = position + 0.5 * np.array([np.sin(np.radians(yaw)), np.cos(np.radians(yaw))])
            canvas.disc(at(nose), 2.5, WHITE)
