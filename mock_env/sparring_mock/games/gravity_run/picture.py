"""Gravity Run from the side, with the inputs that the runner gets."""

from __future__ import annotations

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import BLUE, GREY, NIGHT, PANEL, RED, WHITE, WIDTH, YELLOW, Canvas, mix
from sparring_mock.film.painter import Painter
from sparring_mock.games.gravity_run.game import (
    DISTANCES,
    PHYSICS_STEP,
    RADIUS,
    RAY_LENGTH,
    SPEEDS,
    GravityRun,
)
from sparring_mock.games.gravity_run.patterns import RAY_HEIGHTS

_SCALE = 26.0  # pixels to a unit
_RUNNER_AT = 104.0, 170.0
_FLOOR, _CEILING = -3.095, 3.075
_TRAIL_STEPS = 16
_PAIRS = "own side", "other side", "own, 2nd", "other, 2nd"


class GravityRunPainter(Painter):
    """Blocks that would kill are solid, and the others faint."""

    game: GravityRun
    is_smooth = True

    def __init__(self, game: GravityRun) -> None:
        super().__init__(game)
        self._period = game.contract.decision_period
        self.step_seconds = PHYSICS_STEP * self._period
        self._heights: list[float] = []  # by physics step, the latest only
        self._last_step = self._period

    def follow(self, actions: Actions, *, is_first: bool) -> None:
        """Keep the runner's path, up to its death."""
        self._last_step = min(int(self.game.fatal_steps[0]), self._period)
        earlier = [] if is_first else self._heights[-_TRAIL_STEPS - 1 : -1]
        self._heights = [*earlier, *self.game.heights[:, 0].tolist()]

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the corridor as it was at the nearest physics step."""
        game, track = self.game, self.game.track
        steps_left = self._period - min(round(moment * self._period), self._last_step)
        time = int(game.time[0]) - steps_left
        heights = np.array(self._heights[: len(self._heights) - steps_left][-_TRAIL_STEPS:])
        xs = game.origin[0] + DISTANCES[time - len(heights) + 1 : time + 1]
        x, y = xs[-1], heights[-1]
        since_swap = game.since_swap[0] - steps_left
        is_blue = bool(game.is_blue[0]) != (game.options.colours and since_swap < 0)

        def at(track_x: Floats | float, height: Floats | float) -> Floats:
            return np.stack([(track_x - x) * _SCALE, -np.asarray(height) * _SCALE], axis=-1) + _RUNNER_AT

        for side, ray_height in enumerate(RAY_HEIGHTS):
            canvas.line([at(x, ray_height), at(x + RAY_LENGTH, ray_height)], PANEL)
            block = max(game.blocks[side, 0] - 8, track.first_blocks[side, game.course[0]])
            while track.left[block] < x + WIDTH / _SCALE:
                colour = BLUE if track.is_blue[block] else RED
                shade = mix(NIGHT, colour, 1 if track.is_blue[block] != is_blue else 1 / 3)
                canvas.box(
                    at(track.left[block], track.bottom[block]),
                    at(track.right[block], track.top[block]),
                    shade,
                    3,
                )
                block += 1
        for surface, outward in (_FLOOR, -0.7), (_CEILING, 0.7):
            canvas.box(at(x - 5, surface), at(x + 25, surface + outward), PANEL)
            for mark in np.arange(x // 4 - 1, x // 4 + 7) * 4:
                canvas.line([at(mark, surface), at(mark - 0.4, surface + outward)], NIGHT, 2)

        colour = BLUE if is_blue else RED
        canvas.line(at(xs, heights), mix(NIGHT, colour, 4 / 9), 3)
        if game.options.colours and 0 <= since_swap < game.level.invincible_steps:
            canvas.disc(at(x, y), 1.2 * _SCALE, WHITE, rim=1.5)
        canvas.box(at(x - RADIUS, y - 2 * RADIUS), at(x + RADIUS, y + 2 * RADIUS), colour, RADIUS * _SCALE)
        canvas.disc(at(x + 0.15, y + (-0.35 if game.on_ceiling[0] else 0.35)), 3, WHITE)
        if game.fatal_steps[0] <= self._period - steps_left:
            canvas.disc(at(x, y), 1.5 * _SCALE, YELLOW, rim=3)
        canvas.text((WIDTH - 12, 52), f"speed {SPEEDS[time]:.1f}", align="right")
        self._paint_inputs(canvas)

    def _paint_inputs(self, canvas: Canvas) -> None:
        inputs = self.game.observe(np.zeros(1, np.int64))[0][0]
        dials = [
            (name, inputs[2 * i], YELLOW if inputs[2 * i + 1] else GREY) for i, name in enumerate(_PAIRS)
        ]
        dials += [("overhead", inputs[8], GREY), *(("to the swap", each, WHITE) for each in inputs[9:])]
        pitch = (WIDTH - 12) / len(dials)
        canvas.text((12, 294), "Inputs: the distance to each block, in yellow if it kills")
        for index, (name, value, colour) in enumerate(dials):
            left = 12 + index * pitch
            canvas.box((left, 312), (left + pitch - 12, 324), PANEL, 3)
            if value > 0:
                canvas.box((left, 312), (left + value * (pitch - 12), 324), colour, 3)
            canvas.text((left, 338), name, size=11)
