"""Pictures of Unity's examples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from sparring_bridge.arrays import Array, Floats
from sparring_mock.film.canvas import (
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    NIGHT,
    PANEL,
    RED,
    TOP,
    WHITE,
    WIDTH,
    YELLOW,
    Canvas,
    Colour,
    mix,
)
from sparring_mock.film.painter import Painter
from sparring_mock.film.rays import paint_rays
from sparring_mock.games.unity_examples import ball, basic, hallway, push_block, pyramids, soccer
from sparring_mock.games.unity_examples.arena import AWAY, as_points, to_world
from sparring_mock.games.unity_examples.cube import CubeGame
from sparring_mock.ray_sensor import RaySensor

_MIDDLE = np.array([WIDTH, HEIGHT + TOP]) / 2
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_FIRST = np.zeros(1, np.int64)
_WALL, _PURPLE = mix(PANEL, GREY, 5 / 9), mix(RED, BLUE, 4 / 9)


class BasicPainter(Painter):
    """The row of cells."""

    game: basic.Basic
    step_seconds = 0.15

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the prizes, and the agent over them."""
        centres = _MIDDLE + np.outer(np.arange(basic.CELLS) - (basic.CELLS - 1) / 2, (30, 0))
        for centre, prize in zip(centres, basic.PRIZES, strict=True):
            canvas.box(centre - 14, centre + 14, PANEL, 3)
            if prize:
                canvas.disc(centre, 6 + 6 * prize, GREEN)
                canvas.text(np.add(centre, (0, 32)), f"+{prize:g}", size=14, align="middle")
        agent = centres[self.game.cell[0]]
        canvas.box(agent - 11, agent + 11, BLUE, 3)


class BallPainter(Painter):
    """The cube and its ball, from in front and above."""

    game: ball.Ball
    _VIEW = np.array([[0.906, 0.163, -0.390], [0, -0.923, -0.385], [0.423, -0.349, 0.837]])
    """Turns (x, y, z) into right, down and away."""
    _SCALE = 34

    def _to_pixels(self, points: Floats) -> Floats:
        return _MIDDLE + (0, 18) + self._SCALE * (points @ self._VIEW)[..., :2]

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the faces that look this way. A ball that has fallen behind the cube is drawn first."""
        axes, position = ball.axes_of(self.game.rotation[:1])[0], self.game.position[0]
        is_behind = position @ axes[1] < ball.HALF_SIZE and position @ self._VIEW[:, 2] > 0
        disc = self._to_pixels(position), self._SCALE * self.game.radius[0, 0], WHITE
        canvas.disc(*disc)
        for axis, shade in enumerate((5 / 9, 0, 3 / 9)):
            normal = axes[axis] * -np.sign(axes[axis] @ self._VIEW[:, 2])
            corners = ball.HALF_SIZE * (normal + _CORNERS @ np.delete(axes, axis, axis=0))
            canvas.polygon(self._to_pixels(corners), mix(BLUE, NIGHT, shade))
        if not is_behind:
            canvas.disc(*disc)


class _ArenaPainter(Painter):
    """An arena from above, with the first agent's rays in the colour of what they hit."""

    game: CubeGame | soccer.Players
    floor: ClassVar[tuple[float, float]]
    """Half its size."""
    view: ClassVar[complex]
    """Turns and scales metres into pixels."""
    colours: ClassVar[Mapping[str, Colour]]
    rays: ClassVar[Mapping[int, tuple[RaySensor, float]]]
    """By its place in the contract, each sensor to draw and the yaw at which it is mounted."""

    def _to_pixels(self, points: Array) -> Floats:
        """Takes complex points, or [..., 2]."""
        points = np.asarray(points if np.iscomplexobj(points) else points @ (1, 1j))
        return _MIDDLE + as_points((points * self.view).conjugate()).reshape(*points.shape, 2)

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the floor, the rays, and the bodies with the agents last."""
        arena, at, yaws = self.game.arena, self._to_pixels, np.atleast_1d(self.game.yaw[0])
        positions, colours = arena.position[0], {"wall": _WALL, "agent": BLUE, **self.colours}
        canvas.polygon(at(_CORNERS * self.floor), PANEL)
        seen, eye = self.game.observe(_FIRST), as_points(positions)[0]
        for index, (sensor, yaw) in self.rays.items():
            paint_rays(canvas, sensor, seen[index][0], eye, yaws[0] + yaw, at, colours | {"wall": GREY})
        for index in (abs(positions) < AWAY / 2).nonzero()[0][::-1]:
            body, half_size = arena.bodies[index], arena.half_size[0, index]
            if body.radius:
                canvas.disc(at(positions[index]), body.radius * abs(self.view), colours[body.tag])
            else:
                corners = _CORNERS @ (half_size.real, 1j * half_size.imag) * arena.axis[0, index]
                canvas.polygon(at(positions[index] + corners), colours[body.tag])
        for position, yaw in zip(positions, yaws, strict=False):
            canvas.disc(at(position + 0.4j * to_world(yaw)), 2, WHITE)


class PushBlockPainter(_ArenaPainter):
    """Shows the low rays."""

    floor, view = (13, 13), 11.5
    colours: ClassVar = {"block": YELLOW, "goal": GREEN}
    rays: ClassVar = {1: (push_block.LOW_RAYS, 0)}


class HallwayPainter(_ArenaPainter):
    """The goals are on the right. O is yellow, and X is red."""

    floor, view = (10, 25), -11.5j
    colours: ClassVar = {"symbol_O": YELLOW, "symbol_O_Goal": YELLOW, "symbol_X": RED, "symbol_X_Goal": RED}
    rays: ClassVar = {0: (hallway.RAYS, 0)}


class PyramidsPainter(_ArenaPainter):
    """Shows the level rays. The switch is red until it is pressed, and the gold brick is yellow."""

    floor, view = (50, 50), 3.1
    colours: ClassVar = {"block": _PURPLE, "goal": YELLOW, "switchOff": RED, "switchOn": GREEN, "stone": GREY}
    rays: ClassVar = {0: (pyramids.RAYS[0], 0)}


class SoccerPainter(_ArenaPainter):
    """Each goal has the colour of the team that defends it."""

    floor, view = (17.4, 7.5), 15
    colours: ClassVar = {
        "ball": WHITE,
        "blueAgent": BLUE,
        "purpleAgent": _PURPLE,
        "blueGoal": BLUE,
        "purpleGoal": _PURPLE,
        "wall": NIGHT,  # they are far thicker than Unity's
    }
    rays: ClassVar = {0: (soccer.FRONT_RAYS, 0), 1: (soccer.BACK_RAYS, 180)}
