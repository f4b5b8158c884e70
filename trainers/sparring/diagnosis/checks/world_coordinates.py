"""`world-coordinates`: a value that mostly tells which training area an agent is in."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.evidence.tables import join
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of, sentence
from sparring.metrics.verdict import number
from sparring_bridge.core.findings import Finding

_LEAST_RESETS = 8
_VARIANCE_RATIO, _VARIANCE_RATIO_OF_FEW = 4, 25
_LEAST_GAP = 2.5  # agents that share one area, scaled to ±1, can be no further apart


def world_coordinates(evidence: Evidence) -> Iterator[Finding]:
    """Compare the variance between agents with that within each.

    It takes both sides of a reset, since within one episode a random target also differs only between agents.
    """
    if not evidence.resets.by_ending:
        return
    resets, features = join(list(evidence.resets.by_ending.values())), evidence.features
    columns = features.columns(features.plain_sensors)
    agents, owners, counts = np.unique(resets.agents, return_inverse=True, return_counts=True)
    if len(agents) < 2 or len(owners) < _LEAST_RESETS:
        return
    seen = np.array([each[:, columns] for each in (resets.start, resets.before, resets.restart)], np.float64)
    if np.ptp(seen, axis=(0, 1)).max(initial=0) < _LEAST_GAP:
        return
    means = (
        (owners == np.arange(len(agents))[:, None]) @ seen.mean(axis=0) / counts[:, None]
    )  # [agents, slots]
    within = ((seen - means[owners]) ** 2).mean(axis=(0, 1))
    ratio = _VARIANCE_RATIO if len(owners) >= max(30, 3 * len(agents)) else _VARIANCE_RATIO_OF_FEW
    is_apart = (means.var(axis=0) > ratio * within) & (np.ptp(means, axis=0) > _LEAST_GAP)
    # A value that never moves may be an agent's role or size. Beside one that does, it is a fixed target's.
    moves = is_apart & (np.ptp(seen, axis=0).max(axis=0) > 0)
    if not moves.any():
        return
    slot = int(np.argmax(np.ptp(means, axis=0) * moves))
    # Many agents in just two places are more likely the two sides of one field.
    places = 1 + np.count_nonzero(np.diff(np.sort(means[:, slot])) > within[slot] ** 0.5)
    level = level_of(places != 2 or len(agents) < 4)
    problem = (
        f"{sentence(features.name(columns[is_apart]))} differed far more between agents than for any one: "
        f"agents lie up to {number(np.ptp(means[:, slot]))} apart, and each stays within about "
        f"{number(2 * within[slot] ** 0.5)} of its own place. So what one learns is of no use to the others."
    )
    fix = (
        "In CollectObservations, use transform.localPosition in place of transform.position, or subtract the "
        "training area's position. It is sound if the agents share one world, and each keeps to its own part."
    )
    own = [seen[:, owners == index, slot] for index in range(min(len(agents), 32))]
    series = {"lowest": [each.min() for each in own], "highest": [each.max() for each in own]}
    title = sentence(f"{features.name(columns[[slot]])}, for each agent")
    picture = bars(title, ("agent", "value"), range(len(own)), series)
    yield Finding("world-coordinates", level, problem, fix, picture, frozenset(columns[is_apart].tolist()))
