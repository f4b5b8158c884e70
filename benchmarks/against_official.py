"""Sparring beside `mlagents-learn` and Stable-Baselines3, on the same mock and config.

For Linux and macOS. Run nothing else meanwhile.

python benchmarks/against_official.py --official-python PATH/TO/python
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from runs import OFFICIAL_LAUNCHER, SPARRING, Measured, apart, free_port, measure, sparring_output

from sparring.settings import load_settings
from sparring_bridge import Actions
from sparring_mock import make_game
from sparring_mock.registry import find_game


class Case(NamedTuple):
    """One comparison. The official trainer always plays over the wire, with the mock player."""

    game: str
    config: str
    max_steps: int
    summary_freq: int
    in_process: bool
    bar: float
    settings: tuple[str, ...] = ()
    tag: str = "Environment/Cumulative Reward"
    agents: int | None = None
    """If given, the networks are plain, and their arithmetic is timed too."""
    peer: str = "mlagents-learn"


COURSE = "hummingbird:course"
_USUAL_SIZE = "hidden_units=128", "learning_rate=3e-4"  # the defaults of ML-Agents
# Each period holds a whole number of updates, so that neither side is timed without its share of them.
CASES = {
    "small": Case(
        "reach", "small", max_steps=120_000, summary_freq=12_000, in_process=False, bar=7, agents=12
    ),
    "course": Case("reach", COURSE, 180_000, 25_600, in_process=False, bar=7, agents=64),
    "hummingbird": Case("hummingbird", "course", 125_000, 24_576, in_process=True, bar=7, agents=64),
    "sb3-small": Case("reach", "small", 120_000, 12_000, in_process=True, bar=2, agents=12, peer="SB3"),
    "sb3-course": Case("reach", COURSE, 204_800, 25_600, in_process=True, bar=2, agents=64, peer="SB3"),
    "sac": Case("reach", "sac", 24_000, 2400, in_process=False, bar=2),
    "poca": Case("relay", "poca", 16_400, 2048, False, 2, _USUAL_SIZE, "Environment/Group Cumulative Reward"),
    "lstm": Case(
        "recall", "memory", 20_500, 2560, False, 2, (*_USUAL_SIZE, "network_settings.memory.memory_size=128")
    ),
    "vision": Case("spot", "default", 7400, 1056, False, 4, _USUAL_SIZE),
}


def config_for(game: str, config: str, changes: list[str]) -> str:
    """Return a shipped config in full. One of another game is named as GAME:CONFIG."""
    owner, _, name = config.rpartition(":")
    text = sparring_output("config", name, "--mock", owner or game, *changes)
    return text.replace(f"  {owner.title()}:", f"  {game.title()}:") if owner else text


def compare(name: str, official_python: str, seeds: int, folder: Path) -> None:
    """Train both in turn on each seed, and print the ratios."""
    case, config = CASES[name], folder / f"{name}.yaml"
    changes = f"max_steps={case.max_steps}", f"summary_freq={case.summary_freq}", *case.settings
    config.write_text(config_for(case.game, case.config, [f"--set={each}" for each in changes]), "utf-8")
    (settings,) = load_settings(config)[0].behavior_blocks().values()
    options = [f"--option={find_game(case.game).area_option}={case.agents}"] if case.agents else []
    build = sparring_output("mock", case.game, *options, "--write-build", folder).strip()

    def train(command: list[object], label: str, seed: int) -> Measured:
        flags = f"--seed={seed}", f"--base-port={free_port()}", "--torch-device=cpu"
        run = folder / f"{name}-{label}-{seed}"
        return measure([*command, *flags], run, case.game.title(), case.summary_freq, case.tag)

    where = [f"--mock={case.game}", *options] if case.in_process else [f"--env={build}"]
    theirs, ours = [], []
    for seed in range(1, seeds + 1):
        if case.peer == "SB3":
            theirs.append(apart("sb3_ppo:train_sb3", case.game, case.agents, settings, seed))
        else:
            theirs.append(
                train([official_python, OFFICIAL_LAUNCHER, config, f"--env={build}"], "theirs", seed)
            )
        ours.append(train([*SPARRING, "learn", config, *where], "ours", seed))
    rates = [statistics.median(run.steps_per_second for run in each) for each in (ours, theirs)]
    print(
        f"{name}: {rates[0]:,.0f} against {rates[1]:,.0f} steps/s = "
        f"{rates[0] / rates[1]:.2f}x (bar: {case.bar}x)"
    )
    describe({"Sparring": ours, case.peer: theirs})
    if case.agents:
        (contract,) = make_game(case.game).contracts.values()
        limit = apart("arithmetic:arithmetic_rate", contract.spec, settings, case.agents)
        print(f"  the arithmetic alone: {limit:,.0f} steps/s, or {rates[0] / limit:.0%} of Sparring's time")


def describe(runs: dict[str, list[Measured]]) -> None:
    """Print each seed's figures."""
    shared = sorted(set.intersection(*(set(run.returns) for each in runs.values() for run in each)))
    for name, each in runs.items():
        rates = ", ".join(f"{run.steps_per_second:,.0f}" for run in each)
        peak = f"; peak {max(run.peak_mib for run in each):,.0f} MiB" if each[0].peak_mib else ""
        print(f"  {name}: {rates} steps/s{peak}")
        if shared:
            finals = ", ".join(f"{run.returns[shared[-1]]:.2f}" for run in each)
            overall = ", ".join(
                f"{statistics.fmean(run.returns[step] for step in shared):.2f}" for run in each
            )
            print(f"    return at step {shared[-1]:,}: {finals}; over all summaries: {overall}", flush=True)


