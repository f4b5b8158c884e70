"""The bird's island from above, and its surroundings from the side."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import (
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    NIGHT,
    PANEL,
    RED,
    WHITE,
    WIDTH,
    YELLOW,
    Canvas,
    mix,
)
from sparring_mock.film.painter import Painter
from sparring_mock.games.hummingbird.game import Hummingbird
from sparring_mock.games.hummingbird.garden import (
    FLOWERS_PER_PLANT,
    PETAL_RADIUS,
    SIPS_PER_FLOWER,
    STEM_HEIGHT,
)
from sparring_mock.games.hummingbird.geometry import rotation
from sparring_mock.games.hummingbird.island import GROUND_HEIGHT, WALL_DISTANCE

_MAP_MIDDLE, _MAP_SCALE = np.array([148, 200]), 15.0  # pixels to a metre
_SPLIT = 296
_VIEW_MIDDLE, _VIEW_SCALE = np.array([468, 180]), 420.0
_VIEW_DEPTH = 0.7  # metres before and behind the bird
_TRAIL = 400


class HummingbirdPainter(Painter):
    """A flower is red while it has nectar. The ring marks the one that the bird is told of."""

    game: Hummingbird
    step_seconds = 0.05  # twice life, in which a bird drinks for two seconds
    is_smooth = True

    def __init__(self, game: Hummingbird) -> None:
        super().__init__(game)
        self._path: deque[Floats] = deque(maxlen=_TRAIL)  # position, then the way that the beak points

    def follow(self, actions: Actions, *, is_first: bool) -> None:
        """Keep the bird's path."""
        pose = np.stack([self.game.position[0], rotation(self.game.pitch[:1], self.game.yaw[:1])[0, 2]])
        if is_first:
            self._path.clear()
            self._path.append(pose)
        self._path.append(pose)

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the side view first, since the map covers what spills out of it."""
        position, forward = self._path[-2] + moment * (self._path[-1] - self._path[-2])
        self._paint_side(canvas, position, forward)
        canvas.box((0, 0), (_SPLIT, HEIGHT), NIGHT)
        canvas.line([(_SPLIT, 0), (_SPLIT, HEIGHT)], PANEL, 2)
        self._paint_map(canvas, position)

    def _paint_map(self, canvas: Canvas, position: Floats) -> None:
        def at(points: Floats) -> Floats:
            return _MAP_MIDDLE + _MAP_SCALE * points[..., ::2] * (1, -1)

        garden, angles = self.game.garden, np.radians(np.arange(30, 390, 60))
        corners = (
            WALL_DISTANCE / np.cos(np.pi / 6) * np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])
        )
        canvas.polygon(at(corners), PANEL)
        for centre, radius in zip(garden.island.obstacles, garden.island.obstacle_radii, strict=True):
            canvas.disc(at(centre), radius * _MAP_SCALE, mix(PANEL, GREY, 2 / 9))
        canvas.line(at(np.array(self._path)[:, 0]), BLUE, 1.5)
        has_nectar = garden.sips_left[0].reshape(-1, FLOWERS_PER_PLANT).any(axis=1)
        for plant, is_full in zip(garden.island.plants, has_nectar, strict=True):
            canvas.disc(at(plant), 2, RED if is_full else GREY)
        canvas.disc(at(position), 3.5, WHITE)
        canvas.text((12, 48), "from above")

    def _paint_side(self, canvas: Canvas, position: Floats, forward: Floats) -> None:
        ahead = forward * (1, 0, 1) / np.hypot(*forward[::2])
        to_screen = _VIEW_SCALE * np.column_stack([ahead, (0, -1, 0)])

        def at(points: Floats) -> Floats:
            return _VIEW_MIDDLE + (points - position) @ to_screen

        ground = _VIEW_MIDDLE[1] + _VIEW_SCALE * (position[1] - GROUND_HEIGHT)
        canvas.box((0, ground), (WIDTH, max(ground, HEIGHT)), PANEL)
        garden = self.game.garden
        depths = np.abs((garden.island.plants - position) @ np.cross(ahead, (0, 1, 0)))
        for plant in np.argsort(-depths):
            if (
                depths[plant] < _VIEW_DEPTH
                and abs(at(garden.island.plants[plant])[0] - _VIEW_MIDDLE[0]) < 240
            ):
                self._paint_plant(canvas, at, plant, haze=min(depths[plant] / _VIEW_DEPTH, 0.8))

        beak = forward @ to_screen / _VIEW_SCALE
        across = np.array([beak[1], -beak[0]])
        wing = 18 if len(self._path) % 2 else 9
        for shape, colour in (
            ([(-26, 4), (-26, -5), (-6, 0)], BLUE),
            ([(-16, 0), (-8, -6), (2, -4), (7, 0), (2, 5), (-8, 5)], GREEN),
            ([(-7, 3), (-14, wing), (0, 4)], BLUE),
            ([(5, -1.5), (18, 0), (5, 1.5)], WHITE),
        ):
            canvas.polygon(_VIEW_MIDDLE + np.array(shape) @ np.array([beak, across]), colour)
        canvas.text((_SPLIT + 12, 48), "from the bird's side")
        canvas.text(
            (WIDTH - 12, 48), f"flowers drained: {(garden.sips_left[0] == 0).sum()}", WHITE, align="right"
        )

    def _paint_plant(self, canvas: Canvas, at: Callable[[Floats], Floats], plant: int, haze: float) -> None:
        garden = self.game.garden
        root, stem = garden.island.plants[plant], garden.stems[0, plant]
        green = mix(GREEN, NIGHT, 0.35 + 0.65 * haze)
        canvas.line(at(np.array([root, root + STEM_HEIGHT * stem])), green, 4)
        for flower in range(plant * FLOWERS_PER_PLANT, (plant + 1) * FLOWERS_PER_PLANT):
            centre, sips = garden.centres[0, flower], garden.sips_left[0, flower]
            mouth = at(centre + 0.025 * garden.axes[0, flower])
            canvas.line([at(root + ((centre - root) @ stem - 0.03) * stem), at(centre), mouth], green, 2)
            canvas.disc(mouth, 0.7 * PETAL_RADIUS * _VIEW_SCALE, mix(RED if sips else GREY, NIGHT, haze))
            if sips:
                canvas.disc(mouth, 1 + 5 * sips / SIPS_PER_FLOWER, mix(YELLOW, NIGHT, haze))
            if flower == self.game.target[0]:
                canvas.disc(mouth, PETAL_RADIUS * _VIEW_SCALE, WHITE, rim=1)
