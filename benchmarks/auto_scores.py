"""What `auto` scores with no settings but `max_steps`, as `eval` plays the last model.

python benchmarks/auto_scores.py [--only NAME ...] [--jobs N] [--player shipped|random] [--steps-per-update N]

`--player` gives the figures to set beside them: those of a mock's own config, and of random play.
Steps per second mean something only with one job, and nothing else running.
"""

from __future__ import annotations

import argparse
import logging
import multiprocessing
import statistics
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import control_suite
from runs import UNSEEN_SEED

import sparring
from sparring.algorithms.auto.chosen_settings import REMEMBERS

AGENTS = 16


class Task(NamedTuple):
    """A Gymnasium task or a mock, and how long to train."""

    game: str
    max_steps: int
    episodes: int = 32
    settings: tuple[tuple[str, Any], ...] = ()
    """Only for an ability that a config has to ask for."""
    agents: int = AGENTS
    options: tuple[tuple[str, str], ...] = ()
    """Of the game in which the model is scored."""


SELF_PLAY = {"save_steps": 2000, "team_change": 8000, "swap_steps": 500}
TASKS = {
    **{name: Task(f"control/{name}-v0", 100_000) for name in control_suite.TASKS},
    "basic": Task("basic", 20_000, 128),
    "3dball": Task("3dball", 50_000, 128),
    "3dball-hard": Task("3dball-hard", 100_000, 128),
    "push-block": Task("push-block", 200_000, 128),
    "hallway": Task("hallway", 300_000, 128),
    "pyramids": Task("pyramids", 1_000_000, 128),
    "Pendulum": Task("Pendulum-v1", 50_000, 128),
    "LunarLander": Task("LunarLander-v3", 200_000, 64),
    "Hopper": Task("Hopper-v5", 300_000, 16),
    "HalfCheetah": Task("HalfCheetah-v5", 300_000, 16),
    "BipedalWalker": Task("BipedalWalker-v3", 500_000, 16),
    "MountainCarContinuous": Task("MountainCarContinuous-v0", 60_000, 16),
    "hummingbird": Task("hummingbird", 400_000),
    "push": Task("push", 100_000, 256),
    "push-long": Task("push", 1_000_000, 256),
    "kart": Task("kart", 100_000, 16),
    "snake": Task("snake", 1_200_000, 256, agents=256),
    "gravity-run": Task("gravity-run", 200_000, agents=64),
    "arousal": Task("arousal", 30_000, 512, agents=64),
    "cartpole": Task("cartpole", 60_000),
    "reach": Task("reach", 50_000, 256),
    "cliff": Task("cliff", 20_000),
    **{game: Task(game, 10_000, 512) for game in ("match", "xor", "obey", "spot", "pick", "relay")},
    "crew": Task(f"{Path(__file__).with_name('group_credit.py')}:Crew", 40_000, 320, agents=8),
    "endure": Task("endure", 6000),
    "lock": Task("lock", 24_000),
    "recall": Task("recall", 20_000, 512),
    "duel": Task("duel", 30_000, 512, (("self_play", SELF_PLAY),), options=(("opponent", "champion"),)),
}


class Score(NamedTuple):
    """Of one run."""

    mean_return: float
    """The model's own plus its group's."""
    steps_per_second: float
    remembers: bool
    warnings: list[str]
    """The codes of the findings, which in these healthy games are false alarms."""


def score(job: tuple[str, int, str, float | None]) -> Score:
    """Train on a task, with a seed, by `auto`, by the config that the mock `shipped`, or not at all."""
    logging.disable(logging.WARNING)
    name, seed, player, steps_per_update = job
    task, run = TASKS[name], {}
    place: dict[str, Any] = {"gym" if "-v" in task.game else "mock": task.game}
    with tempfile.TemporaryDirectory() as folder:
        if player == "auto":
            own = {"max_steps": task.max_steps, "num_areas": task.agents, **dict(task.settings)}
            own |= {"steps_per_update": steps_per_update} if steps_per_update else {}
            run = sparring.train("auto", seed=seed, results_dir=folder, **place, **own)
        elif player == "shipped":
            config = "ppo" if name in ("push", "kart", "gravity-run") else None
            run = sparring.train(config, seed=seed, results_dir=folder, **place)
        played = sparring.evaluate(
            next(iter(run["behaviors"].values()))["model"] if run else "random",
            seed=UNSEEN_SEED + seed,
            episodes=task.episodes,
            num_areas=min(task.episodes, 64),
            options=dict(task.options),
            **place,
        )
    return Score(
        played["mean_return"] + (played["mean_group_return"] or 0),
        run.get("steps_per_second", 0),
        any(REMEMBERS in each["choices"] for each in run.get("behaviors", {}).values()),
        [each["code"] for each in run.get("findings", ()) if each["level"] != "note"],
    )


def main() -> None:
    """Print a row for each task."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=TASKS, nargs="+", default=list(TASKS))
    parser.add_argument("--player", choices=("auto", "shipped", "random"), default="auto")
    parser.add_argument("--seeds", type=int, nargs="+", default=(4, 5, 6))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--steps-per-update", type=float)
    args = parser.parse_args()
    print("| Task | Median | Seeds | Steps/s | With memory | Warnings |\n|---|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        results = pool.imap(
            score,
            [(name, seed, args.player, args.steps_per_update) for name in args.only for seed in args.seeds],
        )
        for name in args.only:
            returns, rates, memories, warnings = zip(*(next(results) for _ in args.seeds), strict=True)
            cells = f"{statistics.median(returns):,.2f}", ", ".join(f"{each:,.2f}" for each in returns)
            codes = ", ".join(code for each in warnings for code in each)
            rate = f"{statistics.median(rates):,.0f}"
            print(f"| {name} | {' | '.join(cells)} | {rate} | {sum(memories)} | {codes} |", flush=True)


if __name__ == "__main__":
    main()
