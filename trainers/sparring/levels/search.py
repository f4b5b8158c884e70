"""Finding the heights on a ladder that make evenly spaced levels."""

from __future__ import annotations

import logging
from collections.abc import Callable

import numpy as np

from sparring_bridge.arrays import Floats

log = logging.getLogger(__name__)

SHARE_OF_POINTS, LEAST_SHARE, MOST_SHARE = 0.75, 0.65, 0.85
_HALVINGS, _SECOND_LOOKS = 7, 2


def _find(measure: Callable[[float], float], wanted: float, top: float) -> float:
    """Return the height up to `top` whose measure is nearest `wanted`. It rises with height, give or take."""
    low, high, found = 0.0, top, dict[float, list[float]]()
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        found[middle] = [measure(middle)]
        low, high = (middle, high) if found[middle][0] < wanted else (low, middle)

    def nearest() -> float:
        return min(found, key=lambda height: abs(np.mean(found[height]) - wanted))

    for _ in range(_SECOND_LOOKS):  # the nearest may have been lucky
        found[nearest()].append(measure(nearest()))
    return nearest()


def heights_by_matches(share: Callable[[float, float], float], count: int) -> list[float]:
    """`share` plays the policy at one height against that at another. Return heights from the lowest."""
    heights = [1.0]
    for left in range(count - 1, 0, -1):
        # Where the run is not strong enough for so many full gaps, they share what there is.
        lead = np.clip(share(top := heights[0], 0), 0.5, 0.999)
        odds = (lead / (1 - lead)) ** (1 / left)
        wanted = min(SHARE_OF_POINTS, odds / (1 + odds))
        log.info("Looking for a level that loses %.0f%% of the points to the one above it.", 100 * wanted)
        heights.insert(0, _find(lambda height, top=top: share(height, top), 1 - wanted, top))  # type: ignore[misc]
    return heights


def heights_by_return(returns: Callable[[float], Floats], count: int) -> list[float]:
    """Return heights from the lowest, whose mean returns part the way from random play to the best evenly."""
    heights, (worst, best) = [1.0], (float(returns(height).mean()) for height in (0, 1))
    for wanted in np.linspace(best, worst, count + 1)[1:-1].tolist():
        log.info("Looking for a level with a return of %.3g.", wanted)
        heights.insert(0, _find(lambda height: float(returns(height).mean()), wanted, heights[0]))
    return heights
