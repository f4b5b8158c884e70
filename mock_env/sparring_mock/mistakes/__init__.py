"""Planting the mistakes that Unity developers make, with `--option mistake=NAME` or `NAME:DETAIL`.

Each wraps methods of one game object, so that a game without the option runs none of this code.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sparring_bridge.errors import SparringError, suggest
from sparring_mock.batched import BatchedGame
from sparring_mock.game import Game
from sparring_mock.mistakes import acting, episodes, rewarding, sensing
from sparring_mock.mistakes.wrapping import Planting

MISTAKES: dict[str, Callable[[Any, Planting], None]] = {
    "constant-observation": sensing.never_set,
    "blind-sensor": sensing.blind,
    "unseen-tag": sensing.unseen_tag,
    "observation-scale": sensing.unscaled,
    "world-coordinates": sensing.world_coordinates,
    "hidden-state": sensing.left_out,
    "wild-values": sensing.flies_off,
    "reward-scale": rewarding.huge,
    "rare-reward": rewarding.never_paid,
    "ending-pays": rewarding.step_penalty,
    "reward-after-end": rewarding.paid_late,
    "teams": rewarding.all_lose,
    "endless-episodes": episodes.no_max_step,
    "state-not-reset": episodes.not_reset,
    "ends-twice": episodes.ends_twice,
    "shared-reset": episodes.resets_neighbour,
    "dead-action": acting.never_applied,
    "dead-choice": acting.choice_never_applied,
    "time-scale": acting.applied_in_update,
}
_FOR_ANY_GAME = ("teams", "reward-scale", "wild-values")


def plant(game: Game, mistake: str, seed: int) -> None:
    """Give a game that has not started one mistake."""
    name, _, detail = mistake.strip().partition(":")
    if (name := name.lower()) not in MISTAKES:
        raise SparringError(f"There is no mistake '{name}' to plant. {suggest(name, MISTAKES)}")
    if not (isinstance(game, BatchedGame) or name in _FOR_ANY_GAME):
        raise SparringError(f"The mistake {name} needs a BatchedGame, whose agents all decide together.")
    MISTAKES[name](game, Planting(name, detail, np.random.default_rng([seed % 2**32, 1])))
