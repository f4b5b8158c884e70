"""A mock with rays, stacking, Max Step and a picture. From this folder: sparring learn --mock coins.py."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock import BatchedGame, Colliders, Contract, GameOptions, RaySensor
from sparring_mock.film.canvas import BLUE, GREY, PANEL, YELLOW, Canvas
from sparring_mock.film.painter import Painter
from sparring_mock.film.rays import paint_rays

CORNERS = np.array([(-5, -5), (5, -5), (5, 5), (-5, 5)])  # of the room, as (x, z)
WALLS = Colliders.walls("wall", starts=CORNERS, ends=np.roll(CORNERS, 1, axis=0))
EYES = RaySensor("Eyes", detectable_tags=["coin", "wall"], ray_length=12, stacked_raycasts=2)
CONTRACT = Contract(
    behavior="Coins",
    sensors=(EYES.sensor,),
    actions=ActionSpec(continuous=2),  # forward, turn
    decision_period=5,
    max_step=500,  # so an episode has at most 100 decisions
)


def to_pixels(points: Floats) -> Floats:
    """Turn [..., 2] points of the room into the picture's, whose y runs down."""
    return np.array([320, 196]) + points * np.array([30, -30])


class CoinsPainter(Painter):
    """Draws the first agent's room from above."""

    game: Coins

    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw one frame."""
        position, yaw, (seen,) = self.game.positions[0], self.game.yaws[0], self.game.observe(np.array([0]))
        canvas.polygon(to_pixels(CORNERS), PANEL)
        paint_rays(canvas, EYES, seen[0], position, yaw, to_pixels, {"coin": YELLOW, "wall": GREY})
        canvas.disc(to_pixels(self.game.coins[0]), 15, YELLOW)
        canvas.disc(to_pixels(position), 10, BLUE)


class Coins(BatchedGame):
    """Drive to a coin. Each agent has a room of its own, as in a scene with many training areas."""

    painter = CoinsPainter

    class Options(GameOptions):
        """Each is set with --option."""

        agents: int = 16

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.positions, self.coins = np.zeros((2, self.agents, 2))
        self.yaws = np.zeros(self.agents)  # degrees clockwise from +z

    def begin(self, agents: Ints) -> None:
        """Put these agents and their coins anywhere."""
        self.positions[agents], self.coins[agents] = self.rng.uniform(-4, 4, (2, len(agents), 2))
        self.yaws[agents] = self.rng.uniform(0, 360, len(agents))

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Turn and drive. The coin pays 1 and ends the episode."""
        forward, turn = np.clip(actions.continuous, -1, 1).T
        self.yaws += 20 * turn
        headings = np.column_stack([np.sin(np.radians(self.yaws)), np.cos(np.radians(self.yaws))])
        self.positions = np.clip(self.positions + 0.4 * forward[:, None] * headings, -4.4, 4.4)
        has_coin = np.linalg.norm(self.coins - self.positions, axis=1) < 1
        return has_coin * 1.0, has_coin

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Return the newest frame alone. BatchedGame stacks it."""
        coins = Colliders.circles("coin", self.coins[agents, None], radius=0.5)
        return [EYES.cast(self.positions[agents], self.yaws[agents], WALLS + coins)]
