"""Mistakes in the rewards."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from sparring_bridge import Actions, Steps
from sparring_bridge.arrays import Bools, Floats
from sparring_mock.batched import BatchedGame
from sparring_mock.game import Game
from sparring_mock.mistakes.wrapping import Planting, edit_entries, wraps

_FACTOR, _SMALL_PENALTY, _LARGE_PENALTY = 2000, 0.001, 0.5


def _lift_bounds(game: Game) -> None:
    if isinstance(game, BatchedGame):
        game.adopt(dataclasses.replace(game.contract, rewards=None))


def _edit_rewards(game: BatchedGame, edit: Callable[[Floats], Floats]) -> None:
    _lift_bounds(game)

    @wraps(game, "advance")
    def advance(
        original: Callable[[Actions], tuple[Floats, Bools]], actions: Actions
    ) -> tuple[Floats, Bools]:
        rewards, ended = original(actions)
        return edit(rewards), ended


def huge(game: Game, planting: Planting) -> None:
    """Rewards are points of a score."""
    factor = planting.amount(_FACTOR)

    def edit(steps: Steps) -> None:
        steps.rewards[:] *= factor
        steps.group_rewards[:] *= factor

    _lift_bounds(game)
    edit_entries(game, edit)


def never_paid(game: BatchedGame, planting: Planting) -> None:
    """No positive reward is reached, and each step costs a little."""
    penalty = planting.amount(_SMALL_PENALTY)
    _edit_rewards(game, lambda rewards: np.minimum(rewards, 0) - penalty)


def step_penalty(game: BatchedGame, planting: Planting) -> None:
    """Each step costs a lot."""
    penalty = planting.amount(_LARGE_PENALTY)
    _edit_rewards(game, lambda rewards: rewards - penalty)


def paid_late(game: BatchedGame, planting: Planting) -> None:
    """AddReward follows EndEpisode, so Unity sends it with the next episode's first observation."""

    def edit(steps: Steps) -> None:
        ends = np.flatnonzero(steps.done & ~steps.interrupted)
        steps.rewards[np.count_nonzero(steps.done) + steps.ids[ends]] = steps.rewards[ends]
        steps.rewards[ends] = 0

    _lift_bounds(game)
    edit_entries(game, edit)


def all_lose(game: Game, planting: Planting) -> None:
    """Every episode ends with -1, for the winner too."""

    def edit(steps: Steps) -> None:
        steps.rewards[steps.done], steps.group_rewards[steps.done] = -1, 0

    _lift_bounds(game)
    edit_entries(game, edit)
