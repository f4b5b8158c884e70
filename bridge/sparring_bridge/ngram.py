"""Guessing a player's next move from the last few."""

from __future__ import annotations

import random
from collections import Counter, deque
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from sparring_bridge.errors import SparringError

Move = TypeVar("Move", bound=Hashable)
MAX_WINDOW = 16


class MovePredictor(Generic[Move]):
    """An n-gram model that falls back on shorter runs of moves until it has seen one often enough."""

    def __init__(
        self,
        moves: Iterable[Move],
        window: int = 2,
        difficulty: float = 1.0,
        *,
        evidence: int = 2,
        seed: int | None = None,
    ) -> None:
        """It looks back `window` moves, and trusts a run that it has seen `evidence` times.

        `difficulty` is the share of guesses that it tries to get right. It can be changed during play.
        """
        self.moves = list(dict.fromkeys(moves))
        if not (self.moves and 0 <= window <= MAX_WINDOW and 0 <= difficulty <= 1 and evidence >= 1):
            raise SparringError(
                f"A predictor needs moves, a window from 0 to {MAX_WINDOW}, a difficulty from 0 to 1, "
                "and evidence of at least 1."
            )
        self.difficulty, self._evidence, self._random = difficulty, evidence, random.Random(seed)
        self._recent: deque[Move] = deque(maxlen=window)
        self._followers: dict[tuple[Move, ...], Counter[Move]] = {}

    def _runs(self) -> list[tuple[Move, ...]]:
        recent = tuple(self._recent)
        return [recent[start:] for start in range(len(recent) + 1)]

    def observe(self, move: Move) -> None:
        """Record the move that the player made."""
        if move not in self.moves:
            raise SparringError(f"{move!r} is not one of the predictor's moves, {self.moves}.")
        for run in self._runs():
            self._followers.setdefault(run, Counter())[move] += 1
        self._recent.append(move)

    def chances(self) -> dict[Move, float]:
        """Return how likely each move is to come next, whatever the difficulty."""
        for run in self._runs():
            counts = self._followers.get(run, Counter())
            if (total := counts.total()) >= self._evidence:
                return {move: counts[move] / total for move in self.moves}
        return dict.fromkeys(self.moves, 1 / len(self.moves))

    def predict(self) -> Move:
        """Return the likeliest next move, or at a low difficulty often any move."""
        if self._random.random() >= self.difficulty:
            return self._random.choice(self.moves)
        chances = self.chances()
        best = max(chances.values())
        return self._random.choice([move for move in self.moves if chances[move] == best])
