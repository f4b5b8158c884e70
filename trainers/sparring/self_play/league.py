"""Who plays whom under `auto`, and how strong each has proved.

A player is a generation: the policies of all competing behaviors at one step. Opponents are drawn as in the
prioritized fictitious self-play of AlphaStar (Vinyals et al., 2019).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from sparring.metrics.rating import Pairing, Ratings, fit_ratings
from sparring_bridge.arrays import Array

RANDOM = 0
"""The generation that plays at random, which anchors the ratings."""
_RANDOM_SHARE = 0.2  # of the opponents. It also leads play into positions that no good player would reach.
_FIRST_SPREAD, _SPREAD = 400.0, 100.0  # by about how much a generation's rating differs from the last one's
_LEAST_WEIGHT = 0.02
_STANDARD_ERRORS, _CLEAR = 2, 4
Cycling: TypeAlias = Literal["no", "presumed", "shown"]


class League:
    """The policy that is learning counts as the generation that it is about to become."""

    def __init__(self) -> None:
        self.generations = [RANDOM]
        """The step at which each was kept."""
        self.cycling: Cycling = "no"
        """Whether moves beat each other in a circle, as in rock, paper, scissors, so that they must be mixed.

        It is "shown" by a clear loss to an earlier self, and "presumed" only until random play is beaten.
        """
        self._results: dict[tuple[int, int, int], Array] = defaultdict(lambda: np.zeros(2))  # points, games
        self._recent: dict[int, Array] = defaultdict(lambda: np.zeros(2))  # the same by opponent, fading

    def add_generation(self, step: int) -> None:
        """Note that the policies were kept at a step. A repeat does nothing."""
        if step > self.generations[-1]:
            self.generations.append(step)

    def add_matches(self, opponent: int, scores: Mapping[int, Sequence[float]]) -> None:
        """Take what the learning policy scored against a generation, by the team that it played in."""
        for team, own in scores.items():
            self._results[len(self.generations), self.generations.index(opponent), team] += sum(own), len(own)
        leads = np.ravel(list(zip(*scores.values(), strict=False))) - 0.5  # as many from each seat
        self._recent[opponent] = self._recent[opponent] / 2 + (leads.sum() + len(leads) / 2, len(leads))
        if leads.sum() < -_CLEAR * np.linalg.norm(leads) and opponent != RANDOM:
            self.cycling = "shown"
        elif self.cycling == "presumed":
            points, games = sum(self._results.values(), np.zeros(2))
            self.cycling = "no" if 2 * points - games > _CLEAR * games**0.5 else "presumed"

    def forget_results(self) -> None:
        """Rate all anew, since the game has changed."""
        self._results.clear()
        self._recent.clear()

    def draw_opponent(self, kept: Collection[int], rng: np.random.Generator) -> int:
        """Draw one of the generations that are still `kept`, favouring those that it loses to."""
        choices = [step for step in self.generations if step in kept]
        if not (choices and self._results) or self.cycling == "presumed" or rng.random() < _RANDOM_SHARE:
            return RANDOM
        points, games = np.transpose([self._recent[step] for step in choices])
        weights = (1 - (points + 1) / (games + 2)) ** 2 + _LEAST_WEIGHT
        return int(rng.choice(choices, p=weights / weights.sum()))

    def ratings(self) -> Ratings:
        """Return those of the generations, and last that of the learning policy."""
        links = [(index, _SPREAD if index else _FIRST_SPREAD) for index in range(len(self.generations))]
        return fit_ratings([Pairing(*key, *sums) for key, sums in self._results.items()], links)

    def state(self) -> dict[str, Array]:
        """Return the generations [N], a row for each pairing [P, 5] and one for each opponent [O, 3]."""
        rows = [(*key, *sums) for key, sums in self._results.items()]
        generations, cycling = np.array(self.generations, np.int64), get_args(Cycling).index(self.cycling)
        return {
            "generations": generations,
            "pairings": np.reshape(rows, (-1, 5)),
            "recent": np.reshape([(step, *sums) for step, sums in self._recent.items()], (-1, 3)),
            "cycling": np.array([cycling]),
        }

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.generations, self.cycling = state["generations"].tolist(), get_args(Cycling)[state["cycling"][0]]
        for player, opponent, team, *sums in state["pairings"].tolist():
            self._results[int(player), int(opponent), int(team)] += sums
        for step, *sums in state["recent"].tolist() if "recent" in state else ():
            self._recent[int(step)] += sums


def is_at_peak(ratings: Ratings) -> bool:
    """Whether no earlier player is clearly stronger than the last."""
    top = int(ratings.values.argmax())
    return bool(ratings.values[top] - ratings.values[-1] <= _STANDARD_ERRORS * ratings.error(top, -1))
