"""The steps that `auto` needs on a game, and on the same game in other units.

python benchmarks/auto_units.py
"""

from __future__ import annotations

import logging
import statistics
import tempfile
from collections.abc import Mapping

import numpy as np

import sparring
from sparring_bridge import Actions
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.games.probes.reach import Reach

SEEDS, SCORE = (4, 5, 6), 7


class LargeRewards(Reach):
    """Rewards times 1,000."""

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Play."""
        rewards, done = super().advance(actions)
        return 1000 * rewards, done


class LargeObservations(Reach):
    """Observations times 100, plus 500."""

    def observe(self, agents: Ints) -> list[Floats]:
        """Observe."""
        return [np.float32(100) * each + np.float32(500) for each in super().observe(agents)]


def steps_needed(mock: str, score: float, seed: int) -> float:
    """Return the first summary's step whose recent return is at the score, or infinity."""
    arrivals = []

    def on_summary(behavior: str, step: int, stats: Mapping[str, float]) -> None:
        arrivals.extend([step] * (stats.get("Environment/Recent Return", 0) >= score))

    with tempfile.TemporaryDirectory() as folder:
        own = {"max_steps": 60_000, "summary_freq": 500, "num_areas": 16, "results_dir": folder}
        sparring.train(
            "auto", mock=mock, seed=seed, on_summary=on_summary, stopping=lambda: bool(arrivals), **own
        )
    return min(arrivals, default=float("inf"))


def main() -> None:
    """Print a row for each kind of units."""
    logging.disable(logging.WARNING)
    for mock, unit in ("reach", 1), ("auto_units:LargeRewards", 1000), ("auto_units:LargeObservations", 1):
        steps = [steps_needed(mock, SCORE * unit, seed) for seed in SEEDS]
        print(f"| {mock} | {statistics.median(steps):,} | {', '.join(f'{each:,}' for each in steps)} |")


if __name__ == "__main__":
    main()
