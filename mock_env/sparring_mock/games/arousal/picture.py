"""The second of hand speeds that the agent sees, above a trace of its guesses against the truth."""

from __future__ import annotations

from collections import deque

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arousal.features import SAMPLES
from sparring_mock.film.canvas import BLUE, GREEN, GREY, PANEL, RED, WHITE, Canvas
from sparring_mock.film.painter import Painter
from sparring_mock.games.arousal.game import Arousal, closeness

_LEFT, _RIGHT = 56, 624
_SPEEDS, _TRACE = (64, 150), (190, 346)  # from top to bottom
_TOP_SPEED = 4.0
_GUESSES = 40


class ArousalPainter(Painter):
    """Each episode is another person, so the truth moves in steps."""

    game: Arousal
    pauses_at_ends = False

    def __init__(self, game: Arousal) -> None:
        super().__init__(game)
        self.step_seconds = 0.4 if game.options.rule == "one-guess" else 0.1
        self._trace: deque[tuple[float, float, bool]] = deque(maxlen=_GUESSES)

    def follow(self, actions: Actions, *, is_first: bool) -> None:
        """Keep the truth, the guess, and whether it was a hit."""
        truth, guess = self.game.playing[0].label, float(np.clip(actions.continuous[0, 0], -1, 1))
        self._trace.append((truth, guess, bool(closeness(np.abs(guess - truth)) >= self.game.threshold)))

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw both charts."""
        for top, bottom in _SPEEDS, _TRACE:
            canvas.box((_LEFT, top), (_RIGHT, bottom), PANEL, 4)
        canvas.text((_LEFT, 50), "Each hand's speed over the last second")
        speeds = self.game.observe(np.zeros(1, np.int64))[0].reshape(SAMPLES, 2)
        heights = np.interp(np.sqrt(np.abs(speeds) / _TOP_SPEED), (0, 1), (_SPEEDS[1] - 3, _SPEEDS[0] + 3))
        for hand, (name, colour) in enumerate([("left", BLUE), ("right", WHITE)]):
            canvas.line(np.column_stack([np.linspace(_LEFT, _RIGHT, SAMPLES), heights[:, hand]]), colour, 1.5)
            canvas.text((_RIGHT - 70 + 36 * hand, 50), name, colour)
        for speed in 0, 1, 4:
            y = np.interp((speed / _TOP_SPEED) ** 0.5, (0, 1), (_SPEEDS[1] - 5, _SPEEDS[0] + 5))
            canvas.text((_LEFT - 6, y), f"{speed} m/s", size=11, align="right")

        def height(arousal: float) -> float:
            return float(np.interp(arousal, (-1, 1), (_TRACE[1] - 8, _TRACE[0] + 8)))

        canvas.text((_LEFT, 176), "True arousal, and the agent's guesses")
        canvas.text((_RIGHT - 70, 176), "hit", GREEN)
        canvas.text((_RIGHT - 34, 176), "miss", RED)
        for arousal, name in (1, "panic"), (0, "0"), (-1, "calm"):
            canvas.text((_LEFT - 6, height(arousal)), name, size=11, align="right")
        pitch = (_RIGHT - _LEFT) / _GUESSES
        steps = [
            (_LEFT + (i + end) * pitch, height(each[0]))
            for i, each in enumerate(self._trace)
            for end in (0, 1)
        ]
        canvas.line(steps, GREY, 1.5)
        for index, (_, guess, is_hit) in enumerate(self._trace):
            canvas.disc((_LEFT + (index + 0.5) * pitch, height(guess)), 3.5, GREEN if is_hit else RED)
