"""`time-scale`: the same actions give other episodes when Unity runs faster.

Starts are random and Unity cannot be seeded again, so no two rounds are alike. Rounds are therefore compared
by how much and how often each value moves, in pairs that have the same actions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from sparring.diagnosis.evidence.features import Features
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.probes.rounds import Track
from sparring.metrics.verdict import number
from sparring_bridge.arrays import Floats
from sparring_bridge.core.findings import Finding

PAIRS, LEAST_TURNS, MOST_TURNS = 12, 10, 50
_SIGNIFICANCE, _LEAST_CONTRAST = 1e-3, 0.1


def _activity(tracks: Sequence[Track], features: Features) -> Floats | None:
    """Return, for a decision: each value's mean move, how often each moves, the reward's size, and ends."""
    columns, moves, rewards, ends = features.columns(), [], [], []
    for track in tracks:
        goes_on = ~np.array(track.done[:-1], np.bool_)
        moves.append(np.abs(np.diff(np.array(track.features)[:, columns], axis=0))[goes_on])
        rewards += np.abs(track.rewards[1:])[goes_on].tolist()
        ends += track.done[1:]
    if not rewards:
        return None
    all_moves = np.concatenate(moves)
    return np.nan_to_num(
        np.hstack([all_moves.mean(axis=0), (all_moves > 0).mean(axis=0), np.mean(rewards), np.mean(ends)])
    )


def time_scale(
    pairs: Sequence[tuple[Sequence[Track], Sequence[Track]]], features: Features, fast: float
) -> Iterator[Finding]:
    """Each pair is a round at a time scale of 1, and one at `fast`."""
    measured = [[_activity(tracks, features) for tracks in pair] for pair in pairs]
    table = np.array([pair for pair in measured if not any(each is None for each in pair)])  # [pairs, 2, K]
    if len(table) < PAIRS // 2:
        return
    slow, quick = table[:, 0], table[:, 1]
    contrasts = (quick - slow) / (quick + slow + 1e-12)
    mean, error = contrasts.mean(axis=0), (contrasts.std(axis=0, ddof=1) + 0.01) / len(table) ** 0.5
    chances = 2 * special.stdtr(len(table) - 1, -np.abs(mean) / error)
    if not (differs := (chances < _SIGNIFICANCE / len(mean)) & (np.abs(mean) > _LEAST_CONTRAST)).any():
        return
    columns, clearest = features.columns(), int(np.argmax(np.abs(mean) * differs))
    if clearest >= 2 * len(columns):
        what = ("the mean size of a reward", "the chance of a step ending its episode")[
            clearest - 2 * len(columns)
        ]
    else:
        kind, slot = divmod(clearest, len(columns))
        what = f"{('the mean step', 'the chance of a change')[kind]} of {features.name(columns[[slot]])}"
    before, after = (float(each[:, clearest].mean()) for each in (slow, quick))
    problem = (
        f"The game plays differently when it runs faster. With the same actions, {what} was {number(before)} "
        f"at a time scale of 1, against {number(after)} at {fast:g}. So a model may play well in training, "
        "and badly in the game."
    )
    fix = (
        "Move whatever affects the agent out of Update and coroutines, into FixedUpdate or OnActionReceived, "
        "and use Time.fixedDeltaTime. Set an Animator's Update Mode to Animate Physics. Until then, train "
        "with --time-scale 1."
    )
    labels, series = ["time scale 1", f"time scale {fast:g}"], {"mean": [before, after]}
    yield Finding(
        "time-scale", "warning", problem, fix, bars("With the same actions", ("", "mean"), labels, series)
    )
