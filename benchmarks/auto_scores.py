"""What `auto` scores with no settings but `max_steps`, as `eval` plays the last model.

python benchmarks/auto_scores.py [--only NAME ...] [--jobs N]

Steps per second mean something only with one job, and nothing else running.
"""

from __future__ import annotations

import argparse
import logging
import multiprocessing
import statistics
import tempfile
from typing import Any, NamedTuple

import numpy as np
from runs import UNSEEN_SEED

import sparring
from sparring_bridge import Actions
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.games.kart.game import Kart

SEEDS, AGENTS = (1, 2, 3), 16


class Task(NamedTuple):
    """A Gymnasium task or a mock, and how long to train."""

    game: str
    max_steps: int
    episodes: int = 32
    settings: tuple[tuple[str, Any], ...] = ()
    """Only for an ability that a config has to ask for."""
    agents: int = AGENTS


class KartLargeRewards(Kart):
    """Rewards times 1,000."""

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Play."""
        rewards, done = super().advance(actions)
        return 1000 * rewards, done


class KartLargeObservations(Kart):
    """Observations times 100, plus 500."""

    def observe(self, agents: Ints) -> list[Floats]:
        """Observe."""
        return [np.float32(100) * each + np.float32(500) for each in super().observe(agents)]


TASKS = {
    "Pendulum": Task("Pendulum-v1", 50_000, 128),
    "LunarLander": Task("LunarLander-v3", 200_000, 64),
    "Hopper": Task("Hopper-v5", 300_000, 16),
    "HalfCheetah": Task("HalfCheetah-v5", 300_000, 16),
    "BipedalWalker": Task("BipedalWalker-v3", 500_000, 16),
    "hummingbird": Task("hummingbird", 400_000),
    "push": Task("push", 150_000, 256),
    "kart": Task("kart", 40_000, 16),
    "kart-rewards": Task("auto_scores:KartLargeRewards", 40_000, 16),
    "kart-observations": Task("auto_scores:KartLargeObservations", 40_000, 16),
    "snake": Task("snake", 400_000, 64, agents=256),
    "gravity-run": Task("gravity-run", 200_000, agents=256),
    "cartpole": Task("cartpole", 60_000),
    "reach": Task("reach", 20_000, 256),
    "cliff": Task("cliff", 20_000),
    **{game: Task(game, 10_000, 512) for game in ("match", "xor", "obey", "spot", "pick", "relay")},
    "lock": Task("lock", 16_000),
    "recall": Task("recall", 10_000, 512, (("memory", {"sequence_length": 8}),)),
}


def score(job: tuple[str, int]) -> tuple[float, float]:
    """Return the model's own plus group return, and the steps per second of its training."""
    logging.disable(logging.WARNING)
    task, seed = TASKS[job[0]], job[1]
    place: dict[str, Any] = {"gym" if "-v" in task.game else "mock": task.game}
    with tempfile.TemporaryDirectory() as folder:
        own = {"max_steps": task.max_steps, "num_areas": task.agents, **dict(task.settings)}
        run = sparring.train("auto", seed=seed, results_dir=folder, **place, **own)
        (behavior,) = run["behaviors"].values()
        played = sparring.evaluate(
            behavior["model"],
            seed=UNSEEN_SEED,
            episodes=task.episodes,
            num_areas=min(task.episodes, 64),
            **place,
        )
    return played["mean_return"] + (played["mean_group_return"] or 0), run["steps_per_second"]


def main() -> None:
    """Print a row for each task."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=TASKS, nargs="+", default=list(TASKS))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    print("| Task | Steps | Median | Seeds | Steps/s |\n|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        results = pool.imap(score, [(name, seed) for name in args.only for seed in SEEDS])
        for name in args.only:
            returns, rates = zip(*(next(results) for _ in SEEDS), strict=True)
            cells = f"{statistics.median(returns):,.2f}", ", ".join(f"{each:,.2f}" for each in returns)
            row = name, f"{TASKS[name].max_steps:,}", *cells, f"{statistics.median(rates):,.0f}"
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
