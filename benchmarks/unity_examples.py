"""Steps and seconds to Unity's score on the mocks of its examples: `auto`, and Unity's tuned config.

CONFIGS is `config/` of the ML-Agents repository, or any folder that has 3DBall.yaml and the others.
Runs are kept in FOLDER. Ctrl-C saves the one in progress, and the same command carries on. So does a
higher --cap. The table covers all that FOLDER holds, and with no GAME it is only printed.

python benchmarks/unity_examples.py FOLDER 3dball --configs CONFIGS --seeds 1 2 3 --cap 120
"""

from __future__ import annotations

import argparse
import json
import signal
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

import sparring

SCORES = {
    "basic": ("Basic", 0.93),
    "3dball": ("3DBall", 100),
    "3dball-hard": ("3DBallHard", 100),
    "push-block": ("PushBlock", 4.5),
    "hallway": ("Hallway", 0.7),
    "pyramids": ("Pyramids", 1.75),
    "soccer-twos": ("SoccerTwos", None),
}
"""Each one's behavior, and Unity's "Benchmark Mean Reward". Soccer has none, and is judged at the cap."""
NEAR_ENOUGH = 0.995  # Unity's scores are rounded, and three of them are the most that can be earned
PROMISING = 0.6  # playing a model takes seconds, so the return in training must first reach this share
TRAINERS = "auto", "unity"
EPISODES, UNSEEN_SEED = 128, 1000

interrupted = threading.Event()


class Run:
    """Trains until a saved model plays at the score. The clocks stand still while a model is played."""

    def __init__(self, folder: Path, game: str, trainer: str, seed: int, cap: float) -> None:
        self.game, self.trainer, self.seed, self.cap = game, trainer, seed, cap
        self.behavior, self.score = SCORES[game]
        self.results = folder / f"{game}-{trainer}-{seed}"
        self.path = self.results.with_suffix(".json")
        self.record: dict[str, Any] = {"steps": 0, "cpu": 0, "wall": 0, "curve": [], "is_over": False}
        if self.path.exists():
            self.record = json.loads(self.path.read_text("utf-8"))
        self._is_promising = False

    def carry_on(self, config: Path) -> None:
        """Train, unless the run is over or has used its seconds of CPU."""
        if self.record["is_over"] or self.record["cpu"] >= self.cap:
            return
        self.path.unlink(missing_ok=True)  # a run that is killed starts afresh, since its seconds are lost
        # Both trainers report and save as often as Unity's config reports.
        interval = yaml.safe_load(config.read_text("utf-8"))["behaviors"][self.behavior]["summary_freq"]
        self._start_clocks()
        result = sparring.train(
            config if self.trainer == "unity" else None,
            mock=self.game,
            on_summary=self._on_summary,
            stopping=self._is_stopping,
            results_dir=str(self.results.parent),
            run_id=self.results.name,
            seed=self.seed,
            summary_freq=interval,
            **({"checkpoint_interval": interval} if self.score else {}),
            **{"resume" if self.record["steps"] else "force": True},
        )
        if not self.record["is_over"]:
            self._read_clocks()
            self._judge(self.results / f"{self.behavior}.onnx", result["behaviors"][self.behavior]["steps"])
            self.record["is_over"] |= result["finished"]
        self.path.write_text(json.dumps(self.record), "utf-8")

    def _start_clocks(self) -> None:
        self._cpu_start = time.process_time() - self.record["cpu"]
        self._wall_start = time.monotonic() - self.record["wall"]

    def _read_clocks(self) -> None:
        self.record |= {
            "cpu": time.process_time() - self._cpu_start,
            "wall": time.monotonic() - self._wall_start,
        }

    def _on_summary(self, behavior: str, steps: int, stats: Mapping[str, float]) -> None:
        if (mean := stats.get("Environment/Cumulative Reward")) is not None:
            self.record["curve"].append((steps, mean))
            self._is_promising = self.score is not None and mean >= PROMISING * self.score

    def _is_stopping(self) -> bool:
        if self.record["is_over"]:
            return True
        self._read_clocks()
        if self._is_promising:
            models = {int(path.stem.rpartition("-")[2]): path for path in self.results.glob("*/*-*.onnx")}
            if models and max(models) >= self.record["curve"][-1][0]:
                self._is_promising = False
                self._judge(models[max(models)], max(models))
                self._start_clocks()
        return self.record["is_over"] or self.record["cpu"] >= self.cap or interrupted.is_set()

    def _judge(self, model: Path, steps: int) -> None:
        """In soccer, the figure is the goals for and against a team that plays at random."""
        options = {"agents": 32} if self.score else {"fields": 32, "opponent": "random"}
        result = sparring.evaluate(
            model, mock=self.game, options=options, episodes=EPISODES, seed=UNSEEN_SEED
        )
        if self.score:
            figure = f"{result['mean_return']:.3g}"
            has_arrived = result["mean_return"] >= NEAR_ENOUGH * self.score
        else:
            won, lost = (result["stats"].get(f"Goals/{side}", 0) for side in ("For", "Against"))
            figure, has_arrived = f"{won:.0f}:{lost:.0f}", won >= 9 * max(lost, 1)
        self.record |= {"steps": steps, "model": figure, "has_arrived": has_arrived, "is_over": has_arrived}


