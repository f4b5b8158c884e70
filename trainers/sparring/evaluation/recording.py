"""Keeping the episodes of an evaluation."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparring.evaluation.evaluator import Evaluation
from sparring.rollout.episodes import split_repeated_agents
from sparring_bridge import Actions, BehaviorKey, SparringError, Steps
from sparring_bridge.arrays import Ints
from sparring_bridge.formats.demos import MAX_DEMO_BYTES, demo_bytes


class Recording(Evaluation):
    """A `.demo` is one agent's, so the episodes of all are put end to end."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._kept: list[tuple[Steps, Actions, Ints]] = []  # entries, their answers, and their episodes
        self._finished: list[int] = []
        self._bytes = 0

    def _enter(self, steps: Steps, actions: Actions) -> None:
        for part, answers in split_repeated_agents(steps):
            serials, is_wanted, is_cut = self._follow(part)
            padded = Actions.zeros(part.size, self.spec.actions)
            padded.continuous[~part.done], padded.discrete[~part.done] = actions.take(answers)
            part = part._replace(done=part.done | is_cut, interrupted=part.interrupted | is_cut)
            self._finished += serials[is_wanted & part.done].tolist()
            self._kept.append((part.take(is_wanted), padded.take(is_wanted), serials[is_wanted]))
            self._bytes += sum(values.nbytes for values in self._kept[-1][0].observations)
        if self._bytes > 0.8 * MAX_DEMO_BYTES:
            raise SparringError(f"A .demo holds at most {MAX_DEMO_BYTES >> 30} GiB. Record fewer --episodes.")

    def demo(self) -> bytes:
        """Return the file of the episodes that ended."""
        entries, answers, serials = zip(*self._kept, strict=True)
        episodes = np.concatenate(serials)
        order = np.argsort(episodes, kind="stable")
        order = order[np.isin(episodes[order], self._finished)]
        actions = Actions(*map(np.concatenate, zip(*answers, strict=True))).take(order)
        return demo_bytes(
            BehaviorKey(str(self._behavior)), self.spec, Steps.join(entries).take(order), actions
        )
