"""What the diagnosis costs: CPU time in a run of PPO over the wire, and memory with large observations.

    python benchmarks/diagnosis_cost.py [--steps 300000]

Its share is the CPU time spent inside its callback, by the thread's clock and less what reading that clock
costs, of the trainer's whole CPU time. The game's is not counted.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import logging
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from sparring.cli import main as sparring
from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.setup import Setup
from sparring.environments.factory import find_config
from sparring.rollout.episodes import EpisodeTracker
from sparring.run.callbacks.diagnosis import Diagnosis
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from sparring_mock.player.launcher import write_build

LARGE = {
    "2,000 observations": (SensorSpec("VectorSensor_size2000", (2000,)), 64, 1600),
    "84 x 84 x 3 camera": (SensorSpec("CameraSensor", (3, 84, 84), SensorKind.IMAGE), 32, 1200),
}


def share_of_time(steps: int) -> float:
    """Return the share of the trainer's CPU time that is spent inside the diagnosis, on `reach`."""
    spent = clock_cost = 0.0

    def timed(method: Callable[..., None]) -> Callable[..., None]:
        def wrapper(*arguments: Any) -> None:
            nonlocal spent, clock_cost
            first, second = time.thread_time(), time.thread_time()
            method(*arguments)
            spent += time.thread_time() - second - (second - first)
            clock_cost += 3 * (second - first)

        return wrapper

    methods = {name: timed(each) for name, each in vars(Diagnosis).items() if name.startswith("on_")}
    with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(Diagnosis, **methods):
        build = write_build(Path(folder, "build"), "reach", [])
        flags = f"--env={build}", "--base-port=0", "--seed=1", f"--results-dir={folder}"
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            sparring(["learn", str(find_config("reach", "small")), *flags, f"--set=max_steps={steps}"])
        return spent / (time.process_time() - started - clock_cost)


def memory(sensor: SensorSpec, agents: int, messages: int) -> list[float]:
    """Return the peak MiB in each quarter of a stream of noise, in which no action ever shows an effect."""
    rng, spec = np.random.default_rng(0), BehaviorSpec((sensor,), ActionSpec(2))
    frames = rng.random((agents + 50, *sensor.shape), np.float32)
    tracemalloc.start()
    diagnosis, peaks = BehaviorDiagnosis(spec, Setup(), tracker := EpisodeTracker()), []
    for index in range(1, messages + 1):
        steps = Steps.asking(np.arange(agents), [frames[rng.permutation(len(frames))[:agents]]], 0)
        steps.done[:] = rng.random(agents) < 0.02
        tracker.add(steps)
        diagnosis.add(steps, Actions.random(steps.decisions().allowed, spec.actions, rng))
        if index % (messages // 4) == 0:
            diagnosis.findings()
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.reset_peak()
    tracemalloc.stop()
    return peaks


def main() -> None:
    """Measure both."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=300_000)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    share_of_time(13_000)  # loads all that a run needs
    print(f"Inside the diagnosis: {share_of_time(args.steps):.2%} of the CPU time of {args.steps:,} steps")
    for name, (sensor, agents, messages) in LARGE.items():
        peaks = ", ".join(f"{each:.0f}" for each in memory(sensor, agents, messages))
        print(f"{name}: peak MiB in each quarter of {agents * messages:,} steps: {peaks}")


if __name__ == "__main__":
    main()
