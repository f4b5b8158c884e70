"""Earlier versions of a policy, which play for the opposing teams under self-play, and their ratings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from sparring.networks.state import State, nest, part_of
from sparring.policies.base import Policy
from sparring.settings.behavior import SelfPlaySettings
from sparring_bridge.arrays import Array


def expected_score(rating: float, opponent: float) -> float:
    """Elo's formula. A win is 1, and a draw a half."""
    return 1 / (1 + 10 ** ((opponent - rating) / 400))


class OpponentPool:
    """One behavior's ELO rating, and snapshots of its earlier policies with theirs."""

    def __init__(
        self, settings: SelfPlaySettings, make_policy: Callable[[], Policy], rng: np.random.Generator
    ) -> None:
        self.settings, self.rating = settings, settings.initial_elo
        self.pool: list[State] = []
        self.ratings: list[float] = []
        self.learning_team: int | None = None
        self.saved_step = self.team_step = 0
        """The steps at which it last joined the pool, and at which its team's turn began."""
        self.ghosts: dict[int, Policy] = {}
        self._make_policy, self._rng = make_policy, rng
        self._playing: dict[int, int | None] = {}  # by team: a place in the pool, or None for the latest
        self._played: Counter[int] = Counter()

    def save_snapshot(self, latest: Policy, step: int) -> None:
        """Add the policy to the pool, if that is due, in place of the oldest."""
        if self.pool and step - self.saved_step < self.settings.save_steps:
            return
        dropped = max(len(self.pool) + 1 - self.settings.window, 0)
        self.pool = [*self.pool[dropped:], latest.state()]
        self.ratings = [*self.ratings[dropped:], self.rating]
        self._playing = {
            t: None if n is None or n < dropped else n - dropped for t, n in self._playing.items()
        }
        self.saved_step = step

    def ghost(self, team: int, decisions: int, latest: Policy) -> Policy:
        """Return the policy for an opposing team's next decisions. It is swapped every `swap_steps`."""
        if team not in self.ghosts:
            self.ghosts[team] = self._make_policy()
        if team not in self._playing or self._played[team] >= self.settings.swap_steps:
            is_latest = not self.pool or self._rng.random() < self.settings.play_against_latest_model_ratio
            place = self._playing[team] = None if is_latest else int(self._rng.integers(len(self.pool)))
            self.ghosts[team].load_state(latest.state() if place is None else self.pool[place])
            self._played[team] = 0
        self._played[team] += decisions
        return self.ghosts[team]

    def change_team(self, team: int, step: int) -> None:
        """Let another team learn from now on, against newly drawn opponents."""
        self.learning_team, self.team_step, self._playing = team, step, {}

    def ghost_ratings(self) -> list[float]:
        """Return the ratings of the policies that play for the opposing teams."""
        return [self.rating if place is None else self.ratings[place] for place in self._playing.values()]

    def lower_ghost_ratings(self, points: float) -> None:
        """Take rating points from the policies that play for the opposing teams."""
        for place in self._playing.values():
            if place is not None:
                self.ratings[place] -= points
            else:  # against its latest self, a learner so loses what it gained
                self.rating -= points

    def state(self) -> State:
        """Return the pool, the ratings, and whose turn it is."""
        turn = [each for each in (self.saved_step, self.team_step, self.learning_team) if each is not None]
        pool = nest(**{f"pool.{place}": state for place, state in enumerate(self.pool)})
        return {"ratings": np.array([self.rating, *self.ratings]), "turn": np.array(turn, np.int64), **pool}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.rating, *self.ratings = state["ratings"].tolist()
        self.saved_step, self.team_step, *team = state["turn"].tolist()
        self.learning_team = team[0] if team else None
        self.pool = [part_of(state, f"pool.{place}") for place in range(len(self.ratings))]


def rate(own: OpponentPool, everyone: Collection[OpponentPool], score: float) -> None:
    """Move at most one point, as ML-Agents does, between a learner and its opponents."""
    if ratings := [rating for pool in everyone for rating in pool.ghost_ratings()]:
        points = score - expected_score(own.rating, sum(ratings) / len(ratings))
        own.rating += points
        for pool in everyone:
            pool.lower_ghost_ratings(points / len(ratings))
