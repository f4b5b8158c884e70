"""The numbers of one summary period, under the tags that `mlagents-learn` uses."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping

from sparring.rollout.episodes import Episodes
from sparring_bridge.side_channel.built_in import Aggregation, Stat

RETURN = "Environment/Cumulative Reward"
GROUP_RETURN = "Environment/Group Cumulative Reward"
RECENT_RETURN = "Environment/Recent Return"
REWARD_PER_STEP = "Environment/Reward per Step"
LENGTH = "Environment/Episode Length"
ENDINGS = "Environment/Ended by Time Limit", "Environment/Ended on a Reward", "Environment/Ended on a Penalty"
ELO, CHAMPION = "Self-play/ELO", "Genetic/Champion Return"
BAD_FRAMES = "Environment/Bad Frames"
LESSON = "Environment/Lesson Number/"
TRAINER_TAGS = (
    *(RETURN, GROUP_RETURN, RECENT_RETURN, REWARD_PER_STEP, LENGTH, *ENDINGS, BAD_FRAMES, LESSON),
    *("Self-play/", "Genetic/", "Policy/", "Losses/", "Is Training"),
)
"""How the trainer's own tags begin. Any other is a stat of the game, or of a program's callback."""
_HISTOGRAM_VALUES = 100_000  # the latest; a behavior that has left the scene never ends its period


class Summary:
    """Sums as they come, so that a long period needs no more memory than a short one."""

    def __init__(self) -> None:
        self.step = self.episodes = 0
        """The step that it is logged at, once it is closed, and how many episodes have ended in it."""
        self.histograms: dict[str, deque[float]] = {}
        self.aggregations: dict[str, Aggregation] = {}
        """Of the stats that are not plain means."""
        self._sums: dict[str, tuple[float, float]] = {}  # a total, and what it is to be divided by

    def add(self, tag: str, total: float, count: float = 1) -> None:
        """Add `count` values toward a mean."""
        earlier_total, earlier_count = self._sums.get(tag, (0.0, 0.0))
        self._sums[tag] = earlier_total + total, earlier_count + count

    def add_means(self, means: Mapping[str, float], count: int = 1) -> None:
        """Add means, each of `count` values."""
        for tag, mean in means.items():
            self.add(tag, mean * count, count)

    def set(self, tag: str, value: float) -> None:
        """Keep only this value."""
        self._sums[tag] = value, 1
        self.aggregations[tag] = Aggregation.MOST_RECENT

    def add_episodes(self, episodes: Episodes, strength: float | None, *, has_groups: bool) -> None:
        """Add episodes. `strength` is that of any extrinsic signal."""
        count, total = len(episodes.returns), float(episodes.returns.sum())
        self.episodes += count
        self.add(RETURN, total, count)
        self.add(LENGTH, float(episodes.lengths.sum()), count)
        if strength is not None:
            self.add(
                "Policy/Extrinsic Reward", strength * (total + float(episodes.group_returns.sum())), count
            )
        if has_groups and len(shared := episodes.group_returns[~episodes.outlived]):
            self.add(GROUP_RETURN, float(shared.sum()), len(shared))
        self._extend_histogram(RETURN, episodes.returns.tolist())

    def add_stat(self, stat: Stat) -> None:
        """Add a value from the game's `StatsRecorder`."""
        if stat.aggregation is Aggregation.MOST_RECENT:
            self.set(stat.name, stat.value)
        elif stat.aggregation is Aggregation.SUM:
            self.set(stat.name, self._sums.get(stat.name, (0.0, 1))[0] + stat.value)
            self.aggregations[stat.name] = Aggregation.SUM
        else:
            self.add(stat.name, stat.value)
        if stat.aggregation is Aggregation.HISTOGRAM and math.isfinite(stat.value):
            self._extend_histogram(stat.name, [stat.value])

    def _extend_histogram(self, tag: str, values: Iterable[float]) -> None:
        self.histograms.setdefault(tag, deque(maxlen=_HISTOGRAM_VALUES)).extend(values)

    def scalars(self) -> dict[str, float]:
        """Return one number for each tag."""
        return {tag: total / count for tag, (total, count) in self._sums.items()}
