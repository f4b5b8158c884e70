"""Intervals and tests over runs. Each run is one sample, since its episodes all share its luck.

SciPy is imported only here and when it is needed: that takes most of a second, and a single run needs none.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring_bridge.arrays import Floats

CONFIDENCE = 0.95


class Difference(NamedTuple):
    """The gap between two means."""

    size: float
    interval: tuple[float, float] | None
    p_value: float


def margin_of_mean(samples: Floats) -> Floats:
    """Return half the width of Student's interval for the mean of [N, ...] samples, N being 2 or more."""
    from scipy import stats

    count = len(samples)
    return stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * samples.std(axis=0, ddof=1) / math.sqrt(count)


def difference(first: Floats, second: Floats) -> Difference:
    """Return `first`'s mean less `second`'s, by Welch's test: the two may differ in size and spread."""
    from scipy import stats

    size, counts = float(first.mean() - second.mean()), np.array([len(first), len(second)])
    if not (np.ptp(first) or np.ptp(second)):
        # With no spread, Welch's test would be certain. Count the ways to deal out the runs instead.
        p_value = min(1.0, 2 / math.comb(counts.sum(), counts[0])) if first[0] != second[0] else 1.0
        return Difference(size, None, p_value)
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    error, shares = math.sqrt(variances.sum()), variances / variances.sum()
    student = stats.t(1 / (shares**2 / (counts - 1)).sum())  # Welch and Satterthwaite's degrees of freedom
    margin = float(student.ppf((1 + CONFIDENCE) / 2)) * error
    return Difference(size, (size - margin, size + margin), float(2 * student.sf(abs(size) / error)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raise p-values so that the chance of any false finding among them all stays within the level."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1.0)[np.argsort(order)].tolist()
