"""Whether the same situation has another outcome after a break than before it.

The two sides' situations differ even if the game is the same, since the policy learns and episodes start
afresh. So rows are matched by their propensity score, which is how much a situation looks like a new one.
Among matched rows, only a change of the game lets the outcome tell the sides apart.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from sparring.game_changes.record import rank_in_group
from sparring_bridge.arrays import Array, Bools, Ints

_FEWEST_EPISODES, _FEWEST_ROWS = 6, 24  # on each side
_HIDDEN_UNITS = 128
_PENALTIES = (1e-6, 1e-3), (1e-6, 10), (1e-2, 0.1), (10, 100)  # of the inputs, and of the hidden units
_SCORE_EDGES = np.linspace(-0.8, 0.8, 17)
_CLEAR_SHARE, _CLEAR_Z = 0.92, 3.8
_NOISY_SHIFT, _NOISY_Z = 0.4, 6
_LEAST_SIZE = 0.02  # in deviations of the outcome

Evidence: TypeAlias = Literal["noisy", "clear", "exact"]
"""What counts as a change: a shift of a noisy outcome; another outcome in nearly every row; or that, in an
outcome that takes many values and is predicted almost exactly, so that no opponent can have caused it."""


class Difference(NamedTuple):
    """An outcome that has changed."""

    column: int
    mean: float
    """Of the new outcome less the old one."""
    size: float
    """The mean size of that."""


def _basis(inputs: Array) -> Array:
    """Return a constant, the inputs, and random ReLU units of two inputs each."""
    rng, inputs = np.random.default_rng(0), inputs[:, np.ptp(inputs, axis=0) > 0]
    inputs = np.column_stack([np.ones(len(inputs)), ((inputs - inputs.mean(0)) / inputs.std(0)).clip(-8, 8)])
    weights = np.zeros((inputs.shape[1], _HIDDEN_UNITS))
    for chosen in 0, *rng.integers(inputs.shape[1], size=(2, _HIDDEN_UNITS)):
        weights[chosen, np.arange(_HIDDEN_UNITS)] += rng.standard_normal(_HIDDEN_UNITS)
    return np.hstack([inputs, np.maximum(inputs @ weights, 0)])


def _predictions(basis: Array, targets: Array, is_new: Bools, halves: Bools) -> list[Array]:
    """Predict each half's [N, targets] by ridge regression on the other's old rows, new rows, and both."""
    guesses = np.empty((3, len(_PENALTIES), *targets.shape))
    for held in halves, ~halves:
        sides = [(basis[side & ~held], targets[side & ~held]) for side in (~is_new, is_new)]
        grams, moments = [x.T @ x / len(x) for x, _ in sides], [x.T @ y / len(x) for x, y in sides]
        for index, penalties in enumerate(_PENALTIES):
            ridge = np.diag(np.repeat([0, *penalties], [1, len(grams[0]) - 1 - _HIDDEN_UNITS, _HIDDEN_UNITS]))
            solved = np.linalg.solve(np.stack([*grams, sum(grams)]) + ridge, [*moments, sum(moments)])
            guesses[:, index, held] = basis[held] @ solved
    homes = [side / side.sum() for side in (~is_new, is_new)]
    errors = np.einsum("mpnt,mn->mpt", np.square(guesses - targets), [*homes, sum(homes)])
    return list(np.take_along_axis(guesses, errors.argmin(axis=1)[:, None, None], axis=1)[:, 0])


def _matched(rows: Ints, bins: Ints, is_new: Bools) -> Ints:
    """Return some of the rows: for each bin of the propensity score, as many old as new."""
    groups = 2 * bins[rows] + is_new[rows]
    room = np.bincount(groups, minlength=2 * len(_SCORE_EDGES) + 2).reshape(-1, 2).min(axis=1)
    room[[0, -1]] = 0
    return rows[rank_in_group(groups) < room[bins[rows]]]


def _z_score(is_nearer_new: Bools, is_new: Bools, episodes: Ints) -> float:
    """Return how surely the rows tell the sides apart. An episode counts once: its rows are alike."""
    _, firsts, places, counts = np.unique(episodes, True, True, True)
    shares, sides = np.bincount(places, is_nearer_new) / counts, is_new[firsts]
    if min(np.bincount(sides, minlength=2)) < _FEWEST_EPISODES or np.ptp(shares) == 0:
        return 0
    return np.corrcoef(shares, sides)[0, 1] * np.sqrt(len(shares))


def _has_shifted(before: Array, after: Array) -> bool:
    """Whether a whole distribution has moved. Better play makes a good outcome common, but no better."""
    quantiles = np.array([np.quantile(each, [0.1, 0.25, 0.5, 0.75, 0.9]) for each in (before, after)])
    shifts, deviation = quantiles[1] - quantiles[0], (quantiles[:, 3] - quantiles[:, 1]).max() / 1.35
    return bool(shifts.min() > max(_NOISY_SHIFT * deviation, shifts.max() / 4))


def find_difference(
    inputs: Array, outcomes: Array, is_new: Bools, episodes: Ints, evidence: Evidence
) -> Difference | None:
    """Return the outcome of [N, outcomes] that has changed most clearly for the same [N, inputs], if any.

    On each side, the rows nearest the break must come first.
    """
    halves = np.unique(episodes, return_inverse=True)[1] % 2 == 0
    if min(np.bincount(2 * halves + is_new, minlength=4)) < _FEWEST_ROWS // 2:
        return None
    outcomes = outcomes.astype(np.float64).clip(*np.quantile(outcomes, [0.02, 0.98], axis=0))
    targets = np.column_stack([outcomes, 2.0 * is_new - 1])
    old, new, both = _predictions(_basis(inputs.astype(np.float64)), targets, is_new, halves)
    bins, found = np.digitize(both[:, -1], _SCORE_EDGES), []
    overlap = _matched(np.arange(len(bins)), bins, is_new)
    for column, values in enumerate(outcomes.T) if len(overlap) else ():
        if len(np.unique(values)) <= (len(values) / 4 if evidence == "exact" else 1):
            continue
        gaps, errors = (
            new[:, column] - old[:, column],
            values - np.where(is_new, new[:, column], old[:, column]),
        )
        leanings = (values - both[:, column]) * np.sign(gaps)  # above 0 is toward the new side's model
        # A change may concern only some situations, which are those where the models differ most.
        for least in np.quantile(np.abs(gaps[overlap]), [0, 0.75, 0.94]):
            rows = _matched((np.abs(gaps) >= least).nonzero()[0], bins, is_new)
            if (
                len(rows) < 2 * _FEWEST_ROWS
                or (size := np.abs(gaps[rows]).mean()) < _LEAST_SIZE * values.std()
            ):
                continue
            own, sides = leanings[rows], is_new[rows]
            share = np.mean((own > 0) == sides)
            is_clear = share >= _CLEAR_SHARE and (
                evidence != "exact" or np.abs(errors[rows]).mean() < size / 10
            )
            if not (is_clear or (evidence == "noisy" and _has_shifted(own[~sides], own[sides]))):
                continue
            if _z_score(own > 0, sides, episodes[rows]) >= (_CLEAR_Z if is_clear else _NOISY_Z):
                found.append((share, Difference(column, gaps[rows].mean(), size)))
                break
    return max(found)[1] if found else None