def print_table(folder: Path, clock: str) -> None:
    """Print a row for each game and trainer, with a figure for each seed."""
    print(
        f"| Game | Trainer | Steps to the score | Seconds, {clock} | The model then scores |\n{'|---' * 5}|"
    )
    for game in SCORES:
        for trainer in TRAINERS:
            paths = sorted(folder.glob(f"{game}-{trainer}-*.json"))
            runs = [json.loads(path.read_text("utf-8")) for path in paths]
            steps = [f"{'not within ' * (not run['has_arrived'])}{run['steps'] / 1000:,.0f}k" for run in runs]
            seconds = [f"{run[clock]:.0f}" for run in runs]
            if runs:
                cells = ", ".join(steps), ", ".join(seconds), ", ".join(run["model"] for run in runs)
                label = "`auto`" if trainer == "auto" else "Unity's config"
                print(f"| `{game}` | {label} | {' | '.join(cells)} |")


def main() -> None:
    """Do the runs that FOLDER lacks, one at a time."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("game", nargs="?", choices=SCORES, metavar="GAME", help=", ".join(SCORES))
    parser.add_argument("--configs", type=Path, default=Path(), metavar="CONFIGS")
    parser.add_argument("--trainers", nargs="+", choices=TRAINERS, default=TRAINERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--cap", type=float, default=600, help="seconds of CPU for each run (default: 600)")
    parser.add_argument("--clock", choices=["cpu", "wall"], default="cpu", help="which seconds the table has")
    args = parser.parse_args()
    if args.game:
        file = f"{SCORES[args.game][0]}.yaml"
        # Unity has a folder for each trainer type, and its benchmarks are those of ppo and poca.
        found = [path for kind in ("", "ppo", "poca") if (path := args.configs / kind / file).is_file()]
        if not found:
            parser.error(f"{args.configs} has no {file}. Give Unity's configs with --configs.")
        args.folder.mkdir(parents=True, exist_ok=True)
        signal.signal(signal.SIGINT, lambda *_: interrupted.set())
        with tempfile.TemporaryDirectory() as scratch:  # so that no run pays for loading the libraries
            sparring.train(mock="xor", max_steps=3000, results_dir=scratch)
        for seed in args.seeds:
            for trainer in args.trainers:
                if not interrupted.is_set():
                    Run(args.folder, args.game, trainer, seed, args.cap).carry_on(found[0])
    print_table(args.folder, args.clock)


if __name__ == "__main__":
    main()
