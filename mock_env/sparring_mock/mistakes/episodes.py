"""Mistakes in how episodes end and begin."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.mistakes.wrapping import Planting, wraps


def no_max_step(game: BatchedGame, planting: Planting) -> None:
    """Max Step is 0."""
    game.adopt(dataclasses.replace(game.contract, max_step=0))


def not_reset(game: BatchedGame, planting: Planting) -> None:
    """OnEpisodeBegin forgets the game's array that the detail names, or without one, everything."""
    name = next((each for each in (planting.detail, f"_{planting.detail}") if hasattr(game, each)), "")
    if planting.detail and getattr(getattr(game, name, None), "shape", ())[:1] != (game.agents,):
        raise planting.refusal("the name of an array of the game that has a row for each agent")
    has_begun = np.zeros(game.agents, np.bool_)

    @wraps(game, "begin")
    def begin(original: Callable[[Ints], None], agents: Ints) -> None:
        again = agents[has_begun[agents]]
        if name:
            kept = getattr(game, name)[again]
            original(agents)
            getattr(game, name)[again] = kept
        elif len(again) < len(agents):
            original(agents[~has_begun[agents]])
        has_begun[agents] = True


def ends_twice(game: BatchedGame, planting: Planting) -> None:
    """What called EndEpisode calls it again, one decision later."""
    is_due = np.zeros(game.agents, np.bool_)

    @wraps(game, "advance")
    def advance(
        original: Callable[[Actions], tuple[Floats, Bools]], actions: Actions
    ) -> tuple[Floats, Bools]:
        rewards, ended = original(actions)
        again, is_due[:] = is_due.copy(), ended & ~is_due
        return rewards, ended | again


def resets_neighbour(game: BatchedGame, planting: Planting) -> None:
    """Agents are in pairs, and either's OnEpisodeBegin resets both."""

    @wraps(game, "begin")
    def begin(original: Callable[[Ints], None], agents: Ints) -> None:
        original(np.union1d(agents, np.minimum(agents ^ 1, game.agents - 1)))
