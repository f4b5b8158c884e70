"""Ratings that are fitted to all matches at once: the Bradley-Terry model, on Elo's scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Floats

ANCHOR_ELO = 1200.0
"""Of the first player. ML-Agents starts an untrained agent there too."""
_ELO_PER_LOGIT = 400 / math.log(10)
_SEAT_SPREAD = 400.0
_MOST_ITERATIONS = 50


class Pairing(NamedTuple):
    """All matches of one player, in one team, against another player."""

    player: int
    opponent: int
    team: int
    points: float
    """1 for each of the player's wins, and a half for each draw."""
    games: float


class Ratings(NamedTuple):
    """Of N players."""

    values: Floats  # [N]
    covariance: Floats  # [N, N]

    def error(self, player: int, other: int = 0) -> float:
        """Return the standard error of the gap between two players."""
        covariance = self.covariance
        variance = covariance[player, player] + covariance[other, other] - 2 * covariance[player, other]
        return math.sqrt(max(variance, 0))


def fit_ratings(pairings: Sequence[Pairing], links: Sequence[tuple[int, float]]) -> Ratings:
    """Return the likeliest ratings. Each team's advantage, as that of moving first, is fitted and left out.

    Player 0 is the anchor. For each of the others, `links` has a player whom it is taken to be near until
    matches show otherwise, and by about how many points. That keeps a rating finite after nothing but wins.
    """
    count, (players, opponents, teams, points, games) = len(links) + 1, np.reshape(pairings, (-1, 5)).T
    seats = np.equal.outer(teams, np.unique(teams)) * 1.0
    unit = np.eye(count + seats.shape[1])
    design = unit[players.astype(int)] - unit[opponents.astype(int)]  # [pairings, players + teams]
    design[:, count:] = seats - 1 / max(seats.shape[1], 1)
    gaps = [(unit[player] - unit[near]) / spread for player, (near, spread) in enumerate(links, 1)]
    prior = _ELO_PER_LOGIT * np.vstack([*gaps, unit[count:] / _SEAT_SPREAD])[:, 1:]
    design, precision, logits = design[:, 1:], prior.T @ prior, np.zeros(len(unit) - 1)
    for _ in range(_MOST_ITERATIONS):  # Newton's method
        chances = (1 + np.tanh(design @ logits / 2)) / 2
        curvature = (design.T * (games * chances * (1 - chances))) @ design + precision
        step = np.linalg.solve(curvature, design.T @ (points - games * chances) - precision @ logits)
        logits += step / max(1, largest := np.abs(step).max(initial=0))
        if largest < 1e-4:
            break
    covariance = np.pad(np.linalg.inv(curvature)[: count - 1, : count - 1], (1, 0))
    values = ANCHOR_ELO + _ELO_PER_LOGIT * np.append(0, logits[: count - 1])
    return Ratings(values, _ELO_PER_LOGIT**2 * covariance)
