"""`hidden-state`: values that move with a speed which the agent cannot see."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.checks.action_effects import action_columns
from sparring.diagnosis.evidence.episodes import OPEN
from sparring.diagnosis.evidence.sample import Sample
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.regression import curved, narrowed, residuals, standardized
from sparring.diagnosis.wording import level_of
from sparring_bridge.arrays import Floats
from sparring_bridge.core.findings import Finding

LEAST_ROWS, _MOST_ROWS, _MOST_SLOTS, _MOST_MULTIPLIED = 800, 2000, 64, 12
_UNEXPLAINED = 0.3  # of a change's variance, by one observation
_SOME_LEFT, _LITTLE_LEFT, _A_TRACE_LEFT, _NOTHING_LEFT = 0.3, 0.2, 0.03, 0.015  # of that, by three
_BARELY_UNEXPLAINED = 0.1  # enough if three leave a trace: with a fixed start, the place hints at the speed
_STILL_UNEXPLAINED = 0.01  # enough once it was found, since a settled policy makes its own motion predictable


def _products(values: Floats) -> Floats:
    """Return products of pairs of columns, since a speed often acts through a sine or a cosine."""
    first, second = np.triu_indices(values.shape[1])
    return values[:, first] * values[:, second]


def hidden_state(evidence: Evidence, sample: Sample, *, was_found: bool = False) -> Iterator[Finding]:
    """Predict each value's next change from one observation, and then from the last three.

    History also helps where the game is merely too curved for the fit. Then the observation has speeds in it,
    which history does not predict, so a warning needs many of the moving values to show the sign.
    """
    features, follows = evidence.features, sample.follows & (sample.endings == OPEN)
    rows = np.flatnonzero(follows[:-2] & follows[1:-1] & follows[2:]) + 1
    slots = features.columns(index for index in features.plain_sensors if features.frames[index] == 1)
    if evidence.setup.network.memory or len(rows) < LEAST_ROWS:
        return
    rows, seen = rows[:: len(rows) // _MOST_ROWS + 1], sample.features
    steps = seen[rows + 1][:, slots] - seen[rows][:, slots]
    # Flags, counters and clocks have no speed to hide.
    moves = ((steps != 0).mean(axis=0) > 0.5) & (steps.std(axis=0) > 0.01 * np.abs(steps).mean(axis=0))
    if not len(slots := slots[moves][:_MOST_SLOTS]):
        return
    changes = [seen[rows + 1 - back][:, slots] - seen[rows - back][:, slots] for back in range(3)]
    limits = 2 * np.quantile(np.abs(changes[0]), 0.9, axis=0)  # a target that respawns is no motion
    target, *history = (standardized(np.clip(each, -limits, limits)) for each in changes)
    actions = action_columns(sample, evidence.spec.actions)
    now = narrowed(standardized(np.hstack([seen[rows], actions[rows]])), 96)
    own = standardized(np.hstack([seen[rows][:, features.columns(features.plain_sensors)], actions[rows]]))
    present = np.hstack([now, _products(narrowed(own, _MOST_MULTIPLIED)), curved(own, 24)])
    if present.shape[1] < own.shape[1] + 96 < len(rows) // 2:  # narrowing may have lost the very speed
        present = np.hstack([present, own])
    past = np.hstack([*history, narrowed(standardized(actions[rows - 1]), 16)])
    # A jump sets the speed anew, so whether the last change goes on depends on the choice.
    choices = actions[rows, evidence.spec.actions.continuous :]
    if choices.shape[1] * len(slots) <= _MOST_SLOTS:
        past = np.hstack([past, (choices[:, :, None] * history[0][:, None]).reshape(len(rows), -1)])
    left = residuals(present, np.hstack([target, past]))
    from_one = (left[:, : len(slots)] ** 2).mean(axis=0)
    from_three = (residuals(left[:, len(slots) :], left[:, : len(slots)]) ** 2).mean(axis=0)
    least = _STILL_UNEXPLAINED if was_found else _BARELY_UNEXPLAINED
    is_hidden = (from_one > _UNEXPLAINED) & (from_three < _SOME_LEFT * from_one)
    is_hidden |= (from_one > least) & (from_three < _A_TRACE_LEFT * from_one)
    if not is_hidden.any():
        return
    problem = (
        f"The agent cannot see how fast {features.name(slots[is_hidden])} change. One observation predicts "
        f"{1 - from_one[is_hidden].mean():.0%} of their next change, and the last three predict "
        f"{1 - from_three[is_hidden].mean():.0%}."
    )
    fix = (
        "In CollectObservations, add the velocity of whatever moves, such as the Rigidbody's. Or set "
        "Behavior Parameters > Stacked Vectors to 2 or 3. It matters little if things move slowly, or stop "
        "by themselves."
    )
    series = {"from one observation": 1 - from_one, "from the last three": 1 - from_three}
    labels = [features.name(slots[[index]]).split(" of ")[0] for index in range(len(slots))]
    title = "How much of each value's next change can be predicted"
    picture = bars(title, ("", "share"), labels, series, np.flatnonzero(is_hidden))
    left_over = np.where(is_hidden, from_three / (from_one + 1e-9), 1)
    # An agent with rays or a camera may get by on those, so its evidence must be the stronger.
    has_only_these = len(features.plain_sensors) == len(features.frames)
    is_sure = (left_over < (_A_TRACE_LEFT if has_only_these else _NOTHING_LEFT)).mean() >= 0.4
    is_sure |= has_only_these and (left_over < _LITTLE_LEFT).mean() > 0.5
    is_sure &= max(features.frames) == 1
    yield Finding(
        "hidden-state", level_of(is_sure), problem, fix, picture, frozenset(slots[is_hidden].tolist())
    )
