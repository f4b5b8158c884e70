"""`connect-four`: drop discs into 7 columns of 6. Four in a line win."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.contract import FLAG, Bounds, Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions, Heuristic
from sparring_mock.games.connect_four.bitboards import CELLS, COLUMNS, drop, has_four, move_values
from sparring_mock.turn_based import TurnBasedGame

CONTRACT = Contract(
    "ConnectFour",
    (Sensor(f"VectorSensor_size{2 * len(CELLS)}", (2 * len(CELLS),), bounds=(FLAG,)),),
    ActionSpec(branches=(COLUMNS,)),
    rewards=Bounds(-1, 1),
)


class ConnectFour(TurnBasedGame):
    """A player sees its own discs and then the other's, each column by column from the bottom."""

    class Options(GameOptions):
        """Options of `connect-four`."""

        boards: int = Field(16, ge=1, le=MAX_AGENTS)
        depth: int = Field(2, ge=1, le=6, description="how many moves the heuristic looks ahead")

    painter = "sparring_mock.games.connect_four.picture:ConnectFourPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.boards)
        self.discs = np.zeros((self.boards, 2), np.int64)  # a bitboard for each player

    def begin(self, boards: Ints) -> None:
        """Empty them."""
        self.discs[boards] = 0

    def play(self, actions: Actions) -> tuple[Floats, Bools]:
        """A disc for a full column loses, though the mask rules that out."""
        movers = np.arange(self.boards), self.turn
        disc = drop(self.discs.sum(axis=1), actions.discrete[:, 0])
        self.discs[movers] |= disc
        results = np.where(disc == 0, -1.0, has_four(self.discs[movers]))
        return results, (results != 0) | (self.discs.sum(axis=1) == CELLS.sum())

    def observe(self, boards: Ints, player: int) -> Sequence[Floats]:
        """One flag for each cell and player."""
        flags = self.discs[boards][:, [player, 1 - player], None] & CELLS != 0
        return [flags.reshape(len(boards), -1).astype(np.float32)]

    def allowed(self, boards: Ints, player: int) -> Bools:
        """The columns that have room."""
        return drop(self.discs[boards].sum(axis=1, keepdims=True), np.arange(COLUMNS)) != 0

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """Search as deep as the default options say."""
        return cls.heuristic_with(spec, cls.Options.model_validate({}))

    @classmethod
    def heuristic_with(cls, spec: BehaviorSpec, options: Options) -> Heuristic | None:
        """At depth 1 it takes a win, and at 2 it also blocks one. Among equal moves it chooses at random."""

        def search(
            observations: Sequence[Floats], allowed: Bools, rng: np.random.Generator | None
        ) -> Actions:
            own, other = ((observations[0].reshape(-1, 2, len(CELLS)) > 0.5) @ CELLS).T
            luck = 0.5 * rng.random(allowed.shape) if rng else -0.1 * abs(np.arange(COLUMNS) - COLUMNS // 2)
            values = np.where(allowed, move_values(own, other, options.depth) + luck, -np.inf)
            return Actions(np.zeros((len(own), 0), np.float32), values.argmax(axis=1)[:, None])

        fits = [each.shape for each in spec.sensors] == [
            (2 * len(CELLS),)
        ] and spec.actions == CONTRACT.actions
        return search if fits else None
