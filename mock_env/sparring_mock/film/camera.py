"""A game in this process that films its first agent."""

from __future__ import annotations

import functools
import io
import math
import pkgutil
from collections.abc import Callable, Mapping

import numpy as np
from PIL import Image

from sparring_bridge import Actions, BehaviorKey, Steps, Tick
from sparring_bridge.arrays import Bools, Floats
from sparring_mock.batched import BatchedGame
from sparring_mock.film.canvas import GREY, PANEL, TOP, WHITE, WIDTH, Canvas
from sparring_mock.film.dials import paint_dials
from sparring_mock.film.painter import Painter
from sparring_mock.game import Game
from sparring_mock.local import GameEnvironment
from sparring_mock.turn_based import TurnBasedGame

FRAME_SECONDS = 0.04
_DIALS_SECONDS = 0.2
_PAUSE_FRAMES = 15


class Camera(GameEnvironment):
    """Films until it has `seconds` of film or `episodes` have ended, at `speed` times the game's own pace."""

    def __init__(self, game: Game, title: str, seconds: float, episodes: int | None, speed: float) -> None:
        super().__init__(game)
        self.behavior: str | None = None
        """Which to film, in a game without a painter. Nothing is filmed until this is set."""
        self.returns: list[float] = []
        """Of the episodes that ended on film."""
        self._title, self._episodes, self._speed = title, episodes, speed
        self._most_frames = max(1, round(seconds / FRAME_SECONDS))
        self._pictures: list[Image.Image] = []
        self._counts: list[int] = []  # for how many frames each picture stays
        self._frames = self._decisions = 0
        self._clock = self._return = 0.0  # the clock is in frames
        self._tick = Tick()
        self._agent = 0
        self._dials: Callable[[Canvas, float], None] | None = None  # of that agent's last decision
        self._painter: Painter | None = None
        if game.painter and isinstance(painted := game.painted(), (BatchedGame, TurnBasedGame)):
            kind = pkgutil.resolve_name(game.painter) if isinstance(game.painter, str) else game.painter
            self._painter = kind(painted)
            painted.on_advance = self._film_advance

    @property
    def seconds(self) -> float:
        """The film's length."""
        return self._frames * FRAME_SECONDS

    @property
    def is_full(self) -> bool:
        """Whether the film is over."""
        return self._frames >= self._most_frames or len(self.returns) == self._episodes

    def receive(self, timeout: float) -> Tick:
        """Run the game up to its next entries."""
        self._tick = super().receive(timeout)
        return self._tick

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Keep the actions for the next `receive`."""
        super().send(actions)
        for key, steps in self._tick.steps.items():
            if self._painter is None and key.name == self.behavior:
                self._film_entries(key.name, steps, actions[key])

    def _film_entries(self, behavior: str, steps: Steps, actions: Actions) -> None:
        """Follow one agent to its episode's end, and then the next that asks.

        A decision is drawn at the entry after it, which brings its reward.
        """
        for row, agent in enumerate(steps.ids.tolist()):
            if self.is_full or (steps.done[row] if self._dials is None else agent != self._agent):
                continue
            if self._dials:
                self._return += float(steps.rewards[row])
                self._expose(self._dials, _DIALS_SECONDS)
            if steps.done[row]:
                self._dials = None
                self._end_episode()
            else:
                answer = actions.take(np.array([np.count_nonzero(~steps.done[:row])]))
                entry = steps.take(slice(row, row + 1))
                self._agent, self._dials = (
                    agent,
                    functools.partial(paint_dials, self.specs[behavior], entry, answer),
                )

    def _film_advance(self, actions: Actions, rewards: Floats, ended: Bools) -> None:
        painter = self._painter
        assert painter is not None
        if self.is_full:
            return
        painter.follow(actions, is_first=self._decisions == 0)
        self._decisions += 1
        self._return += float(rewards[0])
        self._expose(painter.paint, painter.step_seconds, is_smooth=painter.is_smooth)
        if ended[0]:
            if painter.pauses_at_ends:
                self._shoot(painter.paint, 1, _PAUSE_FRAMES)
            self._end_episode()

    def _end_episode(self) -> None:
        self.returns.append(self._return)
        self._decisions, self._return = 0, 0.0

    def _expose(
        self, paint: Callable[[Canvas, float], None], seconds: float, is_smooth: bool = False
    ) -> None:
        """Draw the frames that fall within one decision."""
        start, span = self._clock, seconds / self._speed / FRAME_SECONDS
        self._clock += span
        due = range(math.ceil(start - 1e-9), math.ceil(self._clock - 1e-9))
        if is_smooth:
            for frame in due:
                self._shoot(paint, max(0, frame - start) / span, 1)
        elif due:
            self._shoot(paint, 1, len(due))

    def _shoot(self, paint: Callable[[Canvas, float], None], moment: float, frames: int) -> None:
        if (frames := min(frames, self._most_frames - self._frames)) <= 0:
            return
        canvas = Canvas()
        paint(canvas, moment)
        canvas.box((0, 0), (WIDTH, TOP), PANEL)
        canvas.text((12, TOP / 2), self._title[:44], WHITE, 14)
        canvas.text((WIDTH - 215, TOP / 2), f"episode {len(self.returns) + 1}", GREY, 13)
        canvas.text(
            (WIDTH - 115, TOP / 2),
            f"return {round(self._return, 1) + 0.0:,.{1 if abs(self._return) < 1e3 else 0}f}",  # never -0.0
            WHITE,
            13,
        )
        self._pictures.append(canvas.frame())
        self._counts.append(frames)
        self._frames += frames

    def gif(self) -> bytes:
        """Return the film, which must have a frame, as a file's bytes."""
        first, *rest = self._pictures
        durations, file = [round(1000 * FRAME_SECONDS * count) for count in self._counts], io.BytesIO()
        duration = durations if rest else durations[0]
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
        return file.getvalue()
