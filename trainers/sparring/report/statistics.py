"""Intervals and tests over runs. Each run is one sample, since its episodes all share its luck.

SciPy is imported only here and when it is needed: that takes most of a second, and a single run needs none.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Floats

CONFIDENCE = 0.95
RUNS_FOR_AN_INTERVAL = 5
"""If half of all seeds reach a game's ceiling and half fail, fewer runs are too often all alike."""
_MOST_DEALS = 10_000


class Difference(NamedTuple):
    """The gap between two means."""

    size: float
    interval: tuple[float, float] | None
    p_value: float
    """By Welch's test, which takes the returns to be roughly normal."""
    permutation_p_value: float
    """The share of the ways to deal the runs into two such groups that give as large a gap."""


def margin_of_mean(samples: Floats) -> Floats | None:
    """Return half the width of Student's interval for the mean of [N, ...] samples, if N is enough."""
    if (count := len(samples)) < RUNS_FOR_AN_INTERVAL:
        return None
    from scipy import stats

    return stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * samples.std(axis=0, ddof=1) / math.sqrt(count)


def least_p_value(first: int, second: int) -> float:
    """Return how often luck alone sets groups of these sizes as far apart as their returns allow."""
    return (1 + (first == second)) / math.comb(first + second, first)


def difference(first: Floats, second: Floats) -> Difference:
    """Return `first`'s mean less `second`'s. The two may differ in size and spread."""
    from scipy import stats

    size, counts = float(first.mean() - second.mean()), np.array([len(first), len(second)])
    pooled = np.append(first, second)
    gaps = np.abs(_deals(len(first), len(second)) @ (pooled - pooled.mean()))
    by_dealing = float(np.mean(gaps >= gaps[0] * (1 - 1e-9))) if size else 1.0
    if not (np.ptp(first) or np.ptp(second)):  # with no spread, Welch's test would be certain
        return Difference(size, None, by_dealing, by_dealing)
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    error, shares = math.sqrt(variances.sum()), variances / variances.sum()
    student = stats.t(1 / (shares**2 / (counts - 1)).sum())  # Welch and Satterthwaite's degrees of freedom
    margin = float(student.ppf((1 + CONFIDENCE) / 2)) * error
    interval = (size - margin, size + margin) if counts.min() >= RUNS_FOR_AN_INTERVAL else None
    return Difference(size, interval, float(2 * student.sf(abs(size) / error)), by_dealing)


@functools.lru_cache(maxsize=4)
def _deals(first: int, second: int) -> Floats:
    """Return [deals, runs], with 1 where a run is dealt to the first group. The true deal comes first."""
    runs = np.arange(first + second)
    if math.comb(len(runs), first) <= _MOST_DEALS:
        return np.array([np.isin(runs, each) for each in itertools.combinations(runs, first)], np.float64)
    deals = np.tile(1.0 * (runs < first), (_MOST_DEALS, 1))
    deals[1:] = np.random.default_rng(0).permuted(deals[1:], axis=1)
    return deals


def holm(p_values: Sequence[float]) -> list[float]:
    """Raise p-values so that the chance of any false finding among them all stays within the level."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1.0)[np.argsort(order)].tolist()
