"""Games in which two players take turns, on many boards at once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sparring_bridge import Actions, BehaviorKey, SparringError, Steps
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.contract import Contract
from sparring_mock.game import Entries, Game


class TurnBasedGame(Game):
    """Does what a Unity scene does in which the agent whose turn it is calls `RequestDecision`.

    The players are teams 0 and 1 of one behavior, and player 0 moves first. A win pays 1 and costs the other
    player 1, and both episodes end together. A subclass writes `begin`, `play` and `observe`.
    """

    area_option = "boards"

    def __init__(self, options: Any, seed: int, contract: Contract, boards: int) -> None:
        super().__init__(options, seed)
        if contract.max_step or any(sensor.stack > 1 for sensor in contract.sensors):
            raise SparringError("A TurnBasedGame has no max_step or stacking. End a long match in play.")
        self.contract, self.contracts, self.boards = contract, {contract.behavior: contract}, boards
        self.turn = np.zeros(boards, np.int64)
        """Whose move it is on each board. It passes on after `play`, unless `play` has set `moves_again`."""
        self.moves_again = np.zeros(boards, np.bool_)
        self.on_advance: Callable[[Actions, Floats, Bools], None] | None = None
        """Sees the moves, player 0's rewards and which matches ended, before new ones replace those."""
        self._keys = [BehaviorKey(contract.behavior, team) for team in (0, 1)]

    @abstractmethod
    def begin(self, boards: Ints) -> None:
        """Set these boards up for a new match."""

    @abstractmethod
    def play(self, actions: Actions) -> tuple[Floats, Bools]:
        """Make one move on every board, for the player in `turn`.

        Return that player's result [boards], which is 1 for a win and -1 for a loss, and which matches ended.
        """

    @abstractmethod
    def observe(self, boards: Ints, player: int) -> Sequence[Floats]:
        """Return what a player sees of these boards: [len(boards), *shape] for each sensor."""

    def allowed(self, boards: Ints, player: int) -> Bools:
        """Return [len(boards), choices], True for each move that a player may make."""
        return np.ones((len(boards), self.contract.actions.choices), np.bool_)

    def start(self) -> Entries:
        """Begin the first matches."""
        return self.reset()

    def restart_episodes(self) -> None:
        """Begin anew on every board."""
        self.turn[:] = 0
        self.begin(np.arange(self.boards))

    def reset(self) -> Entries:
        """Restart, and make no move: no agent has asked for one."""
        self.restart_episodes()
        return self._entries([[], []])

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Return the ends of matches for both players, and then a decision on every board."""
        moves = Actions.zeros(self.boards, self.contract.actions)
        for key in actions.keys() & self._keys:
            for column, given in zip(moves, actions[key], strict=True):
                column[self.turn == key.team] = given
        self.moves_again[:] = False
        results, ended = self.play(moves)
        if not np.shape(results) == np.shape(ended) == self.turn.shape:
            raise SparringError(f"{type(self).__name__}.play must return a result and an end for each board.")
        rewards, over = np.where(self.turn == 0, 1.0, -1.0) * results * ended, np.flatnonzero(ended)
        if self.on_advance:
            self.on_advance(moves, rewards, ended)
        ends = [[self._seen_by(over, player)] for player in (0, 1)]
        for sign, (steps,) in zip((1, -1), ends, strict=True):
            steps.done[:], steps.rewards[:] = True, sign * rewards[over] + 0
        self.turn ^= ~self.moves_again
        if len(over):
            self.turn[over] = 0
            self.begin(over)
        return self._entries(ends)

    def _entries(self, ends: Sequence[list[Steps]]) -> Entries:
        entries = {}
        for key in self._keys:
            boards = np.flatnonzero(self.turn == key.team)
            asking = self._seen_by(boards, key.team)
            if len(boards):
                asking.allowed[:] = self.allowed(boards, key.team)
            entries[key] = Steps.join([*ends[key.team], asking])
        return {key: steps for key, steps in entries.items() if steps.size}

    def _seen_by(self, boards: Ints, player: int) -> Steps:
        shapes = [(len(boards), *sensor.shape) for sensor in self.contract.spec.sensors]
        seen = self.observe(boards, player) if len(boards) else list(map(np.zeros, shapes))
        if (found := [np.shape(each) for each in seen]) != shapes:
            raise SparringError(f"{type(self).__name__}.observe gave the shapes {found}, and needs {shapes}.")
        copies = [np.array(each, np.float32) for each in seen]
        return Steps.asking(2 * boards + player, copies, self.contract.actions.choices)
