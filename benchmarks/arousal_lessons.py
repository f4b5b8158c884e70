"""How far each reward climbs the arousal curriculum under each rule, and how good its model really is."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from runs import SPARRING, read_scalars

from sparring.arousal.fitting import Predictor, fit_constant, fit_linear
from sparring_bridge.arousal.features import WINDOW, Feature
from sparring_bridge.arousal.model import ArousalModel
from sparring_bridge.motion.labelled import Clip
from sparring_mock.games.arousal.game import closeness
from sparring_mock.games.arousal.people import generate_takes

THRESHOLDS = (0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.825, 0.85, 0.9, 0.91, 0.93, 0.95)
UNSEEN = generate_takes(np.random.default_rng(987_654), 10_000, 101)
WINDOWS = UNSEEN.speeds(Feature.TRACKING)[:, 25:75].reshape(-1, WINDOW)


def on_unseen_people(predict: Predictor) -> str:
    """Give one guess for each person, and name the first lesson in which under 95% of them hit."""
    distances = np.abs(predict(WINDOWS).clip(-1, 1) - UNSEEN.arousal)
    accuracies = [(closeness(distances) >= threshold).mean() for threshold in THRESHOLDS]
    lesson = 1 + sum(accuracy > 0.95 for accuracy in accuracies[:-1])
    return (
        f"unseen people: lesson {lesson}, {accuracies[lesson - 1]:.1%} hits there, MAE {distances.mean():.4f}"
    )


def train(config: str, rule: str, seed: int) -> str:
    """Run the shipped config, and describe the outcome."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--option=rule={rule}", f"--seed={seed}", f"--results-dir={folder}", "--json"
        command, one_thread = [*SPARRING, "learn", config, "--mock=arousal", *flags], {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, check=True, capture_output=True, env={**os.environ, **one_thread})
        result = json.loads(done.stdout)
        lessons = read_scalars(Path(folder, "ppo", "HandEmpathy"), "Environment/Lesson Number/threshold")
        tenth = next((f"by step {step:,}" for step, _, lesson in lessons if lesson >= 9), "never")
        score = on_unseen_people(ArousalModel(result["behaviors"]["HandEmpathy"]["model"]).predict)
    reached = result["lessons"]["threshold"] + 1
    return f"{rule}, {config}, seed {seed}: lesson {reached}; lesson 10 {tenth}; {score}"


def main() -> None:
    """Score the baselines, then every run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(1, parser.parse_args().seeds + 1)
    takes = generate_takes(np.random.default_rng(0), 2000, 101)
    clips = [
        Clip("", label, "", v) for label, v in zip(takes.arousal, takes.speeds(Feature.TRACKING), strict=True)
    ]
    for name, fit in (("blind guesser", fit_constant), ("linear fit", fit_linear)):
        print(f"{name}: {on_unseen_people(fit(clips))}", flush=True)
    runs = itertools.product(("one-guess", "any-of-200"), ("sparse", "frequent"), seeds)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for line in pool.map(lambda run: train(run[1], run[0], run[2]), runs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
