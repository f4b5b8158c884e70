"""Hearing the game's stats."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

from sparring_bridge.side_channel.built_in import Aggregation, StatsChannel

StatsAggregationMethod = Aggregation
StatList: TypeAlias = list[tuple[float, Aggregation]]
EnvironmentStats: TypeAlias = Mapping[str, StatList]


class StatsSideChannel(StatsChannel):
    """Collects what the game gives its `StatsRecorder`."""

    def get_and_reset_stats(self) -> dict[str, StatList]:
        """Return the values since the last call, by name."""
        stats = defaultdict(list)
        for name, value, aggregation in self.take():
            stats[name].append((value, aggregation))
        return stats
