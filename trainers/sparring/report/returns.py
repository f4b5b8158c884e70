"""A run's last and highest return, own and group's together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sparring.metrics.recent_return import FEWEST_EPISODES
from sparring.report.history import EPISODES, Curve
from sparring.run.summary import GROUP_RETURN, LENGTH, LESSON, RECENT_RETURN, RETURN
from sparring_bridge.arrays import Bools, Floats

LEAST_EPISODES = 100
_LEAST_COVERAGE = 0.75


class Returns(NamedTuple):
    """A run's returns in the last lesson that it has one for. Those of other lessons are of another game."""

    lessons_passed: int
    last: float
    highest: float


def lessons_passed(history: Mapping[str, Curve], steps: Floats) -> Floats:
    """Return how many lessons had been passed by each of these steps, over all parameters."""
    total = np.zeros(len(steps))
    for curve in (curve for tag, curve in history.items() if tag.startswith(LESSON)):
        total += np.append(0, curve.values)[np.searchsorted(curve.steps, steps, side="right")]
    return total


def at_steps(history: Mapping[str, Curve], tag: str, steps: Floats, default: Floats | float) -> Floats:
    """Return a tag's value at each of these steps, and the default where it was not logged."""
    if tag not in history:
        return np.broadcast_to(default, steps.shape)
    curve = history[tag]
    return np.where(np.isin(steps, curve.steps), np.interp(steps, curve.steps, curve.values), default)


def last_and_highest(history: Mapping[str, Curve]) -> Returns | None:
    """Return them by the run's own unbiased measure. Older runs, and those of mlagents-learn, have none."""
    if (curve := history.get(RECENT_RETURN) or history.get(RETURN)) is None:
        return None
    lessons = lessons_passed(history, curve.steps)
    is_last_lesson = lessons == lessons[-1]
    # The summary in which a lesson began also holds episodes of the one before.
    since = 0 if is_last_lesson.all() else curve.steps[is_last_lesson][0]
    if RECENT_RETURN in history:
        counts = is_last_lesson & _has_enough_episodes(history, curve.steps, since)
        values = np.append(curve.values[counts], curve.values[-1])
    else:
        values = _pooled(history, since)
    return Returns(int(lessons[-1]), float(values[-1]), float(values.max()))


def _has_enough_episodes(history: Mapping[str, Curve], steps: Floats, since: float) -> Bools:
    """With a single agent, the first recent returns can be those of a handful of episodes."""
    if (ended := history.get(EPISODES)) is None:
        return np.ones(len(steps), np.bool_)
    return np.interp(steps, ended.steps, np.cumsum(ended.values * (ended.steps > since))) >= FEWEST_EPISODES


def _pooled(history: Mapping[str, Curve], since: float) -> Floats:
    """Return the mean over each stretch of summaries that holds enough episodes. The last always counts.

    A stretch whose ended episodes cover too few of its steps is left out: the long ones were still open.
    So is one that began before the step `since`.
    """
    steps = history[RETURN].steps
    periods = np.diff(steps, prepend=0)
    lengths = np.maximum(at_steps(history, LENGTH, steps, 1), 1)
    counts = np.maximum(at_steps(history, EPISODES, steps, periods / lengths), 1)
    returns = history[RETURN].values + at_steps(history, GROUP_RETURN, steps, 0)
    # mlagents-learn counts one step fewer than an episode has.
    columns = counts, counts * returns, counts * (lengths + 1), periods
    totals = np.cumsum([np.append(0, column) for column in columns], axis=1)  # [4, summaries + 1]
    starts = np.maximum(np.searchsorted(totals[0], totals[0, 1:] - LEAST_EPISODES, side="right") - 1, 0)
    first = np.count_nonzero(steps <= since)
    starts[-1] = min(max(starts[-1], first), len(steps) - 1)
    episodes, earned, covered, played = totals[:, 1:] - totals[:, starts]
    is_sound = (episodes >= LEAST_EPISODES) & (covered >= _LEAST_COVERAGE * played) & (starts >= first)
    is_sound[-1] = True
    return (earned / episodes)[is_sound]
