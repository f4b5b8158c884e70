"""Mistakes in how actions are applied."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Bools, Floats
from sparring_mock.batched import BatchedGame
from sparring_mock.mistakes.wrapping import Planting, wraps
from sparring_mock.scene_channels import EngineSettings


def _edit_actions(game: BatchedGame, edit: Callable[[Actions], None]) -> None:
    @wraps(game, "advance")
    def advance(
        original: Callable[[Actions], tuple[Floats, Bools]], actions: Actions
    ) -> tuple[Floats, Bools]:
        applied = Actions(actions.continuous.copy(), actions.discrete.copy())
        edit(applied)
        return original(applied)


def never_applied(game: BatchedGame, planting: Planting) -> None:
    """An action is taken as 0. The continuous actions are counted first, and then the branches."""
    spec = game.contract.actions
    count = spec.continuous + len(spec.branches)
    is_dead = np.isin(np.arange(count), planting.indexes(count, "actions"))

    def edit(actions: Actions) -> None:
        actions.continuous[:, is_dead[: spec.continuous]] = 0
        actions.discrete[:, is_dead[spec.continuous :]] = 0

    _edit_actions(game, edit)


def choice_never_applied(game: BatchedGame, planting: Planting) -> None:
    """A case is missing from the first branch's switch, so that choice does as choice 0 does."""
    choices = planting.indexes((*game.contract.actions.branches, 0)[0], "discrete choices", default=1)

    def edit(actions: Actions) -> None:
        actions.discrete[np.isin(actions.discrete[:, 0], choices), 0] = 0

    _edit_actions(game, edit)


def applied_in_update(game: BatchedGame, planting: Planting) -> None:
    """Actions are applied once a frame, in Update. At a time scale of 20, most decisions have no frame."""
    engine, frames = EngineSettings(), [0.0]
    game.side_channels.append(engine)

    def edit(actions: Actions) -> None:
        frames[0] = frames[0] % 1 + 1 / max(engine.config.time_scale, 1)
        if frames[0] < 1:
            actions.continuous[:], actions.discrete[:] = 0, 0

    _edit_actions(game, edit)
