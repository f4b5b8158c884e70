"""A run's last and highest return, own and group's together."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sparring.report.history import EPISODES, Curve
from sparring.run.summary import GROUP_RETURN, RECENT_RETURN, RETURN
from sparring_bridge.arrays import Floats

LEAST_EPISODES = 100
_LENGTH = "Environment/Episode Length"
_LEAST_COVERAGE = 0.75


def last_and_highest(history: Mapping[str, Curve]) -> tuple[float, float] | None:
    """Return them by the run's own unbiased measure. Older runs, and those of mlagents-learn, have none."""
    if RECENT_RETURN in history:
        values = history[RECENT_RETURN].values
    elif RETURN in history:
        values = _pooled(history)
    else:
        return None
    return float(values[-1]), float(values.max())


def _pooled(history: Mapping[str, Curve]) -> Floats:
    """Return the mean over each stretch of summaries that holds enough episodes. The last always counts.

    A stretch whose ended episodes cover too few of its steps is left out: the long ones were still open.
    """
    steps = history[RETURN].steps

    def at_steps(tag: str, default: Floats | float) -> Floats:
        if tag not in history:
            return np.broadcast_to(default, steps.shape)
        curve = history[tag]
        return np.where(np.isin(steps, curve.steps), np.interp(steps, curve.steps, curve.values), default)

    periods = np.diff(steps, prepend=0)
    lengths = np.maximum(at_steps(_LENGTH, 1), 1)
    counts = np.maximum(at_steps(EPISODES, periods / lengths), 1)
    returns = history[RETURN].values + at_steps(GROUP_RETURN, 0)
    # mlagents-learn counts one step fewer than an episode has.
    columns = counts, counts * returns, counts * (lengths + 1), periods
    totals = np.cumsum([np.append(0, column) for column in columns], axis=1)  # [4, summaries + 1]
    starts = np.maximum(np.searchsorted(totals[0], totals[0, 1:] - LEAST_EPISODES, side="right") - 1, 0)
    episodes, earned, covered, played = totals[:, 1:] - totals[:, starts]
    is_sound = (episodes >= LEAST_EPISODES) & (covered >= _LEAST_COVERAGE * played)
    is_sound[-1] = True
    return (earned / episodes)[is_sound]
