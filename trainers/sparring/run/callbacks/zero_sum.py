"""Noticing that agents play against each other, so that their return is never taken for skill."""

from __future__ import annotations

from sparring.metrics.matches import Ended, ZeroSumTest
from sparring.run.callback import Callback, Change
from sparring.run.trainer import BehaviorTrainer


class ZeroSum(Callback):
    """Under self-play the score is a rating, and this makes no difference to it."""

    def __init__(self) -> None:
        self._test = ZeroSumTest()

    def on_step(self, ended: Ended) -> None:
        """Look at the first episodes."""
        if ended and not self._test.is_over:
            for name in self._test.add(ended):
                self.run.behaviors[name].score.history.is_zero_sum = True

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """Look again."""
        self._test = ZeroSumTest()
