"""What evolves on Gravity Run: the champions of the shipped configs, and generations to a 60 s survivor."""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from runs import in_process, played
from scipy import stats

SEEDS, COURSES = (1, 2, 3), 200
SURVIVOR_SECONDS, SURVIVOR_SEEDS, MOST_GENERATIONS = 60, range(1, 41), 100
CROSSOVERS = {
    "The author's: one point, after neuron 7": {},
    "One point, anywhere": {"crossover_cut": "null"},
    "Three points": {"crossover_cut": "null", "crossover": "multi_point"},
    "Uniform": {"crossover_cut": "null", "crossover": "uniform"},
    "None": {"crossover_cut": "null", "crossover": "none"},
}


def champions(data: Path) -> None:
    """Courses are drawn from the seed, so those of another seed are unseen."""
    places = {}, {"patterns": data / "patterns.csv"}
    print("| Player | Generated patterns | Original patterns | Training, s |\n|---|---|---|---|")
    for name in "heuristic", str(data / "NeuralNetwork.txt"), "random":
        means = (f"{played(name, 'gravity-run', options, COURSES):.0f}" for options in places)
        print(f"| {Path(name).name} | {' | '.join(means)} | |", flush=True)
    for level, configs in ("normal", ("default", "original", "ppo")), ("hard", ("default", "ppo")):
        for config in configs:
            rows = []
            for seed in SEEDS:
                with tempfile.TemporaryDirectory() as folder:
                    result = in_process("gravity-run", config, folder, seed, {"level": level})
                    model = result["behaviors"]["GravityRun"]["model"]
                    means = [
                        played(model, "gravity-run", {**each, "level": level}, COURSES) for each in places
                    ]
                rows.append([*means, result["seconds"]])
            columns = (", ".join(f"{value:.0f}" for value in column) for column in zip(*rows, strict=True))
            print(f"| {config}, {level} | {' | '.join(columns)} |", flush=True)
    means = (
        f"{played('heuristic', 'gravity-run', {**each, 'level': 'hard'}, COURSES):.0f}" for each in places
    )
    print(f"| heuristic, hard | {' | '.join(means)} | |")


def generations_to_a_survivor(
    seed: int, options: Mapping[str, object], settings: Mapping[str, object]
) -> int:
    """Generations that were drawn anew count too. Cutting episodes at the goal changes nothing before it."""
    bests: list[float] = []
    cheap = {"max_episode_length": 10 * SURVIVOR_SECONDS + 1, "contenders": 1, "champion_episodes": 1}
    with tempfile.TemporaryDirectory() as folder:
        in_process(
            *("gravity-run", "original", folder, seed, options, {**settings, **cheap, "max_steps": 10**9}),
            on_update=lambda _, found: bests.extend(
                [found[tag] for tag in found if tag.endswith("Best Fitness")]
            ),
            stopping=lambda: max(bests, default=0) >= SURVIVOR_SECONDS or len(bests) >= MOST_GENERATIONS,
        )
    return len(bests)


def generations(colours: bool) -> None:
    """p is Mann and Whitney's, two-sided, against the author's crossover."""
    print(f"| Crossover, colours={colours} | Median | Quartiles | Gave up | p |\n|---|---|---|---|---|")
    authors = None
    for name, settings in CROSSOVERS.items():
        counts = [generations_to_a_survivor(seed, {"colours": colours}, settings) for seed in SURVIVOR_SEEDS]
        authors = authors or counts
        low, high = np.percentile(counts, [25, 75])
        chance = stats.mannwhitneyu(counts, authors).pvalue
        cells = f"{statistics.median(counts):g} | {low:.0f} to {high:.0f} | {counts.count(MOST_GENERATIONS)}"
        print(f"| {name} | {cells} | {chance:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--champions", type=Path, metavar="DIR", help="with patterns.csv and NeuralNetwork.txt"
    )
    parser.add_argument("--generations", action="store_true")
    args = parser.parse_args()
    if not (args.champions or args.generations):
        parser.error("give --champions DIR, --generations or both")
    if args.champions:
        champions(args.champions)
    for with_colours in (False, True) if args.generations else ():
        generations(with_colours)
