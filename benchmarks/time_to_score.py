"""Steps and seconds to a score with no config: `sparring learn` beside `mlagents-learn`, over the wire.

Each game has 16 agents and takes 8 ms a step. For Linux and macOS. It takes about an hour with one job, so
each run's curve is kept in FOLDER, and a second call carries on.

python benchmarks/time_to_score.py FOLDER --official-python PATH/TO/python --picture docs/time_to_score.png
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from runs import OFFICIAL_LAUNCHER, SPARRING, free_port, sparring_output
from tensorboard.backend.event_processing.directory_watcher import DirectoryDeletedError
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

GAMES = {"hummingbird": ("Hummingbird", 40), "kart": ("Kart", 40), "push": ("PushBlock", 0.8)}
"""Each one's behavior, and the return in training to reach."""
TRAINERS = {"sparring": "tab:orange", "mlagents-learn": "tab:blue"}
SEEDS, AGENTS, GAME_SECONDS = (4, 5, 6), 16, 0.008
MAX_STEPS = 500_000  # where mlagents-learn stops by default
PATIENCE = 5  # mlagents-learn is stopped after so many times the seconds that Sparring took
SUMMARY_FREQ = 16_000  # one episode of each hummingbird

Curve = list[tuple[int, float, float]]
"""Steps, seconds since the command was given, and return."""


def train(trainer: str, official_python: str, game: str, seed: int, most_seconds: float) -> Curve:
    """Train until the score or a limit. The config changes only how often each trainer reports."""
    behavior, score = GAMES[game]
    with tempfile.TemporaryDirectory() as name:
        folder, mock = Path(name), f"waiting_game:{game.title()}8ms"
        own = "  trainer_type: auto\n" if trainer == "sparring" else ""
        config = folder / "config.yaml"
        config.write_text(
            f"default_settings:\n{own}  max_steps: {MAX_STEPS}\n  summary_freq: {SUMMARY_FREQ}\n", "utf-8"
        )
        count = f"--option={'islands' if game == 'hummingbird' else 'agents'}={AGENTS}"
        build = sparring_output("mock", mock, count, "--write-build", folder).strip()
        command = [*SPARRING, "learn"] if own else [official_python, OFFICIAL_LAUNCHER]
        command += [config, "--run-id=ppo", f"--env={build}", f"--seed={seed}", f"--base-port={free_port()}"]
        events = EventAccumulator(str(folder / "results" / "ppo" / behavior), {"scalars": 0})
        started, curve = config.stat().st_mtime, []
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log) as process,
        ):
            while process.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                with contextlib.suppress(KeyError, DirectoryDeletedError):  # before the first summary
                    points = events.Reload().Scalars("Environment/Cumulative Reward")
                    curve = [(each.step, each.wall_time - started, each.value) for each in points]
                if arrival(curve, score) or (curve and curve[-1][1] > most_seconds):
                    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                        each.kill()
                    return curve
        if process.returncode:
            raise SystemExit((folder / "log").read_text("utf-8")[-3000:])
        return curve


def arrival(curve: Curve, score: float) -> tuple[int, float, float] | None:
    """Return the first point at the score."""
    return next((point for point in curve if point[2] >= score), None)


def print_row(game: str, trainer: str, curves: Sequence[Curve]) -> None:
    """Print each seed's steps and seconds, and the median share of the game's own pace."""
    cells = []
    for curve in curves:
        steps, seconds, value = (point := arrival(curve, GAMES[game][1])) or curve[-1]
        cells.append(f"{steps // 1000}k, {seconds:.0f} s" + ("" if point else f": only {value:.2f}"))
    rates = [(curve[-1][0] - curve[0][0]) / (curve[-1][1] - curve[0][1]) for curve in curves]
    pace = statistics.median(rates) * GAME_SECONDS / AGENTS
    print(f"| `{game}`, to {GAMES[game][1]} | {trainer} | {' | '.join(cells)} | {pace:.0%} |")


def draw(curves: dict[tuple[str, str], list[Curve]], picture: Path) -> None:
    """Draw every seed's return against the clock."""
    from matplotlib.figure import Figure

    figure = Figure((10, 3.2), layout="constrained")
    for axes, (game, (_, score)) in zip(figure.subplots(1, len(GAMES)), GAMES.items(), strict=True):
        for trainer, color in TRAINERS.items():
            for index, curve in enumerate(curves[game, trainer]):
                _, seconds, returns = zip(*curve, strict=True)
                axes.plot(seconds, returns, color=color, alpha=0.8, label=None if index else trainer)
        axes.axhline(score, color="0.4", linestyle="--", linewidth=1)
        axes.set(title=game, xlabel="seconds", xlim=0)
        axes.grid(alpha=0.25)
    figure.axes[0].set(ylabel="return in training")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(picture, dpi=100)


def main() -> None:
    """Do the runs that FOLDER lacks."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--official-python", required=True, help="the Python that has mlagents 1.1.0")
    parser.add_argument("--picture", type=Path, help="the .png to write")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time; each needs about one core")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)  # where the builds find their game
    curves: dict[tuple[str, str], list[Curve]] = {}

    def curve_of(game: str, trainer: str, seed: int) -> Curve:
        if not (path := args.folder / f"{game}-{trainer}-{seed}.json").exists():
            ours = [
                (arrival(each, GAMES[game][1]) or each[-1])[1] for each in curves.get((game, "sparring"), ())
            ]
            limit = PATIENCE * statistics.median(ours) if trainer != "sparring" else math.inf
            path.write_text(json.dumps(train(trainer, args.official_python, game, seed, limit)), "utf-8")
        return json.loads(path.read_text("utf-8"))

    for trainer in TRAINERS:
        with ThreadPoolExecutor(args.jobs) as pool:
            runs = {game: [pool.submit(curve_of, game, trainer, seed) for seed in SEEDS] for game in GAMES}
        for game, each in runs.items():
            curves[game, trainer] = [run.result() for run in each]
            print_row(game, trainer, curves[game, trainer])
    if args.picture:
        draw(curves, args.picture)


if __name__ == "__main__":
    main()
