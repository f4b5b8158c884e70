"""`duel`: what beats a novice loses to anyone better."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorKey, Steps
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, Entries, Game, GameOptions

_MOVES, _RUSH, _GUARD = 6, 4, 5  # the first four are blunders
_WINS = np.zeros((_MOVES, _MOVES), np.float32)
_WINS[_RUSH, :_RUSH] = _WINS[_GUARD, _RUSH] = 1
_PAYOFFS = _WINS - _WINS.T
_BOTS = {"novice": list(range(_MOVES)), "champion": [_RUSH, _GUARD]}


class Duel(Game):
    """Two teams each make one of 6 moves. A rush beats 4 blunders, a guard beats a rush, and the rest draw.

    Training against the `novice` teaches the rush. Self-play goes on to the guard, which never loses.
    """

    class Options(GameOptions):
        """Options of `duel`."""

        matches: int = Field(32, ge=1, le=MAX_AGENTS)
        opponent: Literal["self", "rival", "novice", "champion"] = Field(
            "self", description="team 1 is the same behavior, another behavior, or one of two bots"
        )

    area_option, default_config = "matches", "self_play"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        other = {"self": [BehaviorKey("Duel", 1)], "rival": [BehaviorKey("Rival", 1)]}.get(
            options.opponent, []
        )
        self._keys = [BehaviorKey("Duel", 0), *other]
        sensors = (Sensor("VectorSensor_size1", (1,)),)
        self.contracts = {
            key.name: Contract(key.name, sensors, ActionSpec(0, (_MOVES,))) for key in self._keys
        }

    def start(self) -> Entries:
        """Let both teams ask."""
        return {key: self._asking(key) for key in self._keys}

    def restart_episodes(self) -> None:
        """A match has no state."""

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """End every match, and begin the next."""
        count = self.options.matches
        moves = [
            actions[key].discrete[:, 0] if key in actions else np.zeros(count, np.int64) for key in self._keys
        ]
        if len(moves) == 1:
            moves.append(self.rng.choice(_BOTS[self.options.opponent], count))
        entries = {}
        for key in self._keys:
            ends = self._asking(key)
            ends.done[:], ends.rewards[:] = True, _PAYOFFS[moves[key.team], moves[1 - key.team]]
            entries[key] = Steps.join([ends, self._asking(key)])
        return entries

    def _asking(self, key: BehaviorKey) -> Steps:
        count = self.options.matches
        return Steps.asking(2 * np.arange(count) + key.team, [np.ones((count, 1))], _MOVES)
