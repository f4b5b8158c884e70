"""More agents, more builds, and what a rollout costs the learner on Ray. For Linux and macOS.

python benchmarks/scaling.py [--only agents|builds|learner]
"""

from __future__ import annotations

import argparse
import os
import pickle
import statistics
import tempfile
from pathlib import Path
from unittest import mock

from runs import SPARRING, measure, sparring_output

import sparring
from sparring.run.summary import RETURN

ROUNDS = 2
GAME = "waiting_game:Reach5ms"


def rate(folder: Path, build: str, steps: int, period: int, *flags: str) -> float:
    """Train the config `small` on a build of `reach`, and return steps per second."""
    config, run = folder / "small.yaml", Path(tempfile.mkdtemp(dir=folder)) / "run"
    config.write_text(sparring_output("config", "small", "--mock=reach"), "utf-8")
    settings = f"--set=max_steps={steps}", f"--set=summary_freq={period}"
    command = *SPARRING, "learn", config, f"--env={build}", "--base-port=0", "--seed=1", *settings, *flags
    return measure(command, run, "Reach", period, RETURN).steps_per_second


def write_build(folder: Path, game: str, *options: str) -> str:
    """Return a new build's path."""
    flags = [f"--option={each}" for each in options]
    return sparring_output("mock", game, *flags, "--write-build", tempfile.mkdtemp(dir=folder)).strip()


def agents(folder: Path) -> None:
    """Time an agent's step over the wire, with its share of the updates."""
    builds = {count: write_build(folder, "reach", f"agents={count}") for count in (64, 640)}
    rounds = [[1e6 / rate(folder, b, 200_000, 64_000) for b in builds.values()] for _ in range(ROUNDS)]
    few, many = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"An agent's step: {few:.0f} µs among 64, and {many:.0f} µs among 640 = {many / few:.2f}x", flush=True
    )


def builds(folder: Path, agents: int) -> None:
    """Compare 8 builds that wait with one, and with 8 of which one is slow. 1,000 messages fill a buffer."""
    even, uneven = (write_build(folder, GAME, f"agents={agents}", f"slow_seed={seed}") for seed in (-1, 1))
    cases, period = ((even, 2.2, 1), (even, 7.2, 8), (uneven, 7.2, 8)), 1000 * agents
    for place, own in {"locally": [], "on Ray": ["--ray=local"]}.items():
        flags = "--set=trainer_type=ppo", f"--set=buffer_size={period}", *own
        rounds = [
            [
                rate(folder, build, int(n * period), period, f"--num-envs={envs}", *flags)
                for build, n, envs in cases
            ]
            for _ in range(ROUNDS)
        ]
        one, eight, with_slow = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{agents} agents in each, {place}: {one:,.0f} steps/s from one build, {eight:,.0f} from 8 = "
            f"{eight / one:.1f}x, and {with_slow:,.0f} if one is slow = {with_slow / eight:.2f} of that",
            flush=True,
        )


def learner(folder: Path) -> None:
    """Weigh rollouts, and time the learner's share of a step. ray_traffic.py weighs the requests."""
    sizes, loads = [], pickle.loads

    def weigh_rollout(data: bytes) -> object:
        sizes.append(len(data))
        return loads(data)

    for game, config, options in ("reach", "small", {}), ("hummingbird", "course", {"islands": 8}):
        steps = 150_000
        sizes.clear()
        with mock.patch("sparring.distributed.worker_pool.pickle", mock.Mock(loads=weigh_rollout)):
            run = sparring.train(
                config,
                mock=game,
                options=options,
                ray="local",
                max_steps=steps,
                results_dir=folder,
                run_id=game,
            )
        seconds = run["seconds_by_phase"]
        print(
            f"{game}: {sum(sizes) / steps:,.0f} bytes a step; "
            f"{(seconds['act'] + seconds['record']) / steps * 1e6:.0f} µs a step to record, and "
            f"{seconds['update'] / steps * 1e6:.0f} to update",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("agents", "builds", "learner"))
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)  # where the builds find their game
    with tempfile.TemporaryDirectory() as scratch:
        if args.only in (None, "agents"):
            agents(Path(scratch))
        if args.only in (None, "builds"):
            builds(Path(scratch), 1)
            builds(Path(scratch), 12)
        if args.only in (None, "learner"):
            learner(Path(scratch))
