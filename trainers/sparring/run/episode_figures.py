"""The figures of a summary period that say how an agent plays, in words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from sparring.diagnosis.symptom import number
from sparring.run.run_diagnosis import ENDINGS

_LENGTH = "Environment/Episode Length"
_MOST_STATS = 4


def episode_figures(scalars: Mapping[str, float], stat_names: Iterable[str]) -> list[str]:
    """Return how long episodes were and how they ended, and then the first few of the game's own stats."""
    parts = []
    if _LENGTH in scalars:
        shares = {tag.partition("Ended ")[2].lower(): scalars.get(tag, 0) for tag in ENDINGS}
        shares["otherwise"] = 1 - sum(shares.values()) if ENDINGS.keys() <= scalars.keys() else 0
        ends = ", ".join(f"{share:.0%} {how}" for how, share in shares.items() if share >= 0.005)
        parts.append(f"length {number(scalars[_LENGTH])}" + f", ending {ends}" * bool(ends))
    stats = [f"{name} {number(scalars[name])}" for name in stat_names if name in scalars]
    more = [f"{len(stats) - _MOST_STATS} more stats in the report"] * (len(stats) > _MOST_STATS)
    return parts + [", ".join(stats[:_MOST_STATS] + more)] * bool(stats)
