"""DQN, the Q-table and the taught network on Snake and cartpole, and a plot of the snakes' learning."""

from __future__ import annotations

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from runs import in_process, played

from sparring.checkpoints.folder import RunFolder

SEEDS, GAMES, GAMES_FOR_A_POINT = (1, 2, 3), 500, 100
PLOTTED = {"taught": ("taught network", "C1"), "default": ("DQN", "C0")}


def food(model: object, games: int = GAMES, **options: object) -> float:
    """Each piece earns 10, and the end costs 10."""
    return played(model, "snake", options, games) / 10 + 1


def snake_curve(config: str, seed: int, folder: str) -> tuple[list[tuple[int, float, float]], str]:
    """Return the steps, seconds and food of models saved on the way; and the last model.

    Returns in training would not do: they include DQN's random moves, and a good game takes long to end.
    """
    settings = {"checkpoint_interval": 10_000 if config == "taught" else 25_000, "keep_checkpoints": -1}
    result = in_process("snake", config, folder, seed, {}, settings)
    files = RunFolder(Path(result["report"]).parent).files_of("Snake")
    steps = np.array(files.numbered_steps())
    chosen = steps[np.unique(np.geomspace(1, len(steps), 16).round().astype(int) - 1)]
    learning = result["seconds"] - result["seconds_by_phase"]["save"]
    # The pace is even from the first update on, so time is shared out by steps.
    points = [
        (step, learning * step / steps[-1], food(files.numbered(step)[1], GAMES_FOR_A_POINT))
        for step in chosen
    ]
    return points, str(files.model)


def snakes(picture: Path) -> None:
    """Print the table, and draw each seed's curves."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    by_steps, by_time = figure.subplots(1, 2, sharey=True)
    teacher = food("heuristic")
    print(
        f"| Snake | Food | Steps | Seconds |\n|---|---|---|---|\n| heuristic | {teacher:.1f} | | |",
        flush=True,
    )
    for config, (label, colour) in PLOTTED.items():
        finals, ends = [], []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                points, model = snake_curve(config, seed, folder)
                finals.append(f"{food(model):.1f}")
            steps, seconds, eaten = zip(*points, strict=True)
            by_steps.plot(steps, eaten, color=colour, alpha=0.8, label=label if seed == SEEDS[0] else None)
            by_time.plot(seconds, eaten, color=colour, alpha=0.8)
            ends.append(seconds[-1])
        print(
            f"| {label} | {', '.join(finals)} | {steps[-1]:,} | {statistics.median(ends):.0f} |", flush=True
        )
    for axes, unit in (by_steps, "steps"), (by_time, "seconds of training"):
        axes.axhline(teacher, color="0.4", linestyle="--", linewidth=1, label="heuristic")
        axes.set(xscale="log", xlabel=unit)
        axes.grid(alpha=0.25)
    by_steps.set(ylabel="food in a game")
    by_steps.legend(frameon=False, loc="upper left")
    figure.savefig(picture, dpi=100)


def rich_snakes() -> None:
    """Print DQN's row on the rich observation."""
    finals, ends = [], []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            result = in_process("snake", None, folder, seed, {"observation": "rich"})
            finals.append(f"{food(result['behaviors']['Snake']['model'], observation='rich'):.1f}")
            ends.append(result["seconds"])
    steps = result["behaviors"]["Snake"]["steps"]
    print(f"| DQN, rich | {', '.join(finals)} | {steps:,} | {statistics.median(ends):.0f} |", flush=True)


def cartpoles() -> None:
    """Print each shipped config's return."""
    for config in "default", "q_table":
        finals = []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                model = in_process("cartpole", config, folder, seed)["behaviors"]["CartPole"]["model"]
                finals.append(f"{played(model, 'cartpole', {}, GAMES):.0f}")
        print(f"| cartpole, {config} | {', '.join(finals)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="the .png to write")
    snakes(parser.parse_args().picture)
    rich_snakes()
    cartpoles()
