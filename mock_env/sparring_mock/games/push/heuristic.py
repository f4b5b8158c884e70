"""A player of `push` that sees only the rays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_mock.games.push import arena
from sparring_mock.games.push.arena import LOW_RAYS, STACK, TAGS

_BLOCK, _GOAL = TAGS.index("block"), TAGS.index("goal")
_LEFT_TO_RIGHT = np.argsort(LOW_RAYS.angles)
_ANGLES = np.radians(LOW_RAYS.angles[_LEFT_TO_RIGHT])
_WAYS = np.sin(_ANGLES) + 1j * np.cos(_ANGLES)  # right + i forward
_TO_CENTRE = 1.5  # metres from a ray's hit to the block's centre, at least


def push_from_behind(
    observations: Sequence[Floats], allowed: Bools, rng: np.random.Generator | None
) -> Actions:
    """Face the goal, back up until the block is ahead, line up with it, and push."""
    count = len(allowed)
    high, low = (
        each.reshape(count, STACK, len(_WAYS), len(TAGS) + 2)[:, :, _LEFT_TO_RIGHT] for each in observations
    )
    yaw, slack = _yaw_from_goal(high[:, -1])

    # A far block can fall between two rays, so take the newest frame that shows it.
    shows_block = low[..., _BLOCK].max(axis=2) > 0
    block = _block_place(low[np.arange(count), STACK - 1 - shows_block[:, ::-1].argmax(axis=1)])
    block *= np.exp(-1j * yaw)
    aside, ahead = np.abs(block.real), block.imag
    toward_block = np.where(block.real > 0, arena.STRAFE_RIGHT, arena.STRAFE_LEFT)

    conditions, actions = zip(
        (yaw > slack, arena.TURN_LEFT),
        (yaw < -slack, arena.TURN_RIGHT),
        (~shows_block.any(axis=1), arena.BACK),
        (aside > 2.2, toward_block),
        (ahead < 1.2, arena.BACK),
        (aside > 0.85 + 0.1 * ahead, toward_block),
        strict=True,
    )
    choices = np.select(conditions, actions, arena.FORWARD)
    return Actions(np.zeros((count, 0), np.float32), choices[:, None].astype(np.int64))


def _yaw_from_goal(rays: Floats) -> tuple[Floats, Floats]:
    """Return how far each agent is turned to the right of the goal, and how much of that to let pass."""
    on_goal, points = rays[..., _GOAL], rays[..., -1] * _WAYS
    # Two hits give the goal's line. One gives only a rough direction.
    line = (np.diff(points) * on_goal[:, 1:] * on_goal[:, :-1]).sum(axis=1)
    roughly = np.where(on_goal.any(axis=1), -on_goal @ _ANGLES, np.pi)
    return np.where(line != 0, np.angle(line), roughly), np.radians(np.where(line != 0, 11, 31))


def _block_place(rays: Floats) -> Array:
    """Guess the block's centre as right + i forward, trusting the shortest rays most."""
    distances = np.maximum(rays[..., -1] * LOW_RAYS.ray_length, 1e-3)
    bearing = np.angle((rays[..., _BLOCK] / distances**2) @ _WAYS)
    nearest = np.where(rays[..., _BLOCK], distances, LOW_RAYS.ray_length).min(axis=1)
    return (nearest + _TO_CENTRE) * np.exp(1j * bearing)