def mock_rate() -> None:
    """Time the hummingbird alone, under random actions."""
    game, rng, steps = make_game("hummingbird"), np.random.default_rng(0), 2000
    (key,), islands = game.start(), game.options.islands
    pushes = rng.uniform(-1, 1, (steps, islands, 5)).astype(np.float32)
    started = time.perf_counter()
    for push in pushes:
        game.step({key: Actions(push, np.zeros((islands, 0), np.int64))})
    print(
        f"hummingbird: the mock alone makes {steps * islands / (time.perf_counter() - started):,.0f} steps/s"
    )


def memory_over_time(folder: Path) -> None:
    """Watch a long run of `crowd`, in which a new agent id appears every 8 steps."""
    build = sparring_output("mock", "crowd", "--option=agents=200", "--write-build", folder).strip()
    config = folder / "crowd.yaml"
    config.write_text(sparring_output("config", "--mock=crowd", "--set=max_steps=2e6"), "utf-8")
    flags = f"--env={build}", "--base-port=0", f"--results-dir={folder}", "--run-id=crowd", "--seed=1"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    sizes = []
    with psutil.Popen([*SPARRING, "learn", str(config), *flags], **quiet) as process:
        while process.poll() is None:
            sizes.append(process.memory_info().rss / 2**20)
            time.sleep(0.5)
    if process.returncode:
        raise SystemExit("The run of crowd failed.")
    tenths = [statistics.median(part) for part in np.array_split(sizes, 10)]
    print(f"crowd: MiB in each tenth of the run: {', '.join(f'{size:.0f}' for size in tenths)}")
    print(f"crowd: the ninth tenth against the third = {tenths[8] / tenths[2]:.3f}x")


def main() -> None:
    """Run the parts asked for."""
    parts = [*CASES, "memory"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--official-python", required=True, help="the Python that has mlagents 1.1.0")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=parts, action="append")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in args.only or parts:
            if part == "memory":
                memory_over_time(Path(folder))
            else:
                compare(part, args.official_python, args.seeds, Path(folder))
            if part == "hummingbird":
                mock_rate()


if __name__ == "__main__":
    main()
