"""Keeping each behavior's policy now and then."""

from __future__ import annotations

from collections.abc import Sequence

from sparring.checkpoints.earlier_policies import PART
from sparring.networks.state import part_of
from sparring.run.callback import Callback
from sparring.run.trainer import BehaviorTrainer

_LEAST_INTERVAL, _GROWTH = 1000, 1.06


class KeepEarlierPolicies(Callback):
    """Keeps those of all behaviors at the same moments, so that they can play together later."""

    def __init__(self) -> None:
        self._kept_at = 0

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Take up those of a resumed behavior."""
        for trainer in trainers:
            trainer.saved_parts[PART] = trainer.earlier
            if trainer.resumed_from:
                trainer.earlier.load_state(part_of(trainer.resumed_from.arrays, PART))
                self._kept_at = max([self._kept_at, *trainer.earlier.states])

    def on_update(self, trainer: BehaviorTrainer, stats: object) -> None:
        """Keep them if that is due."""
        trainers = self.run.behaviors.values()
        step = sum(each.step for each in trainers)
        if step >= max(self._kept_at + _LEAST_INTERVAL, _GROWTH * self._kept_at) and not trainer.is_untrained:
            self._kept_at = step
            for each in trainers:
                each.earlier.add(step, each.acting_policy.state())
