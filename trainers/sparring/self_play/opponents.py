"""Self-play: one team learns at a time, against earlier selves of the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from sparring.networks.state import State, nest, part_of
from sparring.policies.base import Policy
from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents
from sparring.settings.behavior import SelfPlaySettings
from sparring_bridge import Steps
from sparring_bridge.arrays import Array

ELO = "Self-play/ELO"
RESULTS = {1.0: "Wins", 0.5: "Draws", 0.0: "Losses"}


def expected_score(rating: float, opponent: float) -> float:
    """Elo's formula. A win is 1, and a draw a half."""
    return 1 / (1 + 10 ** ((opponent - rating) / 400))


def match_results(tracker: EpisodeTracker, steps: Steps) -> Iterator[tuple[float, bool]]:
    """Yield a score for each match that a team's entries end, and whether a time limit made it a draw.

    The sign of the last reward decides. A group has one result, which comes with its last member's end.
    """
    for part, _ in split_repeated_agents(steps):
        if ended := tracker.enter(part)[1]:
            rows = ended.rows[~ended.outlived].tolist()
            for row in {
                (part.group_ids[row], 0 if part.group_ids[row] else row): row for row in rows
            }.values():
                is_cut = bool(part.interrupted[row])
                yield (
                    0.5 if is_cut else float(np.sign(part.rewards[row] + part.group_rewards[row]) + 1) / 2,
                    is_cut,
                )


class OpponentPool:
    """One behavior's rating, its earlier selves with theirs, and those of them that now play."""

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
        self._cast: dict[int, int | None] = {}  # by team: a place in the pool, or None for the latest
        self._played: Counter[int] = Counter()

    def remember(self, latest: Policy, step: int) -> None:
        """Add the policy to the pool, if that is due, in place of the oldest."""
        if self.pool and step - self.saved_step < self.settings.save_steps:
            return
        dropped = max(len(self.pool) + 1 - self.settings.window, 0)
        self.pool, self.ratings = (
            [*self.pool[dropped:], latest.state()],
            [*self.ratings[dropped:], self.rating],
        )
        self._cast = {t: None if n is None or n < dropped else n - dropped for t, n in self._cast.items()}
        self.saved_step = step

    def ghost(self, team: int, decisions: int, latest: Policy) -> Policy:
        """Return who makes a resting team's next decisions. That changes every `swap_steps` of them."""
        if team not in self.ghosts:
            self.ghosts[team] = self._make_policy()
        if team not in self._cast or self._played[team] >= self.settings.swap_steps:
            is_latest = not self.pool or self._rng.random() < self.settings.play_against_latest_model_ratio
            place = self._cast[team] = None if is_latest else int(self._rng.integers(len(self.pool)))
            self.ghosts[team].load_state(latest.state() if place is None else self.pool[place])
            self._played[team] = 0
        self._played[team] += decisions
        return self.ghosts[team]

    def begin_turn(self, team: int, step: int) -> None:
        """Hear that another team learns from now on."""
        self.learning_team, self.team_step, self._cast = team, step, {}

    def ghost_ratings(self) -> list[float]:
        """Return the ratings of those who play for the resting teams."""
        return [self.rating if place is None else self.ratings[place] for place in self._cast.values()]

    def pay(self, points: float, *, to_itself: bool) -> None:
        """Take rating from those who play for the resting teams."""
        for place in self._cast.values():
            if place is not None:
                self.ratings[place] -= points
            elif not to_itself:
                self.rating -= points

    def state(self) -> State:
        """Return the pool, the ratings, and whose turn it is."""
        turn = [
            self.saved_step,
            self.team_step,
            *([] if self.learning_team is None else [self.learning_team]),
        ]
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
            pool.pay(points / len(ratings), to_itself=pool is own)
