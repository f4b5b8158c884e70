"""`constant-observation`: a value that a script never sets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of, listed, sentence
from sparring.metrics.verdict import number
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.findings import Finding

PATIENCE = 64_000
"""Decisions for which a value must have been still."""
_LEAST_EPISODES = 10
_RARE_FLAG = 0.02
_SCALED_SPAN, _MOST_OBLONG = 2.5, 4  # a little over that of ±1; an area's length over its width


def _is_like_its_neighbours(value: float, neighbours: Floats) -> bool:
    """Whether the changing slots [N, K] beside a constant one, nearest first, suggest that it is only rare.

    They do if they are one-hot, or if they too mostly rest at this value, as padding and range finders do.
    """
    if not neighbours.size:
        return False
    is_flag = ((neighbours == 0) | (neighbours == 1)).all(axis=0)
    resting = (neighbours == value).mean(axis=0)
    if (resting[:3] > np.where(is_flag[:3], 1 - _RARE_FLAG, 0.5)).any():
        return True
    if value != 0 or not is_flag[0]:
        return False
    hot = np.cumsum(neighbours[:, : np.append(is_flag, False).argmin()], axis=1)
    return bool(hot.shape[1] > 1 and (hot[:, 1].max() <= 1))


def _may_be_rare(low: Floats, is_constant: Bools, values: Floats) -> Bools:
    rare, changing = np.zeros_like(is_constant), np.flatnonzero(~is_constant)
    runs = np.flatnonzero(np.diff(is_constant, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in runs.tolist():
        sides = changing[changing < start][::-1][:8], changing[changing >= stop][:8]
        for value in np.unique(low[start:stop])[:8].tolist():
            is_rare = any(_is_like_its_neighbours(value, values[:, side]) for side in sides)
            # A slot in the middle of a one-hot has a flag on each side.
            if not is_rare and all(map(len, sides)):
                is_rare = _is_like_its_neighbours(value, values[:, [sides[0][0], sides[1][0]]])
            rare[start:stop] |= is_rare & (low[start:stop] == value)
    return rare


def _is_like_a_height(low: Floats, high: Floats) -> Bools:
    """Mark the slots that could be a position's y on flat ground: not 0, between an x and a z in metres."""
    spans = np.pad(high - low, 1)
    narrower, wider = np.minimum(spans[:-2], spans[2:]), np.maximum(spans[:-2], spans[2:])
    return (low != 0) & (narrower > _SCALED_SPAN) & (wider < _MOST_OBLONG * narrower)


def constant_values(evidence: Evidence) -> Iterator[Finding]:
    """Warn of values that never changed. Those that may only be rare, or set by a lesson, get a note."""
    features, setup, episodes = evidence.features, evidence.setup, evidence.episodes
    if evidence.sample is None or not evidence.has_waited(PATIENCE):
        return
    if episodes.longest <= 1 and not any(map(evidence.ranges.has_changed, range(len(evidence.spec.sensors)))):
        return  # a bandit has nothing to observe, and Unity wants a sensor all the same
    found: dict[bool, list[tuple[int, Bools, Floats, Floats]]] = {True: [], False: []}
    for index in features.plain_sensors:
        columns = features.newest(index)
        low, high = evidence.ranges.newest(index, len(columns))
        if not (is_constant := low == high).any():
            continue
        rows = np.flatnonzero(evidence.sample.endings == OPEN)[:: len(evidence.sample.ages) // 1000 + 1]
        is_excused = _may_be_rare(low, is_constant, evidence.sample.features[rows][:, columns])
        is_excused |= (low != 0) & (setup.has_parameters or episodes.tracker.begun < _LEAST_EPISODES)
        is_excused |= _is_like_a_height(low, high)
        is_excused |= evidence.spec.sensors[index].is_goal
        for is_sure, chosen in (True, is_constant & ~is_excused), (False, is_constant & is_excused):
            found[is_sure] += [(index, chosen, low, high)] if chosen.any() else []
    if not (sensors := found[True] or found[False]):
        return
    named = np.concatenate([features.newest(index)[chosen] for index, chosen, *_ in sensors])
    values = np.unique(np.concatenate([low[chosen] for _, chosen, low, _ in sensors]))
    problem = (
        f"{sentence(features.name(named))} never changed in {evidence.decisions:,} decisions: always "
        f"{listed([number(each) for each in values], 3)}. Values count from 0, and a Vector3 is three."
    )
    index, chosen, low, high = sensors[0]
    fix = "In CollectObservations, check that the variable is updated."
    if chosen[-1] and low[-1] == 0:
        fix = (
            "Unity pads with zeros if Behavior Parameters > Vector Observation > Space Size is more than "
            "CollectObservations adds: lower it, or add what is missing."
        )
    fix += (
        " A value that is fixed by design, such as the height on flat ground, does no harm."
        if found[True]
        else " It may well be sound: the height on flat ground, a case that has not come up yet, padding, or "
        "a setting of this lesson."
    )
    title = f"How far each value of {features.name_sensor(index)} has varied"
    series = {"highest less lowest": high - low}
    picture = bars(title, ("value", "range"), range(len(low)), series, np.flatnonzero(chosen))
    yield Finding(
        "constant-observation", level_of(found[True]), problem, fix, picture, frozenset(named.tolist())
    )
