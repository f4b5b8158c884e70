"""Sparring beside `mlagents-learn`, on the same mock and config.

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
from runs import OFFICIAL_LAUNCHER, SPARRING, Measured, free_port, measure

from sparring_bridge import Actions
from sparring_mock import make_game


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


_USUAL_SIZE = "hidden_units=128", "learning_rate=3e-4"  # the defaults of ML-Agents
# Each period holds a whole number of updates, so that neither side is timed without its share of them.
CASES = {
    "wire": Case("reach", "small", max_steps=144_000, summary_freq=12_000, in_process=False, bar=4),
    "hummingbird": Case(
        "hummingbird", "course", max_steps=150_000, summary_freq=24_576, in_process=True, bar=5
    ),
    "sac": Case("reach", "sac", 24_000, 2400, in_process=False, bar=2),
    "poca": Case("relay", "poca", 16_400, 2048, False, 2, _USUAL_SIZE, "Environment/Group Cumulative Reward"),
    "lstm": Case(
        "recall", "memory", 20_500, 2560, False, 2, (*_USUAL_SIZE, "network_settings.memory.memory_size=128")
    ),
    "vision": Case("spot", "default", 7400, 1056, False, 1.3, _USUAL_SIZE),
}


def sparring_output(*arguments: object) -> str:
    """Run a command, and return what it prints."""
    return subprocess.run(
        [*SPARRING, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def compare(case: Case, official_python: str, seeds: int, folder: Path) -> None:
    """Train both in turn on each seed, and print the ratios."""
    config = folder / f"{case.game}.yaml"
    changes = [
        f"--set={each}"
        for each in (f"max_steps={case.max_steps}", f"summary_freq={case.summary_freq}", *case.settings)
    ]
    config.write_text(sparring_output("config", case.config, "--mock", case.game, *changes), "utf-8")
    build = sparring_output("mock", case.game, "--write-build", folder).strip()
    commands = {
        "mlagents-learn": [official_python, OFFICIAL_LAUNCHER, config, f"--env={build}"],
        "sparring": [
            *SPARRING,
            "learn",
            config,
            f"--mock={case.game}" if case.in_process else f"--env={build}",
        ],
    }
    runs: dict[str, list[Measured]] = {name: [] for name in commands}
    for seed in range(1, seeds + 1):
        for name, command in commands.items():
            flags = [f"--seed={seed}", f"--base-port={free_port()}", "--torch-device=cpu"]
            run = measure(
                [*command, *flags],
                folder / f"{case.game}-{case.config}-{name}-{seed}",
                case.game.title(),
                case.summary_freq,
                case.tag,
            )
            runs[name].append(run)
            print(
                f"  {name}, seed {seed}: {run.steps_per_second:,.0f} steps/s, {run.peak_mib:,.0f} MiB",
                flush=True,
            )
    theirs, ours = (statistics.median(run.steps_per_second for run in each) for each in runs.values())
    print(f"{case.game}: {ours:,.0f} against {theirs:,.0f} steps/s = {ours / theirs:.2f}x (bar: {case.bar}x)")
    theirs, ours = (max(run.peak_mib for run in each) for each in runs.values())
    print(f"{case.game}: peak memory {ours:,.0f} against {theirs:,.0f} MiB = {ours / theirs:.2f}x")
    shared = sorted(set.intersection(*(set(run.returns) for each in runs.values() for run in each)))
    for name, each in runs.items():
        finals = ", ".join(f"{run.returns[shared[-1]]:.2f}" for run in each)
        overall = ", ".join(f"{statistics.fmean(run.returns[step] for step in shared):.2f}" for run in each)
        print(f"{case.game}: {name}'s return at step {shared[-1]:,}: {finals}; over all summaries: {overall}")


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
                compare(CASES[part], args.official_python, args.seeds, Path(folder))
            if part == "hummingbird":
                mock_rate()


if __name__ == "__main__":
    main()
