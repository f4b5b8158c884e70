"""Playing several policies all against each other, and rating them."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.evaluation.policies import EvaluationPolicy
from sparring.evaluation.referee import Referee, share_of_points, total
from sparring.metrics.rating import Pairing, fit_ratings

log = logging.getLogger(__name__)

_SPREAD = 1000.0  # so wide that it matters only for a player who has won or lost every match
_INTERVAL = 1.96  # standard errors


def rank(referee: Referee, players: Mapping[str, EvaluationPolicy], games: int) -> dict[str, Any]:
    """The first of the `players`, by name, is the anchor. After a stop, it goes by the matches so far."""
    names, pairings, matches = list(players), [], []
    for first, second in itertools.combinations(range(len(names)), 2):
        if not (by_team := referee.play(players[names[second]], players[names[first]], games)):
            break
        pairings += [Pairing(second, first, team, each.points, each.games) for team, each in by_team.items()]
        share = share_of_points(by_team)
        log.info("%s takes %.0f%% of the points from %s.", names[second], 100 * share, names[first])
        pair = {"player": names[second], "opponent": names[first]}
        matches.append({**pair, **total(by_team)._asdict(), "share_of_points": share})
    ratings = fit_ratings(pairings, [(0, _SPREAD)] * (len(names) - 1))
    # Random play loses nearly every match, so the gap to it is the least certain, and says nothing of the
    # order. Each interval is therefore of the gap to the mean of those who were named.
    gaps = np.eye(len(names)) - np.append(0, np.full(len(names) - 1, 1 / (len(names) - 1)))
    gaps = gaps if len(names) > 2 else np.eye(2)
    margins = _INTERVAL * np.sqrt(np.einsum("ij,jk,ik->i", gaps, ratings.covariance, gaps))
    rows = [
        {"name": name, "elo": elo, "interval": [elo - margin, elo + margin]}
        for name, elo, margin in zip(names, ratings.values.tolist(), margins.tolist(), strict=True)
    ]
    return {"players": sorted(rows, key=lambda row: -row["elo"]), "matches": matches}
