"""Choosing the score that a `Plateau` is given."""

from __future__ import annotations

from collections.abc import Mapping

from sparring.rollout.trajectories import Trajectories
from sparring.run.plateau import CHECK_INTERVAL, Plateau
from sparring.run.recent_return import Estimate


class ScoredPlateau(Plateau):
    """Goes by the ELO, or else the return, or before there is one by the reward per step."""

    _rewards = 0.0  # since the last check

    def add_rewards(self, trajectories: Trajectories) -> None:
        """Take trajectories that have closed."""
        self._rewards += float((trajectories.rewards + trajectories.group_rewards).sum())

    def is_due(self, step: int) -> bool:
        """Whether it is time for a `check`."""
        return step - self.last_check >= CHECK_INTERVAL

    def check(
        self,
        step: int,
        played: int,
        estimate: Estimate | None,
        elo: float | None,
        lessons: Mapping[str, int],
        *,
        is_searching: bool,
    ) -> None:
        """Take the score at `step`. `played` also counts the steps of open trajectories."""
        per_step, self._rewards = self._rewards / (step - self.last_check), 0.0
        score = elo if elo is not None else estimate.total if estimate else per_step
        lag = played - estimate.step if estimate else 0
        self.add(step, score, (dict(lessons), estimate is None), lag=lag, is_searching=is_searching)
